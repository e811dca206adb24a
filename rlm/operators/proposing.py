"""`--labels auto`: has a model propose labels from a sample of the items."""

import itertools
import json
import random
from collections.abc import Iterable
from typing import Any

from rlm.engine.context import ROOT, RunContext
from rlm.models.protocol import BYTES_PER_TOKEN
from rlm.operators.apply import apply
from rlm.operators.instruction import Instruction
from rlm.operators.items import Item
from rlm.operators.labels import OTHER, Labels
from rlm.operators.mapper import Outcome
from rlm.operators.task import Answer
from rlm.runs.budget import Stopped
from rlm.runs.schema import closed

MOST_PROPOSED = 12

_SAMPLE_ITEMS = 200
_SAMPLE_BYTES = 60_000
_ITEM_CHARS = 600
_WINDOW_SHARE = 0.3
_OTHER_MEANS = "none of the other labels fits"
_SCHEMA = {"type": "array", "items": closed({"label": {"type": "string"}, "description": {"type": "string"}})}


class _Proposal(Instruction):
    """The task of proposing labels. Its one item is the sample. Its result is the labels, with `other` last."""

    def _checked(self, result: Any) -> Answer | str:
        if isinstance(answer := super()._checked(result), str):
            return answer
        named = {" ".join(entry["label"].split()).casefold(): entry for entry in reversed(answer.result)}
        distinct = [entry for key, entry in reversed(named.items()) if key not in ("", OTHER)]
        labels = {" ".join(entry["label"].split()): " ".join(entry["description"].split()) for entry in distinct}
        if not 1 <= len(labels) <= 4 * MOST_PROPOSED:
            return f"it had {len(labels)} labels, and 2 to {MOST_PROPOSED} were asked for"
        return Answer(labels | {OTHER: _OTHER_MEANS})


async def propose_labels(run: RunContext, items: Iterable[Item]) -> Labels:
    """Has a model propose labels.

    The same items and instruction give the same labels, from the cache. A resumed run keeps its own.
    """

    async def ask() -> Labels:
        room = min(_SAMPLE_BYTES, int(run.models["subcall"].context_window * BYTES_PER_TOKEN * _WINDOW_SHARE))
        instruction = run.prompts.render("map_propose", instruction=run.question, most=MOST_PROPOSED)
        outcomes: list[Outcome] = []
        task, sample = _Proposal(run.prompts, instruction, None, _SCHEMA), Item(_sample(items, room))
        applied = await apply(run, task, [sample], lambda _, outcome: outcomes.append(outcome), tier="subcall")
        if applied.stop:
            raise applied.stop
        if not outcomes[0].result:
            cause = outcomes[0].error or "the model found none"
            raise Stopped("provider", f"No labels were proposed ({cause}). Name them, as in --labels billing,auth.")
        labels: Labels = outcomes[0].result
        return labels

    remembered: Labels = await run.journal.remembered(ask, ROOT, "labels")
    return remembered


def _sample(items: Iterable[Item], room: int) -> str:
    """The beginnings of items from all through the corpus, one to a line, in at most `room` bytes."""
    rng, kept = random.Random(0), list[str]()
    for seen, item in enumerate((item for item in items if not item.blank), 1):
        if (place := len(kept) if len(kept) < _SAMPLE_ITEMS else rng.randrange(seen)) < _SAMPLE_ITEMS:
            kept[place : place + 1] = [next(iter(item.stream()))[: _SAMPLE_BYTES // 10]]
    rng.shuffle(kept)
    distinct = list(dict.fromkeys(kept))
    chars = max(_ITEM_CHARS, room // (2 * max(1, len(distinct))))
    lines = [json.dumps(text[:chars], ensure_ascii=False) for text in distinct]
    sizes = itertools.accumulate(len(line.encode("utf-8", "replace")) + 1 for line in lines)
    return "\n".join([line for line, used in zip(lines, sizes, strict=True) if used <= room] or lines[:1])
