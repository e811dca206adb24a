"""The root model writes code, which runs in a sandbox over the corpus."""
