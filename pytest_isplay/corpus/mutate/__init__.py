"""Small edits to the rules: which of them the corpus misses, and the fixtures that would notice."""
