"""What a run does with its question."""
