"""Judging and blessing one timeline."""
