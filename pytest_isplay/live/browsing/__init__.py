"""Timelines from the use of a web application: served here, or exported by a browser."""
