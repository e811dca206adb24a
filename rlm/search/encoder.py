"""Turns texts into vectors that lie close together when the texts mean the same."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from rlm.config.settings import Settings
from rlm.errors import UsageError
from rlm.pretrained import MISSING_EXTRA, Progress, has_semantic_extra
from rlm.search.languages import detect
from rlm.search.terms import UNSPACED

if TYPE_CHECKING:
    from rlm.pretrained.network import Network

Vectors = NDArray[np.float32]

_WORD = re.compile(r"[^\W\d_]{4,}|[^\W\d_a-z]+")
# For an English encoder, English prose scores about 0.9, logs 0.4 for their identifiers, and German 0.1.
_FAMILIAR = 0.2
_FAMILIAR_THOUGH_FOREIGN = 0.65
_MULTILINGUAL_TOKENS = 100_000
"""The vocabularies of models for one language have 30,000 to 50,000 tokens."""


class Encoder(Protocol):
    @property
    def name(self) -> str:
        """An identifier that differs between encoders whose vectors do. It can be part of a file's name."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A row of length 1 for each text. It depends on that text alone."""

    def familiarity(self, text: str) -> float:
        """How much of the text is in words that the encoder knows, from 0 to 1."""


def open_encoder(settings: Settings, progress: Progress) -> Encoder:
    """Opens the encoder that `search.encoder` names. It is downloaded the first time."""
    if not has_semantic_extra():
        raise UsageError(MISSING_EXTRA)
    from rlm.pretrained.shelf import open_network

    return NetworkEncoder(open_network(settings.search.encoder, settings.home / "models", progress))


def knows(encoder: Encoder, text: str) -> bool:
    """Whether the text is in a language whose meaning the encoder can judge."""
    foreign = detect(text) or UNSPACED.search(text)
    return encoder.familiarity(text) >= (_FAMILIAR_THOUGH_FOREIGN if foreign else _FAMILIAR)


class NetworkEncoder:
    def __init__(self, network: "Network") -> None:
        self.name = network.name
        self._network = network

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors = np.array([self._pooled(output) for output in self._network.run(texts)], np.float32)
        if not texts:
            return vectors.reshape(0, self._network.config["hidden_size"])
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def familiarity(self, text: str) -> float:
        """The share of the text's letters that are in known words.

        A model for one language has most of its words as single tokens, and few of another's.
        """
        if self._network.tokenizer.get_vocab_size() > _MULTILINGUAL_TOKENS:
            return 1.0
        words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
        return sum(len(word) for word in words if word in self._words) / max(1, sum(map(len, words)))

    @cached_property
    def _words(self) -> frozenset[str]:
        """The words in the model's vocabulary.

        Single letters say nothing: every vocabulary has those of many scripts.
        """
        tokens = (token.lstrip("\u0120\u2581").lower() for token in self._network.tokenizer.get_vocab())
        return frozenset(token for token in tokens if len(token) > 1)

    def _pooled(self, output: Vectors) -> Vectors:
        if output.ndim == 1:
            return output
        pooled: Vectors = output[0] if self._network.config.get("pooling_mode_cls_token") else output.mean(axis=0)
        return pooled
