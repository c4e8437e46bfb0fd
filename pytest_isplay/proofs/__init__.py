"""What a replay did at each head, and the proofs that follow from it."""
