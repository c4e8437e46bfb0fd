"""Replaying an agent against its recording."""
