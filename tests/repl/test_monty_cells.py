"""Cells of the kind that models write print the same in Monty as in CPython."""

import asyncio
import json

import pytest

import rlm
from rlm.repl import Repl, host_functions
from rlm.world.functions import CorpusFunctions
from rlm.world.querying import QueryFunctions
from rlm.world.workspace import Workspace
from tests.systems import needs_posix

LEVELS = ["INFO", "INFO", "WARN", "ERROR", "INFO"]
LOG = "".join(
    f"2026-03-0{1 + n // 100} {n % 24:02}:{n % 60:02}:07 {LEVELS[n % 5]} svc-{n % 3} "
    f"user=u{n % 7} took {n * 37 % 900} ms\n"
    for n in range(300)
)
TABLE = "id,region,amount,note\n" + "".join(f'{n},{"NSEW"[n % 4]},{n * 13 % 97}.5,"late, again"\n' for n in range(250))
EVENTS = "".join(json.dumps({"id": n, "tags": ["a", "é"][: n % 3], "ok": n % 4 > 0}) + "\n" for n in range(40))
CONTRACT = "# Terms\n\nEither party may terminate with 30 days’ notice.\n\n# Fees\n\nThe fee is $1,200.50 a month.\n"
TEXTS = {"app.log": LOG, "sales.csv": TABLE, "events.jsonl": EVENTS, "contract.md": CONTRACT}

