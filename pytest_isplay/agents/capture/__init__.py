"""Requests that a library makes, as calls of tools that nobody had to wrap."""
