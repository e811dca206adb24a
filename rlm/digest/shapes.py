"""Digests JSON and JSON Lines as a shape, with the values that each field takes, and samples."""

import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice

from rlm.digest.grouping import Grouping
from rlm.digest.masking import mask_field
from rlm.digest.notable import ranked
from rlm.digest.page import Page, clip, counted, cut, ending, size, tidy
from rlm.digest.source import Source
from rlm.digest.values import describe

_PARSED_CHARS = 1_000_000
_MOST_DEPTH = 20
_MOST_KEYS = 60
_MOST_FIELDS = 150
_GAP = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


def digest(source: Source, kind: str, budget: int) -> str:
    source.head_chars = _PARSED_CHARS
    grouping = Grouping()
    for first, lines in source.blocks():
        if len(lines) > 1 and lines[0].startswith("{") and lines[0].endswith("}"):
            grouping.add(lines, range(first, first + len(lines)))
    values, whole = _parse(source.head)
    page = Page("JSON Lines" if len(values) > 1 else "JSON", source, budget)
    if source.beyond_head:
        page.add(f"Shape and counts are of the first {len(source.head) / 1e6:.0f} MB only.")
    elif not whole:
        page.add("Cut short or not valid: the shape is of the part before the fault.")
    fields, records = _fields(values[0] if len(values) == 1 else values)
    width = max(70, min(200, 2 * page.room // max(len(fields), 1)))
    rows = (f"{clip(path, 80, ending=0.7)}: {_describe(path, column, of, width)}" for path, column, of in fields)
    shown = page.section("", rows, page.room * 2 // 3 if page.room > 400 else None)
    page.section("Rare:", _rare_records(grouping), page.room * 3 // 4)
    picks = [records[at] for at in sorted({0, len(records) - 1})] if records else []
    samples = (cut(tidy(json.dumps(_brief("", pick, 0), ensure_ascii=False)), page.room // 2 - 15) for pick in picks)
    page.section("Samples:", list(filter(None, samples)) if page.room > 120 else [])
    if not whole and not source.beyond_head:
        page.section("End:", ending(source, 2, page.room - 6))
    more = f"{len(fields) - shown}{'+' * (len(fields) >= _MOST_FIELDS)} fields and " if shown < len(fields) else ""
    return page.close(f"{more}all other values")


def _rare_records(grouping: Grouping) -> Iterator[str]:
    """Of JSON Lines that are mostly of a few patterns, as a log's are, those that are not."""
    groups = grouping.groups()
    rare = [group for group in groups if group.count == 1]
    if len(rare) * 10 < sum(group.count for group in groups):
        for group in ranked(groups):
            if group.count == 1:
                yield f"L{group.line} {clip(group.example, 160, ending=0.8)}"


def _parse(text: str) -> tuple[list[object], bool]:
    """The values in a text, and whether they are all of it."""
    values: list[object] = []
    at = _skip(text, 0)
    while 0 <= at < len(text):
        found, at = _value(text, at, 0)
        values += found if at >= 0 or not values else []
        at = _skip(text, at)
    return values, at >= 0


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap and at >= 0 else -1


def _value(text: str, at: int, depth: int) -> tuple[list[object], int]:
    """A value and where it ends. For one that is cut short, what there is of it, if anything, and -1."""
    try:
        value, end = _DECODER.raw_decode(text, at)
        return [value], end
    except (ValueError, RecursionError):
        opening = text[at : at + 1]
    if opening not in ("[", "{") or depth >= _MOST_DEPTH:
        return [], -1
    items: list[object] = []
    at += 1
    while at >= 0:
        found, at = _value(text, _skip(text, at), depth + 1)
        items += found if at >= 0 or opening == "{" or not items else []
    return [items if opening == "[" else dict(zip(map(str, items[::2]), items[1::2], strict=False))], -1


def _fields(root: object) -> tuple[list[tuple[str, list[object], int]], list[object]]:
    """Each path, its values and how many objects could have held it, shallowest first; and the longest list."""
    fields: list[tuple[str, list[object], int]] = []
    records: list[object] = [root]
    waiting: deque[tuple[str, list[object], int]] = deque([("$", [root], 1)])
    while waiting and len(fields) < _MOST_FIELDS:
        path, column, of = waiting.popleft()
        objects = [value for value in column if isinstance(value, dict)]
        arrays = [value for value in column if isinstance(value, list)]
        keys = Counter(chain.from_iterable(objects))
        # Many keys that seldom recur are ids, so their values share one shape.
        keyed = len(keys) > _MOST_KEYS and (len(objects) == 1 or keys.total() < len(keys) * len(objects) / 4)
        if len(objects) < of or keyed or not keys or path == "$":
            fields.append((path, column, of))
        if keyed:
            arrays, path = [list(value.values()) for value in objects], path + ".*"
        else:
            waiting += islice(_members(path, objects, keys), _MOST_FIELDS)
        if items := list(chain.from_iterable(arrays)):
            waiting.append((path if keyed else path + "[]", items, len(items)))
            records = max(records, *arrays, key=len)
    return fields, records


def _members(
    path: str, objects: list[dict[str, object]], keys: Counter[str]
) -> Iterator[tuple[str, list[object], int]]:
    for key in keys:
        yield f"{path}.{key[:2000]}", [value[key] for value in objects if key in value], len(objects)


def _describe(path: str, column: list[object], of: int, width: int) -> str:
    parts = []
    for kind, count in Counter(map(type, column)).most_common():
        values = column if count == len(column) else [value for value in column if type(value) is kind]
        if kind is list:
            lengths = sorted({len(value) for value in values if isinstance(value, list)})
            parts.append(f"array of {lengths[0]:,}" + (f" to {lengths[-1]:,}" if len(lengths) > 1 else ""))
        elif isinstance(first := values[0], dict):
            names = ", ".join(clip(key, 30) for key in islice(first, 3)) if len(first) > _MOST_KEYS else ""
            parts.append(f"object, {counted(len(first), 'key')}" + (f" ({names}, …)" if names else ""))
        else:
            parts.append(f"null x{count:,}" if first is None else describe(path, values, width))
    presence = f" (in {len(column):,} of {of:,})" if len(column) < of else ""
    return cut(" | ".join(parts), width + 30 - size(presence)) + presence


def _brief(name: str, value: object, depth: int) -> object:
    """A value small enough to show, with its strings masked before they are cut."""
    if isinstance(value, dict):
        members = islice(value.items(), 16)
        return "…" if depth > 2 else {clip(key, 40): _brief(key, item, depth + 1) for key, item in members}
    if isinstance(value, list):
        return "…" if depth > 2 else [_brief(name, item, depth + 1) for item in value[:2]] + ["…"] * (len(value) > 2)
    return clip(mask_field(name, value[:20_000]), 70) if isinstance(value, str) else value
