"""What watches a replay: queries, invariants, policies and steps."""
