"""Confirming proofs, with none of the prover's code."""
