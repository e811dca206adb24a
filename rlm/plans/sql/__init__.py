"""The sql plan: the model writes one query, and its result is the answer."""
