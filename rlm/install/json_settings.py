"""Changes values in a JSON settings file, and leaves every other character as it was, comments included."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_SPACE_OR_COMMENTS = re.compile(rf"(?:[ \t\r\n\ufeff]+|{_COMMENT.pattern})*", re.DOTALL)
_DECODER = json.JSONDecoder()


@dataclass
class _Member:
    lead: str
    key: str | None
    label: str
    """The key and its colon, as written."""
    node: "_Node"
    trail: str


@dataclass
class _Node:
    value: Any
    start: int
    end: int
    members: list[_Member] = field(default_factory=list)
    closing: str = ""
    """What lies between the last member and the bracket."""


class JsonSettings:
    """An editable JSON settings file.

    Raises ValueError unless the text is blank or one JSON object. `comments` allows trailing commas too.
    """

    def __init__(self, text: str, *, comments: bool = False) -> None:
        self._gap = _SPACE_OR_COMMENTS if comments else _SPACE
        self._lenient = comments
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text
        if self._skip(0) == len(text):
            unended = text.strip("\ufeff") and not text.endswith("\n")
            self._text = text = text + (self._newline if unended else "") + "{}" + self._newline
        self._step = indented[1] if (indented := re.search(r'\n([ \t]+)"', text)) else "  "
        try:
            self._root = self._parse(self._skip(0))
        except RecursionError:
            raise ValueError("It is nested too deeply") from None
        if self._skip(self._root.end) != len(text):
            raise json.JSONDecodeError("Extra data", text, self._root.end)
        if not isinstance(self._root.value, dict):
            raise ValueError("It holds no JSON object")

    def values(self) -> dict[str, Any]:
        """A copy of the values, to change and give to `rewritten`."""
        return dict(json.loads(json.dumps(self._root.value)))

    def rewritten(self, values: dict[str, Any]) -> str:
        return self._text[: self._root.start] + self._render(self._root, values, "") + self._text[self._root.end :]

    def _skip(self, at: int) -> int:
        gap = self._gap.match(self._text, at)
        return gap.end() if gap else at

    def _parse(self, start: int) -> _Node:
        text = self._text
        closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
        if closer is None:
            value, end = _DECODER.raw_decode(text, start)
            return _Node(value, start, end)
        members: list[_Member] = []
        at = last = start + 1
        while not (text.startswith(closer, first := self._skip(at)) and (self._lenient or not members)):
            key, begin = self._key(first) if closer == "}" else (None, first)
            node = self._parse(begin)
            last, after = node.end, self._skip(node.end)
            more = text.startswith(",", after)
            members.append(_Member(text[at:first], key, text[first:begin], node, text[last:after]))
            if not more and not text.startswith(closer, after):
                raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, after)
            if not more:
                first = after
                break
            at = after + 1
        if members:
            members[-1].trail = ""
        value = {one.key: one.node.value for one in members} if closer == "}" else [one.node.value for one in members]
        return _Node(value, start, first + 1, members, text[last:first])

    def _key(self, at: int) -> tuple[str, int]:
        if not self._text.startswith('"', at):
            raise json.JSONDecodeError("Expecting a name in double quotes", self._text, at)
        key, end = _DECODER.raw_decode(self._text, at)
        if not self._text.startswith(":", colon := self._skip(end)):
            raise json.JSONDecodeError("Expecting ':'", self._text, colon)
        return key, self._skip(colon + 1)

    def _render(self, node: _Node, value: Any, indent: str) -> str:
        if json.dumps(node.value) == json.dumps(value):
            return self._text[node.start : node.end]
        if type(node.value) is not type(value) or not isinstance(value, dict | list):
            return self._fresh(value, indent)
        leads = (member.lead.rpartition("\n")[2] for member in node.members if "\n" in member.lead)
        inner = next((lead for lead in leads if not lead.strip()), indent + self._step)
        kept, added = _matched(node, value)
        pieces, orphans = [], ""
        for index, member in enumerate(node.members):
            if index in kept:
                written = self._render(member.node, kept[index], inner)
                pieces.append(orphans + member.lead + member.label + written + member.trail)
                orphans = ""
                continue
            if (member.lead + member.trail).strip():
                orphans += (member.lead + member.trail).rstrip(" \t")
            # A section that goes with rlm's entry may hold the user's own, commented out.
            for comment in _comments(member):
                orphans = orphans.removesuffix(self._newline) + self._newline + inner + comment + self._newline
        comma, notes, closing = self._ending(node)
        for key, item in added:
            label = "" if key is None else f"{json.dumps(key)}: "
            # A comment stays beside the member that it follows.
            pieces.append(notes + self._newline + inner + label + self._fresh(item, inner))
            notes = ""
        if not (pieces or orphans or notes):
            closing = ""
        elif not node.members and "\n" not in closing:
            closing += self._newline + indent
        if (notes + closing).startswith(self._newline):
            orphans = orphans.removesuffix(self._newline)
        inside = ",".join(pieces) + (comma if pieces else "") + orphans + notes + closing
        return self._text[node.start] + inside + self._text[node.end - 1]

    def _ending(self, node: _Node) -> tuple[str, str, str]:
        """What follows the last member: its comma, comments, and the space before the bracket."""
        at = self._skip(node.end - 1 - len(node.closing)) - (node.end - 1 - len(node.closing))
        rest = node.closing[:at] + node.closing[at + 1 :]
        notes = rest.rstrip(" \t\r\n")
        return node.closing[at : at + 1], notes, rest[len(notes) :]

    def _fresh(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._step).replace("\n", self._newline + indent)


def _comments(member: _Member) -> Iterator[str]:
    """Those between the start of its key and the end of its value."""
    if member.label:
        yield from _COMMENT.findall(member.label, _DECODER.raw_decode(member.label)[1])
    for inner in member.node.members:
        yield from (*_COMMENT.findall(inner.lead), *_comments(inner), *_COMMENT.findall(inner.trail))
    yield from _COMMENT.findall(member.node.closing)


def _matched(node: _Node, value: Any) -> tuple[dict[int, Any], list[tuple[str | None, Any]]]:
    """The new values of the members that stay, by position, and the members to add after them."""
    if isinstance(value, dict):
        # Of keys that repeat, only the last counts.
        last = {member.key: index for index, member in enumerate(node.members)}
        kept = {
            index: value[member.key] if last[member.key] == index else member.node.value
            for index, member in enumerate(node.members)
            if member.key in value
        }
        return kept, [(key, item) for key, item in value.items() if key not in last]
    kept = {}
    for index, member in enumerate(node.members):
        if len(kept) < len(value):
            item = value[len(kept)]
            if item == member.node.value or item not in node.value[index:]:
                kept[index] = item
    return kept, [(None, item) for item in value[len(kept) :]]
