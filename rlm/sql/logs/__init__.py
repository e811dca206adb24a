"""Cuts a log into entries, and reads their times, levels, fields and patterns."""
