"""Says what a load left out: in a few words, and as what a run must answer for."""

from collections import Counter
from collections.abc import Sequence

from rlm.ingest.skips import GAPS, PICTURE, TEXTLESS
from rlm.runs.spec import RunSpec
from rlm.world.corpus import Corpus
from rlm.world.load.sources import picture_gaps
from rlm.world.results import Skipped


def count_kinds(skipped: Sequence[Skipped]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(skip.kind for skip in skipped).most_common())


def left_out_pictures(skipped: Sequence[Skipped]) -> list[Skipped]:
    """The pictures that were left out and are no gap for a load."""
    return [skip for skip in skipped if skip.kind == "binary" and skip.reason.startswith(PICTURE)]


def run_gaps(spec: RunSpec, corpus: Corpus) -> list[Skipped]:
    """What makes a run partial. A map promises a result for every file, so there any unread picture counts too."""
    gaps = [skip for skip in spec.skipped if skip.kind in GAPS]
    if spec.map and spec.edition > 1:
        gaps += [skip for skip in left_out_pictures(spec.skipped) if skip.reason != TEXTLESS]
        gaps += [gap for gap in picture_gaps(corpus.documents) if gap not in gaps]
    return gaps
