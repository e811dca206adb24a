"""Reads an item that is too long for one call in parts, and merges what they say."""

import json
from collections.abc import Iterator

from rlm.operators.items import Item
from rlm.operators.mapper import Mapper, Outcome, Slot
from rlm.operators.merging import merge_down
from rlm.operators.packing import Packing, size
from rlm.search.passages import cut


class _Unmerged(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def parts(item: Item, most_bytes: int) -> Iterator[Item]:
    """Cuts an item to fit calls. `start` is each part's offset within the item."""
    for start, _, text in cut(item.stream(), most_bytes - 100):
        # Characters were counted, and some take up to four bytes.
        smaller = cut([text], most_bytes // 4 - 25) if size(text) > most_bytes - 100 else [(0, 0, text)]
        yield from (Item(piece, start=start + at, end=start + at) for at, _, piece in smaller)


async def read_in_parts(mapper: Mapper, item: Item, slot: Slot) -> None:
    reader = Mapper(
        mapper.run, mapper.agent, mapper.task.for_parts(), mapper.tier, read_in_parts, pack=1, deferrer=mapper.deferrer
    )
    found: list[Outcome] = []
    errors: list[str] = []

    def note(part: Item, outcome: Outcome) -> None:
        if outcome.error and not errors:
            errors.append(outcome.error)
        elif outcome.result is not None:
            found.append(outcome._replace(near=part.start))

    await reader.map(parts(item, reader.packing.item_bytes), note)
    if reader.stop:
        mapper.halt(reader.stop)
    if errors:
        # An answer from only some of the parts would pass for one from all.
        slot.outcome = Outcome(error=f"{errors[0]} (in one part of a long item)")
        return
    try:
        outcome = await _merge_all(mapper, found) if found else Outcome()
    except _Unmerged as unmerged:
        slot.outcome = unmerged.outcome
        return
    mapper.keep([(slot.key, (outcome.result, outcome.quote, outcome.near))])
    slot.outcome = outcome


async def _merge_all(mapper: Mapper, found: list[Outcome]) -> Outcome:
    tier = mapper.run.tier_above(mapper.tier)
    merger = Mapper(mapper.run, mapper.agent, mapper.task, tier, read_in_parts, deferrer=mapper.deferrer)

    def shown(outcome: Outcome) -> str:
        fields = {"result": outcome.result, **({"quote": outcome.quote} if outcome.quote else {})}
        return json.dumps(fields, ensure_ascii=False)

    async def merge(group: list[Outcome]) -> Outcome:
        if len(group) == 1 or (mapper.task.labels and all(other.result == group[0].result for other in group)):
            return group[0]
        slot = merger.look_up(Item(mapper.run.prompts.render("map_merge", parts=list(map(shown, group)))))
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
        near = next((part.near for part in group if merged.quote and merged.quote in (part.quote or "")), None)
        return merged._replace(near=near)

    room = Packing.of(mapper.task, mapper.run.models[tier], None).pack_bytes * 3 // 4
    return await merge(await merge_down(found, lambda outcome: size(shown(outcome)), room, merge))
