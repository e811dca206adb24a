"""Finds the code in a model's reply, or says why there is none to run."""

import re
import textwrap
from dataclasses import dataclass
from typing import Literal

from rlm.models.protocol import Reply

Flaw = Literal["empty", "refused", "cut", "no_code", "final_in_prose", "reasoning_only", "unclosed", "nested"]

_LANGUAGES = ("repl", "python", "py", "python3")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+-]*)\s*")
# Models often open a fence at the end of a sentence, and close one at the end of the code.
_LATE_OPENING = re.compile(rf"(.*[^`\s])\s*(```)({'|'.join(_LANGUAGES)})\s*")
_THOUGHT = re.compile(r"<(/?)(?:think|thinking|reasoning|thought)>", re.IGNORECASE)
_STRINGS = re.compile(
    r"""\#[^\n]*|(\"\"\"|''')(?:\\.|(?!\1).)*+(\1|\Z)|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'""", re.DOTALL
)


@dataclass(frozen=True, slots=True)
class Parsed:
    cells: tuple[str, ...] = ()
    prose: str = ""
    flaw: Flaw | None = None


def parse(reply: Reply) -> Parsed:
    if reply.stop == "refusal":
        return Parsed(flaw="refused")
    if not reply.text.strip():
        return Parsed(flaw="cut" if reply.stop == "length" else "empty")
    reader = _Reader()
    for line in reply.text.replace("\r\n", "\n").split("\n"):
        reader.feed(line)
    prose = "\n".join(reader.prose).strip()
    if reader.nested:
        return Parsed(flaw="nested")
    if reply.stop == "length" and (reader.fence or not reader.cells):
        return Parsed(flaw="cut")
    if reader.fence and reader.runnable:
        return Parsed(flaw="unclosed")
    if reader.cells:
        return Parsed(tuple(reader.cells), prose)
    if reader.thought and not prose:
        return Parsed(flaw="reasoning_only")
    return Parsed(prose=prose, flaw="final_in_prose" if re.search(r"\b(FINAL(_VAR)?|SUBMIT)\(", prose) else "no_code")


class _Reader:
    """Takes a reply line by line. Code within reasoning tags is a draft, and is not run."""

    def __init__(self) -> None:
        self.cells: list[str] = []
        self.prose: list[str] = []
        self.fence = ""
        self.runnable = self.nested = self.thought = False
        self._thinking = False
        self._code: list[str] = []

    def feed(self, line: str) -> None:
        if self.fence:
            return self._fenced(line)
        line = self._without_thoughts(line)
        if opening := _FENCE.fullmatch(line):
            self.fence, self.runnable, self._code = opening[1], opening[2].lower() in _LANGUAGES, []
            line = "" if self.runnable else line
        elif opening := _LATE_OPENING.fullmatch(line):
            line, self.fence, self.runnable, self._code = opening[1], opening[2], True, []
        self.prose.append(line)

    def _without_thoughts(self, line: str) -> str:
        kept, at = "", 0
        for tag in _THOUGHT.finditer(line):
            if not tag[1] and not self._thinking and line[at : tag.start()].strip():
                continue  # The prose only mentions the tag.
            if tag[1] and not self._thinking:
                # Some chat templates open the tag themselves, so all that came before was reasoning.
                self.cells, self.prose, kept = [], [], ""
            self._thinking, self.thought, at = not tag[1], True, tag.end()
        return kept if self._thinking else kept + line[at:]

    def _fenced(self, line: str) -> None:
        mark = _FENCE.fullmatch(line)
        if not self.runnable:
            self.prose.append(line)
            self.nested |= bool(mark and mark[2].lower() in _LANGUAGES)
            self.fence = "" if mark and not mark[2] and mark[1].startswith(self.fence) else self.fence
            return
        last = line.rstrip().removesuffix(self.fence).rstrip(self.fence[0])
        closes = line.rstrip().endswith(self.fence) and "#" not in last
        if closes and not _in_string([*self._code, last]):
            self.fence = ""
            if code := textwrap.dedent("\n".join([*self._code, last])).strip():
                self.cells.append(code)
            return
        self.nested |= bool(mark and not _in_string(self._code))
        self._code.append(line)


def _in_string(lines: list[str]) -> bool:
    """Whether this code ends inside a triple-quoted string, where a fence is only text."""
    return any(found[1] and not found[2] for found in _STRINGS.finditer("\n".join(lines)))
