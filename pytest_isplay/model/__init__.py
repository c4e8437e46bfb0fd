"""JSON values, their canonical form, scalar functions, diagnostics and the evaluator protocol."""
