"""The checks, and the gate that bless must pass."""
