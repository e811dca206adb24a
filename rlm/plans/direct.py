"""The baseline of an eval: one call to the root model, on as much of the text as its window holds."""

import asyncio
import os

from rlm.engine.context import RunContext
from rlm.models.protocol import BYTES_PER_TOKEN, Message, ModelError, Request
from rlm.plans.base import Plan, PlanResult
from rlm.world.corpus import Corpus

SHARE = "direct.share"
"""The run's memo that holds the share of the text that the model was given."""

_REPLY_TOKENS = 8192
_HEADING_BYTES = 12
_SHRINK = 0.85
_ATTEMPTS = 10


class DirectPlan(Plan):
    async def run(self, run: RunContext) -> PlanResult:
        return PlanResult(await _direct(run))


PLAN = DirectPlan()


async def _direct(run: RunContext) -> str:
    spec = run.models["root"]
    reply_tokens = min(_REPLY_TOKENS, spec.max_output_tokens, spec.context_window // 16)
    frame = run.prompts.render("direct", question=run.question, documents=(), cut=True)
    room = int((spec.context_window - reply_tokens) * BYTES_PER_TOKEN) - len(frame.encode())
    # Only the provider can count tokens, so the text shrinks until it is accepted with room for a reply.
    for left in reversed(range(_ATTEMPTS)):
        documents = await asyncio.to_thread(_beginning, run.corpus, room)
        chars = sum(len(text) for _, text in documents)
        prompt = run.prompts.render("direct", question=run.question, documents=documents, cut=chars < run.corpus.chars)
        room = int(min(room, len(prompt.encode())) * _SHRINK)
        try:
            reply = await run.ask("root", Request((Message("user", prompt),), max_tokens=reply_tokens))
        except ModelError as error:
            if error.fault != "too_long" or not left:
                raise
            continue
        if reply.stop != "length" or not reply.tokens or reply.tokens.input + reply_tokens <= spec.context_window:
            break
    for document, (_, text) in zip(run.corpus.documents, documents, strict=False):
        run.journal.reads.add("mapped", document, 0, len(text))
    run.journal.note(SHARE, chars / run.corpus.chars)
    if chars < run.corpus.chars:
        run.warn(f"The window held only the first {chars:,} of {run.corpus.chars:,} characters.")
    if reply.stop == "length":
        run.warn("The reply was cut at the output limit.")
    return reply.text.rpartition("</think>")[2].strip()


def _beginning(corpus: Corpus, room: int) -> list[tuple[str, str]]:
    """The names and texts of the first documents, in at most `room` bytes, ending with a whole line if it can."""
    folder = os.path.dirname(os.path.commonprefix([document.source for document in corpus.documents]))  # noqa: RUF071
    found: list[tuple[str, str]] = []
    for document in corpus.documents:
        name = document.source.removeprefix(folder).lstrip("/\\")
        room -= len(name.encode()) + _HEADING_BYTES
        if room <= 0:
            break
        text = corpus.text(document).read(0, room).encode()[:room].decode(errors="ignore")
        if len(text) < document.chars:
            end = text.rfind("\n")
            return [*found, (name, text[:end] if end > len(text) * _SHRINK else text)]
        found.append((name, text))
        room -= len(text.encode())
    return found
