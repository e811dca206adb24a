"""The classifier that stands in for the model: logistic regression on embeddings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from rlm.search.encoder import Vectors

_INVERSE_PENALTY = 10
_TOLERANCE = 1e-3
_MOST_STEPS = 1000
_LEAST_SPREAD = 1e-4
_BLOCK = 4096


class Guesses(NamedTuple):
    labels: NDArray[np.int64]
    doubts: NDArray[np.float64]
    """How unsure the proxy is of each text, times the rows that a wrong label would spoil."""


class Proxy:
    def __init__(self, vectors: Vectors, labels: NDArray[np.int64]) -> None:
        """Scales `vectors` in place: copies of them would be the peak of a large job's memory."""
        # Rows that share a template lie close together, so the penalty must not depend on the spread.
        self._centre = vectors.mean(axis=0)
        vectors -= self._centre
        variance = np.einsum("ij,ij->i", vectors, vectors).mean() / vectors.shape[1]
        self._spread = max(float(np.sqrt(variance)), _LEAST_SPREAD)
        vectors /= self._spread
        self._labels = np.unique(labels)
        self._classifier = LogisticRegression(
            C=_INVERSE_PENALTY / vectors.shape[1], tol=_TOLERANCE, max_iter=_MOST_STEPS
        )
        if len(self._labels) > 1:
            self._classifier.fit(vectors, labels)

    def guess(self, vectors: Vectors, rows: NDArray[np.int64]) -> Guesses:
        """The label and the doubt for each vector. `rows` says how many rows have each text."""
        blocks = [self._guess(vectors[at : at + _BLOCK]) for at in range(0, len(vectors), _BLOCK)]
        labels, doubts = map(np.concatenate, zip(*blocks, strict=True))
        return Guesses(labels, doubts.astype(np.float64) * rows)

    def _guess(self, vectors: Vectors) -> tuple[NDArray[np.int64], Vectors]:
        if len(self._labels) == 1:
            # If any text has another label, it is likely one that is unlike those seen.
            return self._labels.repeat(len(vectors)), np.linalg.norm(vectors - self._centre, axis=1)
        chances = self._classifier.predict_proba(self._scaled(vectors))
        second, first = np.partition(chances, -2, axis=1)[:, -2:].T
        return self._labels[chances.argmax(axis=1)], 1 - (first - second)

    def _scaled(self, vectors: Vectors) -> Vectors:
        scaled: Vectors = (vectors - self._centre) / self._spread
        return scaled
