"""What a model had before it when it answered."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from rlm.runs.checking.typed import GAP, Literals

_MOST_RELAYED = 2000
_LIMITS = re.compile(r"^You have \d+ turns at most.*", re.MULTILINE)
_TIMES_100 = re.compile(r"\b100(?:\.0?)? ?\*|\* ?100\b")
_TRACEBACK_LINE = re.compile(r"^  cell \d+, line \d+.*$", re.MULTILINE)


@dataclass(slots=True)
class Evidence:
    question: str
    seen: list[str] = field(default_factory=list)
    """Its task and its code's output."""
    conditions: list[str] = field(default_factory=list)
    """What its code looked for or compared with."""
    relayed: deque[str] = field(default_factory=lambda: deque(maxlen=_MOST_RELAYED))
    """The latest replies to its sub-calls. A quotation from there needs checking as much as one that it typed."""
    doubted: list[str] = field(default_factory=list)
    """The unchecked parts of other answers that it was given, which do not become true by being passed on."""
    let_pass: set[str] = field(default_factory=set)
    """The lines of its held answer that were not objected to. It has had no chance to mend them."""
    cited: set[int] = field(default_factory=set)
    worked_out_shares: bool = False
    """Whether a whole number in its output may be a percentage, as its code multiplied by 100."""

    def saw(self, output: str, printed: Literals | None = None) -> None:
        """Adds an output, less the numbers that the model itself had typed for it."""
        own = list(self.doubted)
        if printed:
            own += (part.strip() for text in printed.texts for part in re.split(f"[\n{GAP}]", text))
            own += (spelling for number in printed.numbers for spelling in (str(number), f"{number:,}"))
        self.seen.append(without(_TRACEBACK_LINE.sub("", output), own))

    def was_given(self, task: str) -> None:
        self.saw(_LIMITS.sub("", task))

    def held(self, answer: object, doubted: Iterable[str]) -> None:
        if isinstance(answer, str):
            found = re.compile("|".join(rf"(?<!\d){re.escape(text)}(?!\d)" for text in doubted) or r"\A(?!)")
            self.let_pass = {line for line in answer.split("\n") if not found.search(line)}

    def ran(self, code: str) -> None:
        self.worked_out_shares |= bool(_TIMES_100.search(code))

    def looked_for(self, conditions: Literals) -> None:
        self.conditions += [*conditions.texts, *map(str, conditions.numbers)]

    def relay(self, replies: Iterable[object]) -> None:
        self.relayed.extend(reply for reply in replies if isinstance(reply, str))


def without(text: str, parts: Iterable[str]) -> str:
    """Blanks each part that has a number or several words, wherever it is not within a longer number."""
    for part in sorted(set(parts), key=lambda part: (-len(part), part)):
        if part in text and re.search(r"\d|\w \w", part):
            text = re.sub(rf"(?<!\d)(?<!\d[.,:]){re.escape(part)}(?![.,:]?\d)", " ", text)
    return text
