"""The isplay command."""
