"""Questions about users' messages, whose labels are not shown and must be judged."""

import itertools
from random import Random
from typing import Protocol

from rlm.errors import UsageError
from rlm.evals.haystack import Puzzle, plant

_USERS = 60
_MATCHING = (4, 7)
_HALF_MATCHING = 12


class Items(Protocol):
    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def meaning(self) -> str:
        """What a label says of a message, as the start of a sentence."""

    def draw(self, random: Random, label: str) -> str:
        """One line of text that has this label."""


def _users(random: Random) -> list[str]:
    return [f"U{number}" for number in random.sample(range(1000, 10_000), _USERS)]


def _preamble(items: Items) -> str:
    labels = ", ".join(f'"{label}"' for label in items.labels)
    return f"Each line is a user's id and a message. {items.meaning}, which is not written down: one of {labels}."


def count(random: Random, chars: int, items: Items) -> Puzzle:
    users, asked = _users(random), random.choice(items.labels)
    others = [label for label in items.labels if label != asked]
    # The share differs from task to task, so the number of lines gives nothing away.
    share, total = random.uniform(0.05, 0.6), 0

    def message() -> str:
        nonlocal total
        counts = random.random() < share
        total += counts
        return f"{random.choice(users)}: {items.draw(random, asked if counts else random.choice(others))}"

    question = f'{_preamble(items)} How many of the lines are "{asked}"? Give the number alone.'
    return Puzzle(question, plant(random, chars, (), message), lambda: total)


def pairs(random: Random, chars: int, items: Items) -> Puzzle:
    """A puzzle that asks for the pairs of users who both have two labels.

    The two labels are rare at any size. Otherwise every user would have both, and every pair would be right.
    """
    if len(items.labels) < 3:
        raise UsageError("The pairs suite needs at least 3 labels. Give other --data, or use the count suite.")
    users, asked = _users(random), random.sample(items.labels, 2)
    others = [label for label in items.labels if label not in asked]
    matching = random.randint(*_MATCHING)
    written = [(user, label) for user in users[:matching] for label in asked]
    for user in users[matching : matching + _HALF_MATCHING]:
        written += [(user, random.choice(asked))] * random.randint(1, 2)
    random.shuffle(written)

    def message(user: str, label: str) -> str:
        return f"{user}: {items.draw(random, label)}"

    question = (
        f'{_preamble(items)} List every pair of users of whom each wrote at least one "{asked[0]}" message and at '
        f'least one "{asked[1]}" message. Give only the pairs, one to a line, as (id, id).'
    )
    planted = list(itertools.starmap(message, written))
    lines = plant(random, chars, planted, lambda: message(random.choice(users), random.choice(others)))
    return Puzzle(question, lines, lambda: list(map(list, itertools.combinations(sorted(users[:matching]), 2))))
