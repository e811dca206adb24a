"""Finds one fact by search, with a model that need not write code."""
