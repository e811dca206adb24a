"""Describes a corpus in a fixed space, whatever its size. Of its text, only timestamps and a few values are given."""

import heapq
import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rlm.errors import StoreError
from rlm.ingest.logs import may_be_log, named_like_log
from rlm.ingest.skips import GAPS
from rlm.plans.repl.schemas import schema_lines
from rlm.runs.skips import count_kinds
from rlm.sql.description import TableInfo, describe
from rlm.sql.logs.detection import Log
from rlm.sql.runner import Job
from rlm.store.documents import Document
from rlm.world.corpus import Corpus
from rlm.world.results import Skipped

_LISTED = 20
_GROUPS = 8
_LOGS = 40
_PROBES = 200
_GAPS = 5
_LEFT_OUT = 10
_NAMED_KINDS = ("binary",)
_TABLES = 30
# Only reading such a file tells whether it is a table.
_SELDOM_TABLES = ("", ".txt", ".json", ".dat", ".data")
# The most to read of logs, and of tables, before the first message. Larger ones are sampled.
_READ_CHARS = 200_000_000
_NAME_CHARS = 120
_REASON_CHARS = 160


def overview(corpus: Corpus, skipped: Sequence[Skipped]) -> dict[str, Any]:
    documents, root = corpus.documents, corpus.root
    names = list(map(corpus.name_of, documents))
    many = len(documents) > _LISTED
    found, unprobed = _logs(corpus)
    logs = _ends(sorted(found), _LOGS)
    job = Job(progress=corpus.progress)
    times, rough = _times(corpus, {at: found[at] for at in logs}, job)
    order: Sequence[int] = range(len(documents))
    if many:
        largest = heapq.nlargest(_GROUPS, order, key=lambda at: documents[at].chars)
        order = [at for at in largest if at not in logs] + logs
    gaps = [skip for skip in skipped if skip.kind in GAPS]
    others = [skip for skip in skipped if skip.kind in _NAMED_KINDS and skip.kind not in GAPS]
    return {
        "count": len(documents),
        "chars": sum(doc.chars for doc in documents),
        "lines": sum(doc.lines for doc in documents),
        "listed": [(at, _quoted(names[at]), documents[at].chars, documents[at].lines, times.get(at)) for at in order],
        "has_logs": bool(logs),
        "more_logs": len(found.keys() - order) + len(unprobed.difference(order)),
        "rough_times": rough,
        **_tables(corpus, [documents[at] for at in logs], job),
        "types": _commonest([os.path.splitext(name)[1].lower() or "none" for name in names]) if many else "",
        "folders": _commonest([name.partition(os.sep)[0] for name in names if os.sep in name]) if many else "",
        "skipped": count_kinds(skipped),
        "gaps": [(_quoted(skip.source.removeprefix(root)), _quoted_reason(skip.reason)) for skip in gaps[:_GAPS]],
        "more_gaps": len(gaps[_GAPS:]),
        "left_out": ", ".join(_quoted(skip.source.removeprefix(root)) for skip in others[:_LEFT_OUT]),
        "more_left_out": len(others[_LEFT_OUT:]),
    }


def _logs(corpus: Corpus) -> tuple[dict[int, Log], set[int]]:
    """The logs among a bounded number of documents, and the other documents that are named like logs."""
    documents = corpus.documents
    possible = [at for at, document in enumerate(documents) if may_be_log(document.source)]
    named = {at for at in possible if named_like_log(documents[at].source)}
    probed = _ends(sorted(named), _PROBES)
    others = (at for at in possible if at not in named)
    probed += heapq.nlargest(max(_GROUPS, _PROBES - len(probed)), others, key=lambda at: documents[at].chars)
    logs = {}
    for at in probed:
        # A damaged document is reported when it is read, and must not stop a run that never needs it.
        with suppress(StoreError):
            if found := corpus.database.log_in(documents[at]):
                logs[at] = found
    return logs, named.difference(probed)


def _times(corpus: Corpus, logs: dict[int, Log], job: Job) -> tuple[dict[int, tuple[str, str]], bool]:
    """The period of each log, and whether large ones were read only at their ends."""
    rough = sum(log.text.document.chars for log in logs.values()) > _READ_CHARS
    ranges = {}
    with suppress(StoreError):
        ranges = corpus.database.time_ranges(list(logs.values()), job, sample=rough) if logs else {}
    return {at: ranges[name] for at in logs if (name := corpus.name_of(corpus.documents[at])) in ranges}, rough


def _tables(corpus: Corpus, logs: list[Document], job: Job) -> dict[str, Any]:
    """`events`, and the tables among a bounded number of documents."""
    doubtful = [each for each in corpus.documents if os.path.splitext(each.source)[1].lower() in _SELDOM_TABLES]
    others = set(corpus.documents).difference(doubtful)
    probed = sorted([*others, *heapq.nlargest(_PROBES, doubtful, key=_size)], key=_size, reverse=True)
    holders: list[Document] = []
    tables: list[TableInfo] = []
    problems: list[str] = []
    for document in probed:
        with suppress(StoreError):
            holders += [document] if corpus.database.tables_in(document) else []
    with suppress(StoreError):
        among = list(dict.fromkeys([*logs, *sorted(holders[:_TABLES], key=corpus.name_of)]))
        tables, problems = describe(corpus.database, job, among, _READ_CHARS)
    lines = schema_lines(tables)
    return {
        "tables": lines,
        "more_tables": len(tables) - len(lines) + len(holders[_TABLES:]),
        "broken_tables": list(map(_quoted_reason, problems[:_GAPS])),
    }


def _size(document: Document) -> tuple[int, str]:
    return document.chars, document.source


def _ends(places: list[int], most: int) -> list[int]:
    """At most `most` places, from both ends. Rotated logs run oldest first, so their two ends show the whole period."""
    return places if len(places) <= most else places[: most // 2] + places[-most // 2 :]


def _commonest(names: list[str]) -> str:
    return ", ".join(f"{_quoted(name)} {count:,}" for name, count in Counter(names).most_common(_GROUPS))


def _quoted_reason(reason: str) -> str:
    """The reason, shortened and quoted. A parser's complaint may repeat part of the file."""
    return json.dumps(reason if len(reason) <= _REASON_CHARS else reason[:_REASON_CHARS] + "...", ensure_ascii=False)


def _quoted(name: str) -> str:
    """The name, shortened and quoted. A file's name is the user's text, and must not read as part of the prompt."""
    return json.dumps(name if len(name) <= _NAME_CHARS else "..." + name[-_NAME_CHARS:], ensure_ascii=False)
