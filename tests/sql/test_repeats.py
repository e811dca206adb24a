"""The patterns of a large log, which are counted without reading each entry."""

import random
import re
from collections import Counter

import pytest

from rlm.sql.logs import building, shapes
from rlm.sql.logs.detection import main_format
from rlm.sql.logs.entries import Dialect, parse
from rlm.sql.logs.patterns import patterns_of
from rlm.sql.logs.repeats import distinct_entries
from rlm.sql.runner import Job
from tests.sql.test_events import ENTRIES, JAVA_TRACE, PYTHON_TRACE, TIME

# Within each, the spellings have one shape and must still be told apart.
LOOKALIKES = [
    ["status=200", "status=404", "status=503", "status=5ab"],
    ["exit code 0", "exit code 1"],
    ["id 3fa9", "id Zq07"],
    ["caf\\u00e9", "caf\\u00e8"],
    ["é status 200", "é status 500"],
]
VARIED = {
    " 503 ": [" 200 ", " 404 ", " 503 "],
    '"level":50': ['"level":30', '"level":50'],
    '"PRIORITY":"3"': ['"PRIORITY":"3"', '"PRIORITY":"6"'],
    "<34>": ["<34>", "<38>"],
    "E0115": ["E0115", "I0115"],
    "sshd": ["pg14", "pg15"],
    "ERROR": ["ERROR", "DEBUG1", "DEBUG2"],
}


def tally(entries, counts):
    patterns = patterns_of(entries.column("message"), entries.columns.get("gist"))
    totals, firsts = Counter(), {}
    keys = zip(entries.column("level"), entries.column("process"), patterns, strict=True)
    for key, line, count in zip(keys, entries.lines, counts, strict=True):
        totals[key] += count
        firsts.setdefault(key, line)
    return totals, firsts


def varied(entry, rng):
    for old, spellings in VARIED.items():
        entry = entry.replace(old, rng.choice(spellings))
    entry = re.sub(r"\b(?:bad|slow|up|lost|failed)\b", lambda _: rng.choice(rng.choice(LOOKALIKES)), entry)
    other = rng.choice([JAVA_TRACE, PYTHON_TRACE, "", "no header", ENTRIES["syslog"][0], ENTRIES["pino"][0]])
    return f"{entry}\n{other}" if rng.random() < 0.03 else entry


@pytest.mark.parametrize("seed", range(2))
def test_the_distinct_entries_add_up_to_all_of_them(seed):
    rng, thinned = random.Random(seed), set()
    for name, (entry, *_) in ENTRIES.items():
        dialect = Dialect(main_format([f"{entry}\n" * 3], named=True))
        text = "".join(varied(entry, rng) + "\n" for _ in range(400))
        every, (distinct, counts) = parse(text, 7, dialect), distinct_entries(text, 7, dialect)
        assert tally(distinct, counts) == tally(every, [1] * len(every.lines)), name
        if len(counts) < len(every.lines) / 2:
            thinned.add(name)
    assert thinned >= {"log4j", "access", "pino", "klog", "logfmt", "journald"}


def test_a_shape_zeroes_each_word_that_has_a_digit(monkeypatch):
    monkeypatch.setattr(shapes, "_BLOCK_BYTES", 40)
    rng = random.Random(0)
    for size in range(300):
        data = "".join(rng.choices("aZz@[`{/:09 _é\n", k=size)).encode()
        expected = re.sub(rb"[a-zA-Z]*[0-9][a-zA-Z0-9]*", lambda found: b"0" * len(found[0]), data)
        assert shapes.plain_shapes(data) == expected.split(b"\n")


def test_patterns_are_the_same_whichever_logs_are_in_events_already(session, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "SAMPLE_BYTES", 10)
    for name in "ab":
        lines = [f"{TIME} INFO {name} got {number} bytes" for number in range(50)]
        (tmp_path / f"{name}.log").write_text("\n".join([*lines, f"{TIME} ERROR failed", PYTHON_TRACE]))
    session.load([tmp_path])
    database = session.corpus().database
    logs = [database.log_in(document) for document in database.documents]
    expected = [["INFO a got * bytes", 50, 1], ["INFO b got * bytes", 50, 1], ["ERROR failed ... ValueError", 2, 51]]
    for whole in range(3):
        database.built(logs[:whole], Job())
        readings = [built.cached.facts["reading"] for built in database.built(logs, Job(), "patterns")]
        assert readings == ["whole"] * whole + ["patterns"] * (2 - whole)
        groups, ungrouped = database.patterns(database.documents, Job())
        assert ([[pattern, count, line] for pattern, count, _, line, _ in groups], ungrouped) == (expected, 0)
