"""What differs between two values or two snapshots."""
