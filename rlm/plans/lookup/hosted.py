"""Lookup by a capable model, which reads whole passages and is trusted to say when they hold no answer."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rlm.models.protocol import Message, Request
from rlm.plans.lookup.finding import Finding, Quote
from rlm.runs.budget import Stopped
from rlm.runs.schema import problems

if TYPE_CHECKING:
    from rlm.engine.context import RunContext
    from rlm.world.corpus import Hit

_PASSAGES = 10
_REPLY_TOKENS = 4096
_DECLINED = re.compile(r"\W*not found\b", re.IGNORECASE)
_MARKS = "\"'“”‘’"


async def read(run: "RunContext") -> Finding:
    spec = run.models["root"]
    # Half of the window, at a cautious two bytes a token.
    searched = await run.search(run.question, _PASSAGES)
    hits = _fitting(searched.hits, spec.context_window)
    searched = replace(searched, hits=hits)
    if not hits:
        return Finding(searched)
    system = run.prompts.render("lookup_system", schema=None if run.schema is None else json.dumps(run.schema))
    task = run.prompts.render("lookup_passages", question=run.question, passages=[hit.text for hit in hits])
    messages = [Message("user", task)]
    for last in (False, True):
        reply = await run.ask("root", Request(tuple(messages), system, min(_REPLY_TOKENS, spec.max_output_tokens)))
        if reply.stop == "refusal":
            raise Stopped("error", f"{spec.name} refused to answer. Reword the question, or name another model.")
        answer, quoted = _parse(reply.text)
        if answer is None or (isinstance(answer, str) and _DECLINED.fullmatch(answer.rstrip(f".{_MARKS}"))):
            return Finding(searched)
        quote = _locate(quoted, hits)
        faults = [] if run.schema is None else problems(answer, run.schema)
        if quote and not faults:
            return Finding(searched, [quote], answer)
        if not last:
            correction = run.prompts.render("lookup_retry", quoted=quote is not None, faults=faults)
            messages += [Message("assistant", reply.text.strip() or "(nothing)"), Message("user", correction)]
    if reply.stop == "length":
        raise Stopped("error", f"{spec.name} reached its output limit before it had answered. Name another model.")
    if quote:
        raise Stopped(
            "error", f"The answer does not fit --schema: {'; '.join(faults)}. Loosen it, or name another model."
        )
    run.warn("The model's answer was dropped, because it gave no quote that is in the passages.")
    return Finding(searched)


def _fitting(hits: Sequence["Hit"], room: int) -> list["Hit"]:
    kept: list[Hit] = []
    for hit in hits:
        room -= len(hit.text.encode())
        if kept and room < 0:
            break
        kept.append(hit)
    return kept


def _parse(reply: str) -> tuple[Any, str]:
    """The answer and its quote. A reply without the JSON object stands for both."""
    text = reply.rpartition("</think>")[2].strip()
    # Models copy a passage's line breaks into the string as they are.
    decoder = json.JSONDecoder(strict=False)
    for brace in re.finditer(r"\{", text):
        try:
            found, _ = decoder.raw_decode(text, brace.start())
        except (ValueError, RecursionError):
            continue
        if "answer" in found:
            return found["answer"], found["quote"] if isinstance(found.get("quote"), str) else ""
    return None if _DECLINED.match(text) else text.strip(_MARKS), text


def _locate(quoted: str, hits: Sequence["Hit"]) -> Quote | None:
    """The passages' own text for a quote, whatever the model did to its spacing and quote marks."""
    words = quoted.strip().strip(_MARKS + "…").removeprefix("...").removesuffix("...").split()
    if not any(character.isalnum() for word in words for character in word):
        return None
    pattern = re.compile(r"\s+".join(re.sub(f"[{_MARKS}]", f"[{_MARKS}]", re.escape(word)) for word in words))
    for hit in hits:
        if match := pattern.search(hit.text):
            return Quote(hit.doc_id, hit.start + match.start(), match[0])
    return None
