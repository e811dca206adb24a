"""What a cascade needs before it is worth starting: its libraries, and enough items for its samples."""

import importlib.util
import math
from dataclasses import dataclass
from typing import Self

from rlm.errors import UsageError
from rlm.pretrained import MISSING_EXTRA, has_semantic_extra

_LEAST_FIRST, _MOST_FIRST = 100, 1000
_FIRST_SHARE = 0.02
_FIRST_PER_LABEL = 5
_ERRORS_TO_SEE = 10
_MARGIN_COST = 0.2


def checked_agreement(agreement: object) -> float:
    if isinstance(agreement, bool) or not isinstance(agreement, int | float) or not 0.5 <= agreement < 1:
        raise UsageError(
            f"--agreement is a share from 0.5 up to but not including 1, such as 0.95, not {agreement!r}. "
            "To have the model label every item, leave it out."
        )
    return float(agreement)


def check_job(*, labelled: bool, quoted: bool, multi: bool) -> None:
    """Refuses a cascade that cannot run."""
    if not labelled:
        raise UsageError("--agreement needs --labels: its classifier can only choose among labels.")
    if quoted:
        raise UsageError(
            "--agreement does not go with --cite, --each or --group-by: its classifier gives no quotes. Leave one out."
        )
    if multi:
        raise UsageError("--agreement does not go with --multi: its classifier gives one label. Leave one out.")
    check_libraries()


def check_libraries() -> None:
    if not (has_semantic_extra() and importlib.util.find_spec("sklearn")):
        raise UsageError(f"--agreement needs local embeddings and scikit-learn. {MISSING_EXTRA}")


@dataclass(frozen=True)
class Sizes:
    """The sizes of the random samples that the model labels."""

    first: int
    """What the classifier first learns from."""
    pilot: int
    """Tells when it has learnt enough."""
    calibration: int
    """Sets the cut."""

    @classmethod
    def of(cls, texts: int, labels: int, agreement: float) -> Self:
        """The sizes for a job. `texts` counts distinct texts, as those are what is paid for."""
        first = max(_LEAST_FIRST, _FIRST_PER_LABEL * labels, min(_MOST_FIRST, round(texts * _FIRST_SHARE)))
        # A sample of n costs n answers, and the bound's margin costs a share of the texts that falls as 1/sqrt(n).
        cheapest = (_MARGIN_COST * texts / math.sqrt(1 - agreement)) ** (2 / 3)
        calibration = round(max(_ERRORS_TO_SEE / (1 - agreement), cheapest))
        return cls(first, calibration // 2, calibration)

    @property
    def least_texts(self) -> int:
        """The fewest texts that a cascade needs. With fewer, the samples alone would be most of the table."""
        return 2 * (self.first + self.pilot + self.calibration)


def too_few(texts: int, labels: int, agreement: float) -> str | None:
    """What to tell the user, if the table is too small to gain."""
    least = Sizes.of(texts, labels, agreement).least_texts
    if texts >= least:
        return None
    return (
        f"The table is too small to gain from --agreement {agreement:g}, which needs about {least:,} distinct items "
        f"and has {texts:,}. The model labels every item."
    )
