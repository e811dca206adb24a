"""Fetches pretrained models, and runs the small ones that read text but write none."""

import importlib.util
from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Told what is under way, how much of it is done, and of how much."""

MISSING_EXTRA = """The "semantic" extra is not installed. Run pip install ".[semantic]" in rlm's checkout."""

_SEMANTIC = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")


def has_semantic_extra() -> bool:
    return all(map(importlib.util.find_spec, _SEMANTIC))
