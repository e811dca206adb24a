"""Hides a chain of variables, each set from the one before, among other chains."""

import itertools
from collections.abc import Iterator
from random import Random

from rlm.evals.haystack import Puzzle, plant, prose

_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_NAME_LETTERS = 6
_LINKS = 5
_OPEN_CHAINS = 8
_ASSIGNMENT_SHARE = 0.3


def _names(random: Random) -> Iterator[str]:
    """Yields variable names.

    None comes twice, with no memory of those given: the stride is coprime to the number of names.
    """
    base = len(_LETTERS)
    total = base**_NAME_LETTERS
    for number in itertools.count(random.randrange(total), random.randrange(total // 100, total // 10) * 10 + 3):
        yield "".join(_LETTERS[number // base**place % base] for place in range(_NAME_LETTERS))


def _assignments(value: int, names: list[str]) -> list[str]:
    return [f"Set {name} to {source}." for source, name in itertools.pairwise([str(value), *names])]


def chains(random: Random, chars: int) -> Puzzle:
    names = _names(random)
    value, holders = random.randrange(10_000, 100_000), list(itertools.islice(names, _LINKS))
    others: list[list[str]] = [[] for _ in range(_OPEN_CHAINS)]

    def filler() -> str:
        if random.random() >= _ASSIGNMENT_SHARE:
            return prose(random)
        chain = random.choice(others)
        while not chain:
            if (other := random.randrange(10_000, 100_000)) != value:
                chain += _assignments(other, list(itertools.islice(names, _LINKS)))
        return chain.pop(0)

    question = f"Which variables are set to {value}, directly or through other variables? Give only their names."
    return Puzzle(question, plant(random, chars, _assignments(value, holders), filler), lambda: holders)
