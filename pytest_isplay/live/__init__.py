"""Runs in which the model and harmless tools are real."""