CELLS = {
    "survey": """
print(len(docs), len(context), docs)
for i, d in enumerate(docs, 1):
    print(f"{i:>2}. {d.source:<14}{len(d):>8,} {d.times} {d[:30]!r}", len(d.lines()))
print(sorted(docs, key=len)[-1], max(docs, key=lambda d: d.text.count("e")).source, list(map(len, docs)))
first, *rest = docs
"sales.csv" in docs, first == docs[0], {d.source: d.lines()[0] for d in rest}
""",
    "levels by hour": """
import re
from collections import Counter, defaultdict
line_re = re.compile(r"(?P<day>\\S+) (?P<hour>\\d\\d):\\S+ (?P<level>\\w+)")
by_hour = defaultdict(Counter)
for number, line in enumerate(docs["app.log"].lines(), start=1):
    if (m := line_re.match(line)) and m["level"] != "INFO":
        by_hour[m.group("hour")][m["level"]] += 1
totals = {hour: sum(c.values()) for hour, c in by_hour.items()}
print(number, max(totals, key=totals.get), sorted(totals.items(), key=lambda kv: (-kv[1], kv[0]))[:3])
""",
    "latency": """
import re, statistics
from datetime import datetime, timedelta
log = docs["app.log"]
ms = sorted(map(int, re.findall(r"took (\\d+) ms", log.text)))
print(f"p50={statistics.median(ms):.1f} p99={ms[int(len(ms) * .99)]} slow={sum(x > 500 for x in ms) / len(ms):.1%}")
stamps = [datetime.strptime(l[:19], "%Y-%m-%d %H:%M:%S") for l in log.lines() if "ERROR" in l]
gaps = [(b - a, a) for a, b in zip(stamps, stamps[1:]) if b - a > timedelta(hours=5)]
print(max(gaps)[0], max(gaps)[1].isoformat(), next((l for l in log.lines() if "WARN" in l), None))
""",
    "templates": """
import re
from collections import Counter
shape = lambda line: re.sub(r"\\d+", lambda m: "#" * len(m.group()), line[20:])
print(Counter(map(shape, docs["app.log"].lines())).most_common(2))
print(re.compile("u(\\\\d)").sub(lambda m: m[1] * 2, "u1 u2 u3", count=2), re.sub("a", "b", "aA", flags=re.I))
print(re.sub(r"(a) ", r"\\1\\n\\\\n", "a b"), re.compile("a", re.I).sub(r"\\t", "AA", 1), callable(shape), callable(1))
groups = patterns(docs["app.log"])
print(groups, groups.ungrouped, [(p.count, p["line"]) for p in groups], patterns(grep("ERROR", 5)))
""",
    "hits": """
found = {word: grep(word, limit=2) for word in ("ERROR", "WARN", "absent")}
for word, hits in found.items():
    print(word, hits.total, len(hits), bool(hits), hits)
    for h in hits or []:
        print(f"{h.source}:{h.line} {h.text[:30]} {h.page}", h, "%s" % h, docs[h.source].lines(h.line - 1, h.line))
both = found["ERROR"] + found["WARN"]
both.sort(key=lambda h: -h.line)
print(both, len(set(both + both)), grep("INFO", limit=0).total, isinstance(found["WARN"], list), dict(both[0])["line"])
grep(r"user=(\\w+)", count_by=1).most_common(2)
""",
    "table": """
from itertools import groupby, islice
rows = docs["sales.csv"].rows()
if rows:
    print(list(rows[0].keys()), len(rows), list(islice(rows, 2)), rows[-1])
totals = {}
for row in rows:
    totals[row["region"]] = totals.get(row["region"], 0) + float(row["amount"])
for region, group in groupby(sorted(rows, key=lambda r: r["region"]), key=lambda r: r["region"]):
    print("{:<3}{:>10,.2f}".format(region, totals[region]), len(list(group)))
print(min(rows, key=lambda r: float(r["amount"])), round(sum(totals.values()), 2))
""",
    "csv by hand": """
import csv
from decimal import Decimal
lines = docs["sales.csv"].lines()
header = next(lines).split(",")
records = [dict(zip(header, fields)) for fields in csv.reader(lines)]
print(records[0], sum(Decimal(r["amount"]) for r in records))
print(next(csv.DictReader(docs["sales.csv"].text.splitlines()))["note"])
""",
    "json lines": """
import json
from collections import Counter
events, bad = [], 0
for line in [*docs["events.jsonl"].lines(), "{"]:
    try:
        events.append(json.loads(line))
    except json.JSONDecodeError:
        bad += 1
tags = Counter(tag for e in events for tag in e.get("tags", []))
print(json.dumps({"tags": dict(tags), "bad": bad, "failed": [e["id"] for e in events if not e["ok"]][:3]}, indent=1))
""",
    "sections": """
import re
doc = next(d for d in docs if d.source.endswith(".md"))
for section in filter(None, map(str.strip, re.split(r"(?m)^# ", doc.text))):
    title, _, body = section.partition("\\n")
    print(title.upper().ljust(8, "."), " ".join(body.split())[:40], sorted(body.split(), key=str.lower)[:2])
print([(m.start(), m[0]) for m in re.finditer(r"\\$[\\d,.]+\\d", doc.text)], doc.lower().find("fee"), "notice" in doc)
print(search("terminate notice")[0].source, rank("fee", [{"t": "fee"}, {"t": "x"}, {"t": "y"}]))
""",
    "prompts": """
pieces = chunks(4000)
prompts = [f"Part {i} of {p.source}:\\n{p}" for i, p in enumerate(pieces)]
prompts += ["Q: " + pieces[0], "Q: {}".format(pieces[0])]
text = ""
for piece in pieces[:2]:
    text += piece
print(pieces[:2], list(map(len, prompts)), len(text), len("".join(map(str, pieces))), pieces[1].location)
print([len(context[i : i + 9000]) for i in range(0, len(context), 9000)], context.count("\\n"))
""",
    "classes": """
from dataclasses import dataclass, field
from typing import Optional
@dataclass
class Span:
    user: str
    lines: list[int] = field(default_factory=list)
    text: Optional[str] = None
    def size(self) -> int:
        return len(self.lines)
spans: dict[str, Span] = {}
for hit in grep("ERROR", limit=9):
    id, type, list_ = hit.text.split()[4], "x", []
    spans.setdefault(id, Span(id)).lines.append(hit.line)
top = max(spans.values(), key=lambda s: s.size())
match top.size():
    case 1 | 2 as n:
        print(top, top.text, f"{n=}", hasattr(docs[0], "text"), getattr(docs[0], "name", None))
FINAL({"top": top, "users": spans.keys(), "range": range(2), "hit": hit})
""",
    "pairs of lines": """
import itertools
lines = docs["app.log"].lines()
print(sum(a[20:24] == b[20:24] for a, b in zip(lines, lines[1:])), "\\n".join(lines[-2:]), lines)
print(list(enumerate(lines))[250], dict(zip("ab", lines)), list(itertools.islice(lines, 150, 151)))
words = (word for line in lines for word in line.split())
print(next(words), next(words), [*reversed(lines)][0], len(list(itertools.chain(lines, docs[1].lines()))))
print(lines.index(lines[3]), next(reversed(lines)), list(itertools.chain.from_iterable(d.lines() for d in docs))[-1])
print("lines: Lines" in SHOW_VARS().splitlines())
n = 0
while n < 3:
    n += 1
else:
    print("done" if not lines else n, "n" in globals(), "zz" in dir())
""",
}


@pytest.fixture(scope="module")
def repls(tmp_path_factory):
    with Workspace(home=tmp_path_factory.mktemp("home")) as world:
        session = world.session("cells")
        session.load([rlm.Text(text, name=name) for name, text in TEXTS.items()])
        corpus = session.corpus()
        both = [
            Repl(backend, host_functions(CorpusFunctions(lambda: corpus), QueryFunctions(lambda: corpus, 2048)))
            for backend in ("none", "monty")
        ]
        yield both
        for repl in both:
            asyncio.run(repl.aclose())


@pytest.mark.parametrize("name", CELLS)
@needs_posix
def test_a_cell_gives_what_cpython_gives(repls, name):
    expected, cell = (asyncio.run(repl.run(CELLS[name])) for repl in repls)
    assert expected.output and not expected.failed, expected.output
    assert (cell.output, cell.value) == (expected.output, expected.value)
