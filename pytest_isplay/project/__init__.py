"""A project's configuration and file formats, and the one writer."""
