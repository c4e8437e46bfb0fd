"""Proofs, explanations, coverage and shrinking."""
