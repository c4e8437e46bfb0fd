"""Tool calls: argument hashes, recorded results, tool fixtures and policies."""
