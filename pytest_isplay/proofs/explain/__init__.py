"""Why a fact holds, why it doesn't, and why it no longer does."""
