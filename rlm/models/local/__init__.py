"""Models that run on this machine, for use without an API key."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE_MODEL = "HuggingFaceTB/SmolLM3-3B"
