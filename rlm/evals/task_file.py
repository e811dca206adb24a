"""Reads a user's own questions, sources and answers."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlm.errors import UsageError, did_you_mean
from rlm.evals import scorers
from rlm.evals.tables import borrowed, field
from rlm.ingest.paths import locate
from rlm.ingest.tables import open_table
from rlm.ingest.tables.columns import listed
from rlm.world.workspace import Workspace

_SCORERS: Mapping[str, scorers.Scorer] = {
    "words": scorers.words,
    "number": scorers.number,
    "count": scorers.count,
    "list": scorers.entries,
}


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    question: str
    sources: tuple[str, ...]
    answer: Any
    scorer: scorers.Scorer


def read_tasks(world: Workspace, path: str, encoding: str | None) -> tuple[list[Entry], list[str]]:
    """The tasks, and any warnings."""
    entries = []
    with borrowed(world, path, encoding) as (stored, warnings):
        folder = os.path.dirname(locate(path))
        for row in open_table(stored, None).rows() if stored.document.chars else ():
            try:
                entries.append(_entry(row.line, row.values, folder))
            except UsageError as error:
                raise UsageError(f"{path}, line {row.line}: {error}") from None
    if not entries:
        raise UsageError(f'{path} holds no task. Give it one a line, with "question", "sources" and "answer".')
    return entries, warnings


def _entry(line: int, values: Mapping[str, Any], folder: str) -> Entry:
    def required(*names: str) -> Any:
        if (value := field(values, names)) is None or value == []:
            raise UsageError(
                f'"{names[0]}" is missing or empty. A task needs "question", "sources" and "answer", '
                f"and this one has {listed(list(values)) or 'nothing'}."
            )
        return value

    question, sources, answer = required("question"), required("sources", "source"), required("answer")
    sources = sources if isinstance(sources, list) else [sources]
    if not isinstance(question, str):
        raise UsageError('"question" must be text.')
    if not all(isinstance(source, str) for source in sources):
        raise UsageError('"sources" must be a path, a glob or a URL, or a list of them.')
    for part in answer if isinstance(answer, list) else [answer]:
        if isinstance(part, dict | list) or not scorers.words_of(part):
            raise UsageError('"answer" must be words, a number, true or false, or a list of those.')
    usual = "list" if isinstance(answer, list) else "number" if type(answer) in (int, float) else "words"
    name = str(field(values, ["scorer"]) or usual).lower()
    if name not in _SCORERS:
        raise UsageError(f'Unknown scorer "{name}".{did_you_mean(name, list(_SCORERS))} Use {listed(list(_SCORERS))}.')
    if name in ("number", "count") and not _is_number(answer):
        raise UsageError(f'The scorer "{name}" needs a number as "answer".')
    if name == "list" and not isinstance(answer, list):
        raise UsageError('The scorer "list" needs a list as "answer".')
    return Entry(line, question, tuple(locate(source, folder) for source in sources), answer, _SCORERS[name])


def _is_number(value: Any) -> bool:
    try:
        return math.isfinite(float(str(value)))
    except ValueError:
        return False
