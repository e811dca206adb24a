"""A run's record: its spec, results, events, journal, budget and citations. Calls no model."""
