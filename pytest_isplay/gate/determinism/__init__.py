"""The determinism check, and the fresh processes that it replays in."""
