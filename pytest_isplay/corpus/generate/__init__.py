"""Scenarios made from the corpus, and what they refute."""
