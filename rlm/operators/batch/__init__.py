"""A map through a provider's batch queue, in rounds."""
