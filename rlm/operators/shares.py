"""Estimates each label's share of all the items from a random sample of them."""

import bisect
import math
from collections.abc import Mapping

from rlm.runs.results import Share

_EACH_TAIL = 0.025
_NEGLIGIBLE = 1e-12


def estimate_shares(counts: Mapping[str, int], *, sampled: int, unanswered: int, total: int) -> dict[str, Share]:
    """Each label's share, with a 95% interval.

    An item that got no answer could have had any label, so it widens every interval: failures are seldom random.
    """
    shares = {}
    for label, count in counts.items():
        share = count / (sampled - unanswered)
        low = fewest(count, sampled, total)
        high = total - fewest(sampled - count - unanswered, sampled, total)
        shares[label] = Share(share=share, low=low / total, high=high / total, items=round(share * total))
    return shares


def fewest(seen: int, sampled: int, total: int, risk: float = _EACH_TAIL) -> int:
    """The fewest items of a kind that the whole can hold, but for that risk, given how many a sample held.

    This is Clopper and Pearson's exact bound for a draw without replacement. Unlike a normal approximation, it holds
    for rare labels and small samples.
    """
    possible = range(seen, total - (sampled - seen) + 1)
    return possible[bisect.bisect(possible, risk, key=lambda held: _at_least(seen, sampled, held, total))]


def _at_least(seen: int, sampled: int, held: int, total: int) -> float:
    """The chance that a sample has this many or more: the hypergeometric distribution's upper tail."""
    if seen * total <= sampled * held:
        # At or below the mean, the chance is about a half or more, which is all that a bound needs to know.
        return 1.0
    term = math.exp(_log_ways(held, seen) + _log_ways(total - held, sampled - seen) - _log_ways(total, sampled))
    chance = 0.0
    while term > chance * _NEGLIGIBLE:
        chance += term
        term *= (held - seen) * (sampled - seen) / ((seen + 1) * (total - held - sampled + seen + 1))
        seen += 1
    return chance


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
