"""Reads the messages of every provider and framework, for capture and for imports alike."""
