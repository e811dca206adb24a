"""Runs a small transformer with ONNX Runtime."""

import json
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

GRAPH, TOKENIZER, CONFIG = "model.onnx", "tokenizer.json", "config.json"

_MOST_TOKENS = 512
_MOST_THREADS = 8

Input = str | tuple[str, str]


class Network:
    """It takes one text at a time, so that a result does not depend on the rest of a batch."""

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.config: dict[str, Any] = json.loads((folder / CONFIG).read_bytes())
        tokenizer = Tokenizer.from_file(folder / TOKENIZER)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=min(_MOST_TOKENS, self.config["max_position_embeddings"]))
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def tokens(self, text: Input) -> Any:
        """A text's "[SEP]" is only text."""
        return self.tokenizer.encode(text, encode_special_tokens=True)

    def run(self, texts: Sequence[Input]) -> list[NDArray[np.float32]]:
        """The first output for each text or pair of texts. What is past the model's window is not read."""
        if len(texts) < 2 or _cores() == 1:
            return [self._run(text) for text in texts]
        with ThreadPoolExecutor(min(_cores(), _MOST_THREADS), "rlm-network") as pool:
            return list(pool.map(self._run, texts))

    def _run(self, text: Input) -> NDArray[np.float32]:
        tokens = self.tokens(text)
        known = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids, "attention_mask": tokens.attention_mask}
        feed = {name: np.array([known[name]], np.int64) for name in self._inputs}
        output: NDArray[np.float32] = self._session.run(None, feed)[0][0]
        return output


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    else:
        return os.cpu_count() or 1
