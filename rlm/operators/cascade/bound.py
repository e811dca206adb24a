"""Chooses the cut from a random sample, so that the proxy's errors under it are bounded.

This is upper confidence bound calibration: Bates, Angelopoulos, Lei, Malik and Jordan, "Distribution-Free,
Risk-Controlling Prediction Sets", arXiv:2101.02703, Theorem A.1. The count of errors only grows with the cut, so a
cut that allows too many passes only if the first such cut does. That one is fixed before the sample is drawn, so one
test's risk covers the whole search. The test is the exact hypergeometric one.
"""

import bisect
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rlm.operators.shares import fewest

# The bound alone would let a proxy that only guesses use up the errors that are allowed.
_MOST_WRONG_SHARE = 0.25
_LEAST_CHECKED = 30


@dataclass(frozen=True)
class Cut:
    doubt: float
    """The proxy keeps the rows whose doubt is less."""
    most_wrong: int
    """The bound on how many of those the model would have labelled otherwise."""


NOTHING = Cut(-math.inf, 0)


def most(seen: int, sampled: int, total: int, risk: float) -> int:
    """The most rows of a kind that the whole can hold, but for that risk, given how many a sample held."""
    return total - fewest(sampled - seen, sampled, total, risk)


@lru_cache
def tolerated(allowed: int, sampled: int, total: int, risk: float) -> int:
    """The most errors that a sample may show, if the whole may hold `allowed`. -1 if even none would prove nothing."""
    return bisect.bisect(range(sampled + 1), allowed, key=lambda seen: most(seen, sampled, total, risk)) - 1


def choose_cut(doubts: NDArray[np.float64], wrong: NDArray[np.bool_], total: int, allowed: int, risk: float) -> Cut:
    """The highest cut under which at most `allowed` of `total` rows are wrong, but for that risk.

    The arrays describe a simple random sample of those rows, which the proxy has not learnt from.
    """
    order = np.argsort(doubts)
    cuts = np.append(doubts[order], math.inf)
    kept = np.searchsorted(cuts, cuts)
    errors = np.append(0, np.cumsum(wrong[order]))[kept]
    passed = errors <= tolerated(allowed, len(doubts), total, risk)
    useful = np.flatnonzero(passed & (kept >= _LEAST_CHECKED) & (errors <= _MOST_WRONG_SHARE * kept))
    if not useful.size:
        return NOTHING
    if useful[-1] < len(doubts):
        return Cut(float(cuts[useful[-1]]), allowed)
    # This cut takes every row whatever the sample, so its own, tighter bound holds.
    return Cut(math.inf, most(int(errors[-1]), len(doubts), total, risk))
