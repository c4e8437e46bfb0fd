"""What production and tests both run: rules with their mappers, or a user's own evaluator."""
