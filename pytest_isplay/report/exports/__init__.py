"""What `isplay export` gives."""
