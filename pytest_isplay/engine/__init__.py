"""The incremental evaluator, whose steps cost what they change."""
