"""Says in a few words what a load left out."""

from collections import Counter
from collections.abc import Sequence

from rlm.world.results import Skipped


def count_kinds(skipped: Sequence[Skipped]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(skip.kind for skip in skipped).most_common())
