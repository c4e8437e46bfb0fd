"""What users' code may reach while it is replayed, and the clock and the machine that it sees."""
