"""The public functions, their options, and the one way to start, resume and carry out a run."""
