"""`llm_query`, `rlm_query`, their batched forms, and `llm_map`."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.values import Portable, to_json

_PAGE_BYTES = 32 * 2**20
_MAPS_KEPT = 8


class Subcalls:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.maps: deque[tuple[list[Any], list[Any]]] = deque(maxlen=_MAPS_KEPT)
        """The items and the results of the latest maps, so that a result can be cited by its item."""

    def llm_query(self, prompt: Any, model: str | None = None) -> Any:
        """One sub-call. Raises if it fails."""
        return self._host.call("llm_query", prompt=_prompt(prompt), model=model)

    def llm_query_batched(self, prompts: Iterable[Any], model: str | None = None) -> list[Any]:
        """Concurrent sub-calls, answered in order. A failed item is None."""
        replies = []
        for page in _pages(map(_prompt, _many(prompts, "prompts"))):
            replies += self._host.call("llm_query_batched", prompts=page, model=model)
        return replies

    def llm_map(
        self,
        items: Iterable[Any],
        instruction: str,
        labels: Iterable[str] | None = None,
        schema: dict[str, Any] | str | None = None,
        model: str | None = "bulk",
        *,
        cite: bool = False,
        each: bool = False,
        multi: bool = False,
        agreement: float | None = None,
    ) -> list[Any]:
        """One instruction over every item, answered in order. A failed item is None.

        With `cite`, a result comes as {"result", "quote", "item"}. With `each`, an item gives a list of those.
        With `agreement`, a local classifier labels the easy items, and that share of the results equals the model's.
        """
        labels = labels if labels is None or isinstance(labels, dict) else list(_many(labels, "labels"))
        task = {
            "instruction": to_json(instruction),
            "labels": to_json(labels),
            "schema": to_json(schema),
            "model": model,
            "cite": bool(cite),
            "each": bool(each),
            "multi": bool(multi),
            "agreement": to_json(agreement),
        }
        items, results = list(_many(items, "items")), []
        for page in _pages(to_json(item, as_text=True) for item in items):
            results += self._host.call("llm_map", items=page, **task)
        if not (cite or each):
            self.maps.append((items, list(results)))
            return results
        found = [(at, one) for at, result in enumerate(results) if result for one in (result if each else [result])]
        for at, one in found:
            # The host counted within a page.
            one["item"] = at
        self.maps.append(([items[at] for at, _ in found], [one for _, one in found]))
        return results

    def rlm_query(self, prompt: Any, model: str | None = None, *, context: Any = None) -> Any:
        """Asks a child that has its own REPL."""
        return self._host.call("rlm_query", prompt=_prompt(prompt), model=model, context=to_json(context, as_text=True))

    def rlm_query_batched(
        self, prompts: Iterable[Any], model: str | None = None, *, contexts: Iterable[Any] | None = None
    ) -> list[Any]:
        """Concurrent children, answered in order. A failed item is None."""
        prompts = list(_many(prompts, "prompts"))
        given = [None] * len(prompts) if contexts is None else list(_many(contexts, "contexts"))
        if len(given) != len(prompts):
            raise ValueError(f"There are {len(prompts)} prompts but {len(given)} contexts. Give one for each prompt.")
        tasks = ((_prompt(prompt), to_json(item, as_text=True)) for prompt, item in zip(prompts, given, strict=True))
        replies = []
        for page in _pages(tasks):
            texts, values = zip(*page, strict=True)
            replies += self._host.call(
                "rlm_query_batched", prompts=texts, model=model, contexts=None if contexts is None else values
            )
        return replies


def _prompt(prompt: object) -> str:
    if isinstance(prompt, Portable):
        return prompt._as_text()
    if not isinstance(prompt, str):
        raise TypeError(f"A prompt must be a str, not a {type(prompt).__name__}.")
    return prompt


def _many(items: Iterable[Any], name: str) -> Iterable[Any]:
    if isinstance(items, str | bytes | Portable):
        raise TypeError(f"{name} must be a list, not one text. Put it in a list.")
    return items


def _pages(items: Iterable[Any]) -> Iterator[list[Any]]:
    page: list[Any] = []
    held = 0
    for item in items:
        text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
        size = 4 + (len(text) if text.isascii() else len(text.encode(errors="replace")))
        if page and held + size > _PAGE_BYTES:
            yield page
            page, held = [], 0
        page.append(item)
        held += size
    if page:
        yield page
