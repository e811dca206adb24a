"""Which models think before they answer, how hard they are asked to, and how much room that takes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rlm.config.settings import Settings
from rlm.models.protocol import Effort, Reply, Request, Tier
from rlm.models.spec import ModelSpec
from rlm.models.wire import count, dig

DEFAULT_EFFORTS: Mapping[Tier, Effort] = {"root": "medium", "subcall": "medium", "bulk": "low"}

# The tokens that are added to a call's output limit, by effort. Only `params` can ask for the outer levels.
_ROOM = {"none": 0, "minimal": 2048, "low": 4096, "medium": 8192, "high": 24_576, "xhigh": 49_152, "max": 49_152}

_THINKERS = re.compile(
    r"claude-[a-z]+-([5-9]|\d\d)\b|\bgpt-([5-9]|oss)(?!.*-chat)|(^|/)o[134]\b(?<!o1(?=-mini|-preview))"
    r"|gemini-(2\.5|[3-9])|deepseek-(reasoner|flash|r1|v[4-9])"
)
_NON_THINKERS = re.compile(r"claude-([a-z]+-)?[2-4]\b|\bgpt-[34]|-chat\b")
_TAG = "(think|thinking|reasoning|thought)"
_OPENING = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
_CLOSING = re.compile(rf"</{_TAG}>\s*", re.IGNORECASE)


def thinks(model_id: str) -> bool | None:
    """Whether a model thinks unasked, going by its id. None if the id does not say."""
    if _THINKERS.search(model_id.lower()):
        return True
    return False if _NON_THINKERS.search(model_id.lower()) else None


def with_efforts(
    models: Mapping[Tier, ModelSpec], settings: Settings, asked: Mapping[Tier, Effort | None]
) -> dict[Tier, ModelSpec]:
    """Gives each tier's model its effort: the one asked for, else that of the settings, its params or the tier."""
    return {
        tier: _with_effort(spec, tier, asked.get(tier) or getattr(settings.effort, tier))
        for tier, spec in models.items()
    }


def _with_effort(spec: ModelSpec, tier: Tier, chosen: Effort | None) -> ModelSpec:
    if not spec.can.effort:
        return spec
    own_room = _room_for_params(spec.body_params)
    usual = DEFAULT_EFFORTS[tier] if spec.thinks and own_room is None else None
    effort = chosen or usual
    if effort:
        room = _ROOM[effort]
    elif own_room is not None:
        room = own_room
    else:
        # A model that may think gets room in a map, where every call in flight would be cut before one could grow.
        room = _ROOM["low"] if spec.thinks is None and tier == "bulk" else 0
    if tier == "root" and spec.output_limit_set:
        room = spec.max_output_tokens
    return replace(spec, effort=effort, unusual_effort=effort != usual, thinking_room=room)


def _room_for_params(params: Mapping[str, Any]) -> int | None:
    """The room for the thinking that a user's params ask for, or None if they say nothing of it."""
    if dig(params, "thinking", "type") == "disabled":
        return 0
    paths = (("reasoning_effort",), ("output_config", "effort"), ("reasoning", "effort"))
    if level := next(filter(None, (dig(params, *path) for path in paths)), None):
        return _ROOM.get(str(level), _ROOM["high"])
    return count(params, "thinking", "budget_tokens") or count(params, "reasoning", "max_tokens")


def without_reasoning(reply: Reply, request: Request) -> Reply:
    """The reply without the reasoning that a server with no parser for it has left at the start of the text."""
    text = reply.text
    opening, closing = _OPENING.match(text), _CLOSING.search(text)
    tag = opening or closing
    if not tag:
        return reply
    # Tags that the prompt speaks of may be what it asked for, or a quotation of it.
    mentioned = any(f"{tag[1]}>" in sent for sent in (request.system, request.prompt))
    if opening:
        if mentioned and opening[1] != "think":
            return reply
        closing = re.search(rf"</{opening[1]}>\s*", text)
    else:
        # Some chat templates write the opening tag themselves.
        before = text[: tag.start()]
        if mentioned or before.lstrip().startswith(("{", "[")) or before.count("`") % 2 or f"<{tag[1]}>" in before:
            return reply
    kept = text[closing.end() :] if closing else ""
    if request.code and not kept:
        # The REPL's reader never runs reasoning, and tells the model that this is why nothing ran.
        return reply
    return counting_thinking(replace(reply, text=kept), len(text) - len(kept))


def counting_thinking(reply: Reply, characters: int) -> Reply:
    """Where a server shows its reasoning but does not count it, takes its share of the output for the count."""
    if not characters or not reply.tokens or reply.tokens.thinking:
        return reply
    share = characters / (characters + len(reply.text))
    return replace(reply, tokens=replace(reply.tokens, thinking=round(reply.tokens.output * share)))
