"""Works out, without a call, how many calls a map needs and what they will cost."""

import json
from collections.abc import Iterable, Sequence

from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Tokens
from rlm.operators.items import Item
from rlm.operators.long_items import parts
from rlm.operators.mapper import cache_key, cached, identity_of
from rlm.operators.packing import ITEM_OVERHEAD, LEAST_CACHED_BYTES, Packing, size, thinking_each
from rlm.operators.task import Task
from rlm.runs.results import Estimate
from rlm.search.index import Progress
from rlm.store.database import Store

# Bytes to a token: plain English at best, and numbers, code or other scripts at worst.
_LOOSE, _TIGHT = 4.5, 2.0
_LEAST_OUTPUT_EACH = 8

_REMEMBERED = 1_500_000


class _Sum:
    def __init__(self, task: Task, spec: ModelSpec) -> None:
        self.calls, self.low, self.high, self.prompt = 0, 0.0, 0.0, ""
        self._task, self._spec, self._prices = task, spec, spec.prices
        requests = [task.request([""] * count, spec)[0] for count in (1, 2)]
        self._fixed = [size(request.system) + len(json.dumps(request.schema)) for request in requests]
        systems = [size(request.system) for request in requests]
        self._cached = [length if length >= LEAST_CACHED_BYTES else 0 for length in systems]
        self.thinking = 0

    def shown(self, texts: Sequence[str]) -> str:
        request = self._task.request(texts, self._spec)[0]
        return "\n\n".join([request.system, *(message.content for message in request.messages)])

    def add(self, texts: Sequence[str]) -> None:
        self.prompt = self.prompt or self.shown(texts)
        self.calls += 1
        packed = len(texts) > 1
        sent = sum(map(size, texts)) + self._fixed[packed] + (ITEM_OVERHEAD * len(texts) if packed else 0)
        # One share more than there are items, for the thinking that goes to the instruction.
        thinking = min(self._spec.thinking_room, thinking_each(self._spec) * (len(texts) + 1))
        self.thinking += thinking
        if self._prices:
            # At best every call but the first reads the instruction from the cache. At worst each one writes it.
            read = int(self._cached[packed] / _LOOSE) if self.calls > 1 else 0
            written = int(self._cached[packed] / _TIGHT)
            most_output = self._task.output_each * len(texts) + thinking
            self.low += self._prices.cost(Tokens(int(sent / _LOOSE), _LEAST_OUTPUT_EACH * len(texts), cache_read=read))
            self.high += self._prices.cost(Tokens(int(sent / _TIGHT), most_output, cache_write=written))


def estimate(
    store: Store, task: Task, spec: ModelSpec, items: Iterable[Item], pack: int | None, fresh: bool, progress: Progress
) -> Estimate:
    """Counts the calls and their cost. Retries, merges and audits come on top."""
    packing, identity = Packing.of(task, spec, pack), identity_of(task, spec)
    total, seen = _Sum(task, spec), set[int]()
    count = free = held_bytes = 0
    held: list[str] = []
    first = ""
    for count, item in enumerate(items, 1):
        if not count % 1000:
            progress("Counting items", count, None)
        if not (first or item.blank):
            first = item.header + (item.text or "")
        key = cache_key(identity, item)
        short = int.from_bytes(key[:7])
        if item.blank or short in seen or (not fresh and cached(store, identity, item, key, None, only_own=False)):
            free += 1
            continue
        if len(seen) < _REMEMBERED:
            seen.add(short)
        if item.text is None or (length := size(item.header + item.text) + ITEM_OVERHEAD) > packing.item_bytes:
            for part in parts(item, packing.item_bytes):
                total.add([part.header + (part.text or "")])
                progress("Counting items", count, None)
            continue
        if packing.full(len(held), held_bytes, length):
            total.add(held)
            held, held_bytes = [], 0
        held.append(item.header + item.text)
        held_bytes += length
    if held:
        total.add(held)
    # With all of it cached there is no call, but how an item is asked is still worth seeing.
    prompt = total.prompt or (first and total.shown([first]))
    low, high = (total.low, total.high) if spec.prices else (None, None)
    return Estimate(
        items=count,
        free=free,
        calls=total.calls,
        thinking_tokens=total.thinking,
        cost_low_usd=low,
        cost_high_usd=high,
        prompt=prompt,
    )
