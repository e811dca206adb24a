"""What an eval is asked for, and how sizes and methods are written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlm.errors import UsageError, did_you_mean
from rlm.plans import plan_names

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([KM]?)")
_UNITS = {"": 1, "K": 10**3, "M": 10**6}
_SMALLEST, _LARGEST = 1000, 10**9


@dataclass(frozen=True)
class EvalOptions:
    suite: str
    """A built-in suite's name, or the path of a task file."""
    sizes: Sequence[str] = ()
    methods: Sequence[str] = ()
    trials: int | None = None
    seed: int | None = None
    data: str | None = None
    encoding: str | None = None
    fresh: bool = False
    run: Mapping[str, Any] = field(default_factory=dict)
    """The models, the limits and the sandbox, as `rlm.run` takes them."""


@dataclass(frozen=True, slots=True)
class Method:
    plan: str
    depth: int | None = None

    def __str__(self) -> str:
        return self.plan if self.depth is None else f"{self.plan}:{self.depth}"


def _split(given: Sequence[str]) -> list[str]:
    return [word.strip() for words in given for word in words.split(",")]


def read_sizes(given: Sequence[str]) -> list[int]:
    sizes = set()
    for word in _split(given):
        found = _SIZE.fullmatch(word.upper())
        tokens = round(float(found[1]) * _UNITS[found[2]]) if found else 0
        if not _SMALLEST <= tokens <= _LARGEST:
            raise UsageError(f'Bad size "{word}". Give tokens from 1K to 1000M, such as --sizes 8K,128K,1M.')
        sizes.add(tokens)
    return sorted(sizes)


def size_name(tokens: int) -> str:
    return next(f"{tokens // size}{unit}" for unit, size in reversed(_UNITS.items()) if tokens % size == 0)


def read_methods(given: Sequence[str], usual_depth: int) -> list[Method]:
    methods, plans = [], plan_names("eval")
    for word in _split(given):
        name, colon, depth = word.lower().partition(":")
        plan = name if name in plans else None
        if plan is None or (colon and not (plan == "repl" and depth.isdecimal())):
            hint = "" if plan else did_you_mean(name, plans)
            raise UsageError(f'Unknown method "{word}".{hint} Use {", ".join(plans)} or repl:DEPTH.')
        methods.append(Method(plan, int(depth or usual_depth) if plan == "repl" else None))
    return list(dict.fromkeys(methods))
