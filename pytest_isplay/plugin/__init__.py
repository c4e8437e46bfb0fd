"""The pytest adapter, and the only folder that imports pytest."""
