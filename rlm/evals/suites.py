"""The built-in suites, from the easiest to the hardest."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from rlm.evals import chains, labelled, needles, scorers
from rlm.evals.complaints import Complaints
from rlm.evals.haystack import Puzzle
from rlm.evals.labelled import Items

CHARS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Suite:
    summary: str
    scorer: scorers.Scorer
    generator: Callable[..., Puzzle]
    labelled: bool = False

    def puzzle(self, seed: int, tokens: int, number: int, items: Items | None = None) -> Puzzle:
        random, chars = Random(f"{self.generator.__name__} {seed} {tokens} {number}"), tokens * CHARS_PER_TOKEN
        return self.generator(random, chars, items or Complaints()) if self.labelled else self.generator(random, chars)


SUITES = {
    "needle": Suite("Find one code among near misses", scorers.code, needles.needle),
    "needles": Suite("Find four such codes", scorers.codes, needles.needles),
    "chains": Suite("Follow a value through five variables", scorers.variables, chains.chains),
    "count": Suite("Count the messages that have a label", scorers.count, labelled.count, labelled=True),
    "pairs": Suite("List the pairs of users who meet a condition", scorers.pairs, labelled.pairs, labelled=True),
}
