"""Digests grep's output by file, and a listing of files by folder."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from rlm.digest.page import Page, clip, counted, size
from rlm.digest.source import Source

_MOST = 20_000
_PATH_CHARS = 300
_SAMPLES = 3


class _Tally:
    """How many entries each place has, and the first few, for a bounded number of places."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.samples: dict[str, list[str]] = {}
        self.total = 0

    def add(self, place: str, entry: str) -> None:
        self.total += 1
        if place in self.counts or (len(self.counts) < _MOST and len(place) < _PATH_CHARS):
            count = self.counts[place] = self.counts.get(place, 0) + 1
            if count <= _SAMPLES and (place in self.samples or len(self.samples) < _MOST // 10):
                self.samples.setdefault(place, []).append(entry)


def digest(source: Source, kind: str, budget: int) -> str:
    tally = _Tally()
    for place, entry in _matches(source) if kind == "grep" else _entries(source):
        tally.add(place.replace(os.sep, "/"), entry)
    noun, holder = ("match", "file") if kind == "grep" else ("name", "folder")
    places = ("at least " if tally.counts.total() < tally.total else "") + counted(len(tally.counts), holder)
    page = Page(kind, source, budget, f"{counted(tally.total, noun)} in {places}")
    root = _shared_folder(list(tally.counts))
    if root and not page.add(f"Under {clip(root, 200)}"):
        root = ""
    if len(tally.counts) > 20:
        tops: Counter[str] = Counter()
        for place, count in tally.counts.items():
            top, slash, _ = place[len(root) :].partition("/")
            tops[top + slash if slash else "./"] += count
        if len(tops) > 2:
            listed = ", ".join(f"{clip(top, 40)} {count:,}" for top, count in tops.most_common(12))
            page.add(clip(f"By top folder: {listed}", page.room // 4))
    ranked = tally.counts.most_common(100)
    heads = [f"{clip(place[len(root) :] or './', 100, ending=0.7)} ({count:,})" for place, count in ranked]
    spare = (page.room - sum(size(head) + 1 for head in heads)) // max(len(heads), 1) - 3
    rows = []
    for at, ((place, _), head) in enumerate(zip(ranked, heads, strict=True)):
        width = min(spare, 400) if spare >= 50 else 80 if at < 8 and page.room > 600 else 0
        samples = tally.samples.get(place, [])[: max(1, width // (90 if kind == "grep" else 25)) if width else 0]
        rows.append(f"{head} {' | '.join(clip(entry, width // len(samples) - 3) for entry in samples)}".rstrip())
    shown = page.section("", rows)
    hidden = tally.total - sum(count for _, count in ranked[:shown])
    more = f"{counted(len(tally.counts) - shown, holder)} ({counted(hidden, noun)}), and " if hidden else ""
    return page.close(f"{more}each {holder}'s later {noun}{'es' if kind == 'grep' else 's'}")


def _matches(source: Source) -> Iterator[tuple[str, str]]:
    shape = ""
    for _, lines in source.blocks():
        text = "\n".join(lines)
        numbered = r"(?m)^((?:[A-Za-z]:)?(?:(?!-\d+-)[^:\n])++|[^:\s]*\.[A-Za-z]\w*+):(\d+:.*)"
        shape = shape or (numbered if re.search(numbered, text[:8000]) else r"(?m)^((?:[A-Za-z]:)?[^:\n]++):(.*)")
        yield from re.findall(shape, text)


def _entries(source: Source) -> Iterator[tuple[str, str]]:
    """Reads plain paths and the output of `ls -R`, `ls -l`, `du` and `tree`."""
    section = ""
    branch: list[str] = []
    for _, lines in source.blocks():
        for line in filter(None, lines):
            if line[-1] == ":":
                section = line[:-1].rstrip("/") + "/"
                continue
            if "── " in line:
                indent, _, name = line.partition("── ")
                branch[len(indent) // 4 :] = [name]
                line = "/".join(branch[:50])
            elif " " in line or "\t" in line:
                if re.match(r"total \S+$|\d+ director", line):
                    continue
                line = line.split(None, 8)[-1] if re.match(r"[-dlcbps][-rwxsStT]{9}", line) else line.split("\t")[-1]
                line = line.partition(" -> ")[0]
            folder, slash, name = line.replace(os.sep, "/").rstrip("/").rpartition("/")
            yield section + folder + slash, name


def _shared_folder(paths: list[str]) -> str:
    low, high = min(paths, default=""), max(paths, default="")
    same = next((at for at, (one, other) in enumerate(zip(low, high, strict=False)) if one != other), len(low))
    root = low[: low.rfind("/", 0, same) + 1]
    return root if len(root) > 3 else ""
