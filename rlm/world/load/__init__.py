"""Loads sources into a session."""
