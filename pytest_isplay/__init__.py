"""Scenario fixtures for pytest."""
