"""The fresh, perturbed processes."""
