"""One instruction over many items."""
