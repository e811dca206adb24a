"""Divides the texts between the model and the proxy, so that the promised share of results agrees with the model."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rlm.operators.cascade.bound import NOTHING, Cut, choose_cut
from rlm.operators.cascade.learning import Learner
from rlm.operators.cascade.needs import Sizes
from rlm.operators.cascade.teacher import Teacher
from rlm.operators.cascade.texts import Texts
from rlm.runs.budget import Stopped

CONFIDENCE = 0.95

# A row that fails is no result, so each one leaves room for fewer errors. But how many will fail, or be cut off by a
# limit, shows only after the cut is set. So there is a cut for each of these shares of rows that end with a result,
# tried in turn. Their risks add up to less than 1 - CONFIDENCE, so all of them hold together.
_SHARES_AND_RISKS = [(0.99, 0.045), *((tenths / 10, 0.0005) for tenths in range(9, 0, -1))]
_BLOCK = 2048


@dataclass(frozen=True)
class Division:
    most_wrong: int = 0
    """The bound on how many of the proxy's rows the model would have labelled otherwise."""
    checked: Counter[tuple[int | None, int]] = field(default_factory=Counter)
    """The calibration sample's rows under the cut, by the model's label and the proxy's."""


async def divide(texts: Texts, teacher: Teacher, labels: int, agreement: float, seed: int = 0) -> Division:
    """Divides the texts between the model and the proxy.

    Afterwards every text has either the model's outcome or a guess that stands.
    """
    try:
        if division := await _divide(texts, teacher, Sizes.of(texts.count, labels, agreement), agreement, seed):
            return division
    except Stopped as stop:
        teacher.halt(stop)
    texts.assign_from(NOTHING.doubt)
    await teacher.label()
    return Division()


async def _divide(texts: Texts, teacher: Teacher, sizes: Sizes, agreement: float, seed: int) -> Division | None:
    """Trains the proxy and chooses the cut. None if the proxy can take nothing."""
    rng = random.Random(seed)
    learner = Learner(texts, teacher, sizes, rng, agreement)
    if not await learner.learn() or not (total := texts.unassigned_rows):
        return None
    possible = texts.rows - texts.failed_rows

    sample = texts.draw_rows(sizes.calibration, rng)
    texts.assign(sample)
    await teacher.label()
    if teacher.stop:
        raise teacher.stop
    guesses, doubts = await _guess(learner, teacher, sample, "sample")
    # A row that the model fails counts against the proxy, which would have given it a label.
    pairs = [(texts[id].label, guess) for id, guess in zip(sample, guesses, strict=True)]
    wrong = np.array([label != guess for label, guess in pairs])

    def cut_for(results: int, risk: float) -> Cut:
        return choose_cut(np.array(doubts), wrong, total, int((1 - agreement) * results), risk)

    for step, (share, risk) in enumerate(_SHARES_AND_RISKS):
        results = math.floor(share * possible)
        if (cut := cut_for(results, risk)) is NOTHING:
            break
        if not step:
            await _guess_all(texts, learner, teacher)
        texts.assign_from(cut.doubt)
        await teacher.label()
        if texts.rows - texts.failed_rows >= results:
            checked = Counter(pair for pair, doubt in zip(pairs, doubts, strict=True) if doubt < cut.doubt)
            return Division(cut.most_wrong, checked)
    return None


async def _guess_all(texts: Texts, learner: Learner, teacher: Teacher) -> None:
    for start in range(0, texts.count, _BLOCK):
        ids = range(start, min(start + _BLOCK, texts.count))
        texts.put_guesses(ids, *await _guess(learner, teacher, ids, start))


async def _guess(learner: Learner, teacher: Teacher, ids: Sequence[int], name: object) -> tuple[list[int], list[float]]:
    """The proxy's label and doubt for each text.

    The guesses are remembered, so that a resumed job need not embed the table again.
    """
    labels, doubts = [], []
    for at in range(0, len(ids), _BLOCK):
        block = await teacher.remembered(partial(_as_json, learner, ids[at : at + _BLOCK]), "guesses", name, at)
        labels += block[0]
        doubts += block[1]
    return labels, doubts


async def _as_json(learner: Learner, ids: Sequence[int]) -> list[list[Any]]:
    guesses = await learner.guess(ids)
    return [guesses.labels.tolist(), [float(f"{doubt:.4g}") for doubt in guesses.doubts.tolist()]]
