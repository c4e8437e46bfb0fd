"""Logs of agent runs, in other programs' formats, turned into timelines."""
