"""The one path to a model: budget, journal, rate control, retry and call."""
