"""The verification bundle."""
