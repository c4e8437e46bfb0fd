"""From an incident in a log to a small fixture."""
