"""The small models of a lookup: two judge whether a text answers a question, and one finds the words that do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlm.config.settings import DEFAULT_ENCODER, Settings
from rlm.pretrained import Progress
from rlm.pretrained.shelf import open_network
from rlm.search.encoder import NetworkEncoder

QUICK_JUDGE = "cross-encoder/ms-marco-MiniLM-L6-v2"
JUDGE = "mixedbread-ai/mxbai-rerank-xsmall-v1"
READER = "deepset/tinyroberta-squad2"

_LONGEST_SPAN_TOKENS = 30


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    margin: float
    """By how much the reader prefers it to no answer, in logits."""
    share: float
    """Its probability among the spans of its text."""


class Judges:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        names = (QUICK_JUDGE, JUDGE, READER)
        self._quick, self._judge, self._reader = (open_network(n, settings.home / "models", progress) for n in names)
        # The thresholds are set for this one, whichever encoder search uses.
        self._encoder = NetworkEncoder(open_network(DEFAULT_ENCODER, settings.home / "models", progress))

    def similarity(self, question: str, texts: Sequence[str]) -> list[float]:
        vectors = self._encoder.encode([question, *texts])
        return [float(cosine) for cosine in vectors[1:] @ vectors[0]]

    def quick_relevance(self, question: str, texts: Sequence[str]) -> list[float]:
        """Scores each text's relevance, in logits: about -11 for a text on another subject, and up to 11."""
        return [float(output[0]) for output in self._quick.run([(question, text) for text in texts])]

    def relevance(self, question: str, texts: Sequence[str]) -> list[float]:
        """Scores each text's relevance, in logits from about -5 to 5.

        It is three times as slow as `quick_relevance`, and less swayed by shared words.
        """
        return [float(output[0]) for output in self._judge.run([(question, text) for text in texts])]

    def read(self, question: str, texts: Sequence[tuple[str, str]]) -> list[Span]:
        """The likeliest answer in each text. A text comes after a lead, which is read but cannot be the answer."""
        outputs = self._reader.run([(question, lead + text) for lead, text in texts])
        return [self._span(question, *pair, logits) for pair, logits in zip(texts, outputs, strict=True)]

    def _span(self, question: str, lead: str, text: str, logits: NDArray[np.float32]) -> Span:
        ids, tokenizer = self._reader.tokens((question, lead + text)).ids, self._reader.tokenizer
        # <s> question </s> </s> text </s>. The tokenizer gives no offsets, but its bytes decode to the very text.
        first = ids.index(ids[-1]) + 2
        ends = np.array([len(tokenizer.decode(ids[first : at + 1])) for at in range(first, len(ids) - 1)]) - len(lead)
        skipped = int(np.searchsorted(ends, 0, "right"))
        if skipped == len(ends):
            return Span(0, 0, -np.inf, 0.0)
        within = logits[first + skipped : -1]
        lengths = np.arange(len(within)) - np.arange(len(within))[:, None]
        scores = np.where((lengths >= 0) & (lengths < _LONGEST_SPAN_TOKENS), within[:, :1] + within[:, 1], -np.inf)
        opening, closing = (int(at) + skipped for at in np.unravel_index(scores.argmax(), scores.shape))
        start = max(0, int(ends[opening - 1])) if opening else 0
        best = float(scores.max())
        return Span(start, int(ends[closing]), best - float(logits[0].sum()), float(1 / np.exp(scores - best).sum()))
