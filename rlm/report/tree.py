"""Arranges a run's calls under the turns and children that made them, on the run's own clock."""

import bisect
import json
import os
import time
from collections import Counter, defaultdict
from operator import itemgetter
from typing import Any

from rlm.engine.context import ROOT
from rlm.report.text import first_words, line, masked, shown, visible
from rlm.report.turns import read_turn
from rlm.runs.excerpts import head_and_tail
from rlm.runs.journal import question_key
from rlm.store import runs
from rlm.store.database import Store

MOST_ATTEMPTS = 20_000
TEXT_CHARS = 3_000_000
"""What all the prompts and replies may take, shared out evenly."""

_WHOLE_CHARS = 8000
_LEAST_CHARS = 90
_MOST_FAVOURED = 200
_LABEL_CHARS = 90
_SHARED_CHARS = 16

Node = dict[str, Any]


class Clock:
    """Seconds of running time: the wait before a resume does not count."""

    def __init__(self, starts: list[list[float]]) -> None:
        self._starts = starts
        self.resumes = [round(before, 3) for _, before in starts[1:]]

    def __call__(self, moment: float) -> float:
        began, before = self._starts[max(0, bisect.bisect_right(self._starts, moment, key=itemgetter(0)) - 1)]
        return round(max(0, moment - began + before), 3)


class Tree:
    """A run's calls as a tree.

    A node is a turn, a child or a call. A turn's own attempts are those that asked for its reply.
    """

    def __init__(self, store: Store, run: runs.RunRow, *, running: bool) -> None:
        self._store, self._run, self._running = store, run, running
        self._clock = Clock(runs.starts(store, run.id) or [[run.created_at, 0]])
        self._top: list[Node] = []
        self._nodes: dict[object, Node] = {}
        self._batches: defaultdict[object, list[tuple[Node, str]]] = defaultdict(list)
        """The calls that each turn made, with their prompts."""
        ids = runs.call_ids(store, run.id, MOST_ATTEMPTS)
        self.listed = len(ids)
        self.chars = max(_LEAST_CHARS, min(_WHOLE_CHARS, TEXT_CHARS // max(1, 2 * len(ids))))
        self.is_cut = False
        self._favours = _MOST_FAVOURED
        for call_id, call in runs.calls(store, ids):
            self._add(call_id, call)
        for batch in self._batches.values():
            _label(batch)

    @property
    def data(self) -> dict[str, Any]:
        return {"nodes": self._top, "resumes": self._clock.resumes}

    def _add(self, call_id: int, call: runs.CallRow) -> None:
        turns = tuple(json.loads(call.turns))
        chars = self._room(favoured=call.state != "ok" or (len(turns) == 1 and not call.by_code))
        prompt = masked(call.prompt)
        if turns and not call.by_code:
            node = self._turn(call.agent, turns)
        elif call.retry_of in self._nodes:
            node = self._nodes[call.retry_of]
        else:
            siblings = self._turn(call.agent, turns)["children"] if turns else self._top
            node = self._new(call_id, siblings, "call", "")
            self._batches[call.agent, turns].append((node, " ".join(prompt.split())))
        node["prompt"] = self._cut(prompt, chars)
        flying = call.state == "sent" and self._running
        ended = time.time() if flying else call.ended_at or call.started_at
        start = self._clock(call.started_at)
        attempt = {
            "id": call_id,
            "tier": call.tier,
            "model": shown(call.model),
            "state": "lost" if call.state == "sent" and not flying else call.state,
            "start": start,
            "end": round(start + max(0, ended - call.started_at), 3),
            "tokens": [call.input_tokens, call.output_tokens],
            "cost": None if call.cost is None else round(call.cost, 8),
        }
        rare = {
            "reserved": not call.measured,
            "unended": call.ended_at is None,
            "error": call.error and shown(call.error, max(chars, 300)),
            "reply": call.reply and self._cut(masked(call.reply), chars),
        }
        node["attempts"].append(attempt | {name: value for name, value in rare.items() if value})

    def _turn(self, agent: str, turns: tuple[int, ...]) -> Node:
        if node := self._nodes.get((agent, turns)):
            return node
        siblings = self._top if agent == ROOT else self._child(agent, turns[:-1])["children"]
        node = self._new((agent, turns), siblings, "turn", f"Turn {turns[-1]}")
        if turn := read_turn(self._store, self._run.id, agent, turns[-1], self._room(favoured=agent == ROOT)):
            node["gist"], node["cells"] = turn["gist"], turn["cells"]
        return node

    def _child(self, agent: str, above: tuple[int, ...]) -> Node:
        if node := self._nodes.get((agent, above)):
            return node
        question = runs.memo(self._store, self._run.id, question_key(agent)) or ""
        node = self._new((agent, above), self._turn(agent.rpartition("/")[0], above)["children"], "child", "Child")
        node["gist"], node["prompt"] = line(question, 120), shown(question, self.chars)
        return node

    def _new(self, key: object, siblings: list[Node], kind: str, label: str) -> Node:
        node: Node = {"kind": kind, "label": label, "attempts": []}
        if kind != "call":
            node["children"] = []
        self._nodes[key] = node
        siblings.append(node)
        return node

    def _room(self, *, favoured: bool) -> int:
        """How many characters a node may show.

        The root's turns and the failures are what people open, so the first of them keep their text.
        """
        self._favours -= favoured
        return _WHOLE_CHARS if favoured and self._favours >= 0 else self.chars

    def _cut(self, safe: str, chars: int) -> str:
        self.is_cut |= len(safe) > chars
        return visible(head_and_tail(safe, chars))


def _label(batch: list[tuple[Node, str]]) -> None:
    """Labels each call from where its prompt differs from its neighbours', and numbers those that still look alike."""
    prompts = list(dict.fromkeys(prompt for _, prompt in batch))
    places = {prompt: at for at, prompt in enumerate(prompts)}
    for node, prompt in batch:
        others = [other for other in prompts[max(0, places[prompt] - 1) : places[prompt] + 2] if other != prompt]
        shared = max((len(os.path.commonprefix([prompt, other])) for other in others), default=0)  # noqa: RUF071
        start = prompt.find(" ", shared - _SHARED_CHARS // 2, shared) + 1 or shared - _SHARED_CHARS // 2
        words = f"…{prompt[start:]}" if shared > _SHARED_CHARS else prompt
        node["label"] = visible(first_words(words, _LABEL_CHARS))
    counts = Counter(node["label"] for node, _ in batch)
    for number, (node, _) in enumerate(batch, 1):
        if counts[node["label"]] > 1:
            node["label"] = f"#{number} {node['label']}"
