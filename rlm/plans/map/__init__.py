"""One instruction over every item of a corpus: `rlm map`."""
