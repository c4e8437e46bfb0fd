"""What reads the results of a run."""
