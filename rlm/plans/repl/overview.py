"""Describes a corpus in a few lines, whatever its size, with none of its text but the timestamps of logs."""

import heapq
import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rlm.errors import StoreError
from rlm.ingest.logs import may_be_log, named_like_log, time_range
from rlm.ingest.skips import GAPS
from rlm.runs.skips import count_kinds
from rlm.world.corpus import Corpus
from rlm.world.results import Skipped

_LISTED = 20
_GROUPS = 8
_LOGS = 40
_PROBES = 200
_GAPS = 5
_NAME_CHARS = 120
_REASON_CHARS = 160


def overview(corpus: Corpus, skipped: Sequence[Skipped]) -> dict[str, Any]:
    """Names count from the sources' common folder, so that a prompt does not depend on where the files lie."""
    documents = corpus.documents
    folders = {os.path.dirname(doc.source) for doc in documents if os.path.isabs(doc.source)}
    try:
        root = os.path.join(os.path.commonpath(list(folders)), "")
    except ValueError:
        root = ""
    names = [doc.source.removeprefix(root) for doc in documents]
    many = len(documents) > _LISTED
    times, unprobed = _logs(corpus)
    logs = _ends(sorted(times), _LOGS)
    order: Sequence[int] = range(len(documents))
    if many:
        largest = heapq.nlargest(_GROUPS, order, key=lambda at: documents[at].chars)
        order = [at for at in largest if at not in logs] + logs
    gaps = [skip for skip in skipped if skip.kind in GAPS]
    return {
        "count": len(documents),
        "chars": sum(doc.chars for doc in documents),
        "lines": sum(doc.lines for doc in documents),
        "listed": [(at, _quoted(names[at]), documents[at].chars, documents[at].lines, times.get(at)) for at in order],
        "has_logs": bool(logs),
        "more_logs": len(times.keys() - order) + len(unprobed.difference(order)),
        "types": _commonest([os.path.splitext(name)[1].lower() or "none" for name in names]) if many else "",
        "folders": _commonest([name.partition(os.sep)[0] for name in names if os.sep in name]) if many else "",
        "skipped": count_kinds(skipped),
        "gaps": [(_quoted(skip.source.removeprefix(root)), _quoted_reason(skip.reason)) for skip in gaps[:_GAPS]],
        "more_gaps": len(gaps[_GAPS:]),
    }


def _logs(corpus: Corpus) -> tuple[dict[int, tuple[str, str | None]], set[int]]:
    """The times of the logs among a bounded number of documents, and the other documents that are named like logs."""
    documents = corpus.documents
    possible = [at for at, document in enumerate(documents) if may_be_log(document.source)]
    named = {at for at in possible if named_like_log(documents[at].source)}
    probed = _ends(sorted(named), _PROBES)
    others = (at for at in possible if at not in named)
    probed += heapq.nlargest(max(_GROUPS, _PROBES - len(probed)), others, key=lambda at: documents[at].chars)
    times = {}
    for at in probed:
        # A damaged document is reported when it is read, and must not stop a run that never needs it.
        with suppress(StoreError):
            if found := time_range(corpus.text(documents[at])):
                times[at] = found
    return times, named.difference(probed)


def _ends(places: list[int], most: int) -> list[int]:
    """Rotated logs run oldest first, so their two ends show the whole period."""
    return places if len(places) <= most else places[: most // 2] + places[-most // 2 :]


def _commonest(names: list[str]) -> str:
    return ", ".join(f"{_quoted(name)} {count:,}" for name, count in Counter(names).most_common(_GROUPS))


def _quoted_reason(reason: str) -> str:
    """A parser's complaint may repeat part of the file."""
    return json.dumps(reason if len(reason) <= _REASON_CHARS else reason[:_REASON_CHARS] + "...", ensure_ascii=False)


def _quoted(name: str) -> str:
    """A file's name is the user's text, and must not read as part of the prompt."""
    return json.dumps(name if len(name) <= _NAME_CHARS else "..." + name[-_NAME_CHARS:], ensure_ascii=False)
