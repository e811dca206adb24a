"""Has a local language model copy the answer out of its sentence, or put it in the shape of a schema."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rlm.engine.context import RunContext
from rlm.models.protocol import Message, Request
from rlm.runs.budget import Stopped
from rlm.runs.schema import problems

_ANSWER_TOKENS = 64
_PIECE = re.compile(r"(?:[$£€#~/.]|(?<!\w)--?)?[0-9A-Za-zÀ-ӿ_]+(?:[-'’.,:/@]+[0-9A-Za-zÀ-ӿ_]+)*|\S")


async def copy_answer(run: RunContext, sentence: str) -> str:
    """The words of the sentence that answer the question, or all of it if the model runs on or only echoes."""
    system, *examples = run.prompts.render("lookup_examples").strip().split("\n\n")
    turns = [*examples, run.prompts.render("lookup_sentences", question=run.question, sentences=[sentence]).strip()]
    messages = tuple(Message("assistant" if at % 2 else "user", turn) for at, turn in enumerate(turns))
    reply = await run.ask("root", Request(messages, system, _ANSWER_TOKENS, grammar=copying_grammar(sentence)))
    copied = reply.text.strip().rstrip(".,;:")
    return (
        copied
        if reply.stop == "end" and copied in sentence and copied.lower() not in run.question.lower()
        else sentence
    )


def copying_grammar(text: str) -> str:
    """A GBNF grammar whose only sentences are unbroken runs of words from the text."""
    rules, pieces = [], list(_PIECE.finditer(text))
    for at, piece in enumerate(pieces):
        rule = f"p{at} ::= {json.dumps(piece[0], ensure_ascii=False)}"
        if at + 1 < len(pieces):
            gap = '" " ' if pieces[at + 1].start() > piece.end() else ""
            rule += f" ({gap}p{at + 1})?"
        rules.append(rule)
    starts = [f"p{at}" for at, piece in enumerate(pieces) if piece[0][-1].isalnum()]
    return "\n".join([f"root ::= {' | '.join(starts or ['p0'])}", *rules])


async def fit_schema(run: RunContext, schema: Mapping[str, Any], sentence: str, answer: str) -> Any:
    """The answer in the shape that --schema asks for."""
    numbers = re.findall(r"(?<![\w.])-?(?:0|[1-9][\d,]*)(?:\.\d+)?(?![\w.]*\w)", answer)
    for value in (answer, *([json.loads(numbers[0].replace(",", ""))] if len(numbers) == 1 else [])):
        if not problems(value, schema):
            return value
    task = run.prompts.render("lookup_shape", question=run.question, sentence=sentence, schema=json.dumps(schema))
    reply = await run.ask("root", Request((Message("user", task),), max_tokens=512, schema=schema))
    try:
        shaped = json.loads(reply.text)
        faults = problems(shaped, schema)
    except ValueError:
        faults = ["it is not complete JSON"]
    if faults:
        raise Stopped(
            "error", f"The answer does not fit --schema: {'; '.join(faults)}. Simplify it, or use a hosted model."
        )
    if unquoted := [str(leaf) for leaf in _leaves(shaped) if str(leaf).lower() not in sentence.lower()]:
        run.warn(f"To fit --schema, the model wrote values that are not in the quote: {', '.join(unquoted)}.")
    return shaped


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif value is not None:
        yield value
