"""Agents that share a package."""
