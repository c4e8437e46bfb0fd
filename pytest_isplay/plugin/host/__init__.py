"""Hosting replays in pytest. Every use of pytest's private parts is here."""
