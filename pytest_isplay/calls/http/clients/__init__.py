"""An adapter for each HTTP client. None imports its library: it is patched once users' code has."""
