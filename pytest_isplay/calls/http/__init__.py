"""HTTP requests as calls of tools that nobody had to wrap."""
