"""Recording, replaying and importing agent runs."""
