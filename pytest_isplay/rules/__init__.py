"""The rule language: grammar, syntax tree and load-time checks."""
