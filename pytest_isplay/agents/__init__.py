"""Recording and replaying agent runs."""
