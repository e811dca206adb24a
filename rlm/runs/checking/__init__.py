"""Checks an answer's numbers, quotations, places and markers, with no model."""
