"""Runs an agent's code over a session, in a sandbox."""
