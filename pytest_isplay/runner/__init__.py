"""Replaying a timeline, and comparing the result with what was expected."""
