"""The plain evaluator on SQLite, which recomputes from scratch to check the engine."""
