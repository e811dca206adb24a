"""Reads an item that is too long for one call in parts, and merges what they say."""

import json
from collections.abc import Iterator

from rlm.operators.items import Item
from rlm.operators.mapper import Mapper, Outcome, Slot
from rlm.operators.merging import merge_down
from rlm.operators.packing import Packing, size
from rlm.operators.task import Answer
from rlm.search.passages import cut

_LEAST_PART = 100


class _Unmerged(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def parts(item: Item, most_bytes: int) -> Iterator[Item]:
    """Cuts an item to fit calls. `start` is each part's offset within the item."""
    later = item.header_for_part(next(iter(item.stream()))[: most_bytes // 16])
    room = max(_LEAST_PART, most_bytes - 100 - size(later))
    for start, _, text in cut(item.stream(), room):
        # Characters were counted, and some take up to four bytes.
        smaller = cut([text], room // 4) if size(text) > room else [(0, 0, text)]
        for at, _, piece in smaller:
            yield Item(piece, start=start + at, end=start + at, header=later if start + at else item.header)


async def read_in_parts(mapper: Mapper, item: Item, slot: Slot) -> None:
    reader = Mapper(
        mapper.run,
        mapper.agent,
        mapper.task.for_parts(),
        mapper.tier,
        read_in_parts,
        pack=1,
        deferrer=mapper.deferrer,
        trial=mapper.trial,
    )
    found: list[Outcome] = []
    errors: list[str] = []

    def note(part: Item, outcome: Outcome) -> None:
        if outcome.error and not errors:
            errors.append(outcome.error)
        if (result := outcome.partial if outcome.error else outcome.result) is not None:
            found.append(Outcome(result, outcome.quote, near=part.start))

    await reader.map(parts(item, reader.packing.item_bytes), note)
    if reader.stop:
        mapper.halt(reader.stop)
    if errors:
        # An answer from only some of the parts would pass for one from all.
        some = _joined(mapper, found) if found else None
        slot.outcome = Outcome(error=f"{errors[0]} (in one part of a long item)", partial=some and some.result)
        return
    try:
        outcome = await _merge_all(mapper, found, item.header) if found else Outcome()
    except _Unmerged as unmerged:
        slot.outcome = unmerged.outcome
        return
    mapper.keep([(slot.key, (outcome.result, outcome.quote, outcome.near))])
    slot.outcome = outcome


def _joined(mapper: Mapper, found: list[Outcome]) -> Outcome | None:
    """The parts' outcomes as one, where that needs no model."""
    answer = mapper.task.join([(part.near or 0, Answer(part.result, part.quote)) for part in found])
    return answer and Outcome(*answer, near=_near(answer.quote, found))


def _near(quote: str | None, found: list[Outcome]) -> int | None:
    """The offset of the part that gave this quote."""
    return next((part.near for part in found if quote and quote in (part.quote or "")), None)


async def _merge_all(mapper: Mapper, found: list[Outcome], header: str) -> Outcome:
    if whole := _joined(mapper, found):
        return whole
    tier = mapper.run.tier_above(mapper.tier)
    merger = Mapper(mapper.run, mapper.agent, mapper.task, tier, read_in_parts, deferrer=mapper.deferrer)

    def shown(outcome: Outcome) -> str:
        fields = {"result": outcome.result, **({"quote": outcome.quote} if outcome.quote else {})}
        return json.dumps(fields, ensure_ascii=False)

    async def merge(group: list[Outcome]) -> Outcome:
        if joined := group[0] if len(group) == 1 else _joined(mapper, group):
            return joined
        slot = merger.look_up(
            Item(mapper.run.prompts.render("map_merge", parts=list(map(shown, group))), header=header)
        )
        quotes, problem = ["\0".join(outcome.quote or "" for outcome in group)], ""
        for _ in range(2):
            if slot.outcome is None:
                complaint = problem and mapper.run.prompts.render("map_retry", problem=problem)
                (problem,) = await merger.attempt([slot], tier, complaint, quotes)
        if merger.stop:
            mapper.halt(merger.stop)
        merged = slot.outcome or Outcome(error=f"failed: {problem} (merging the parts of a long item)")
        if merged.error:
            raise _Unmerged(merged)
        return merged._replace(near=_near(merged.quote, group))

    room = Packing.of(mapper.task, mapper.run.models[tier], None).pack_bytes * 3 // 4
    return await merge(await merge_down(found, lambda outcome: size(shown(outcome)), room, merge))
