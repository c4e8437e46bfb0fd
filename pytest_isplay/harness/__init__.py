"""The one door into users' code, and the one loop that replays a timeline."""
