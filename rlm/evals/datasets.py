"""Reads a labelled set for `--data`: TREC's lines, or a table of text and labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from rlm.errors import UsageError
from rlm.evals.tables import borrowed, field
from rlm.ingest.tables import open_table
from rlm.ingest.tables.columns import folded, listed
from rlm.search.passages import cut
from rlm.store.text import StoredText
from rlm.world.workspace import Workspace

_TEXT = ("text", "question", "sentence", "message")
_LABEL = ("label", "category", "class")
_TREC_LINE = re.compile(r"\s*([A-Z]+):\w+\s+(\S.*)")
_TREC_NAMES = {
    "ABBR": "abbreviation",
    "DESC": "description",
    "ENTY": "entity",
    "HUM": "human being",
    "LOC": "location",
    "NUM": "numeric value",
}
_MOST_LABELS = 200
_MOST_ITEMS = 200_000
_BLOCK_CHARS = 2**20


@dataclass(frozen=True)
class Dataset:
    texts: dict[str, list[str]]
    """By label."""
    meaning: str
    warnings: list[str]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.texts))

    def draw(self, random: Random, label: str) -> str:
        return random.choice(self.texts[label])


def read_dataset(world: Workspace, path: str, encoding: str | None) -> Dataset:
    with borrowed(world, path, encoding) as (stored, warnings):
        trec = _is_trec(stored.read(0, 4096))
        sample, total = _sample(_trec(stored, path) if trec else _rows(stored, path))
    if total > len(sample):
        warnings.append(f"{path}: a random {len(sample):,} of its {total:,} items are used.")
    spellings: dict[str, str] = {}
    labels: dict[str, set[str]] = {}
    for text, label in sample:
        labels.setdefault(text, set()).add(spellings.setdefault(folded(label).rstrip("."), label))
    texts: dict[str, list[str]] = {}
    for text, (label, *rivals) in labels.items():
        if not rivals:
            texts.setdefault(label, []).append(text)
    if torn := sum(len(found) > 1 for found in labels.values()):
        warnings.append(f"{path}: texts that have more than one label are left out ({torn:,}).")
    if not 2 <= len(texts) <= _MOST_LABELS:
        raise UsageError(f"{path} must have 2 to {_MOST_LABELS} different labels, and has {len(texts):,}.")
    if all(label.isdigit() for label in texts):
        warnings.append(f"{path}: the labels are numbers, which tell a model nothing. Give them names.")
    meaning = "Each message is a question that asks for one kind of answer" if trec else "Each message has one label"
    return Dataset(texts, meaning, warnings)


def _is_trec(beginning: str) -> bool:
    """Whether the text is in TREC's format, even if the first line is at fault, so long as it is no table's header."""
    first, _, rest = beginning.lstrip().partition("\n")
    return bool(_TREC_LINE.match(first) or (_TREC_LINE.match(rest) and not any(n in first.lower() for n in _LABEL)))


def _sample(items: Iterator[tuple[str, str]]) -> tuple[list[tuple[str, str]], int]:
    random, total = Random(0), 0
    sample: list[tuple[str, str]] = []
    for total, (text, label) in enumerate(items, 1):
        item = " ".join(text.split()), " ".join(label.split())
        if total <= _MOST_ITEMS:
            sample.append(item)
        elif (place := random.randrange(total)) < _MOST_ITEMS:
            sample[place] = item
    return sample, total


def _trec(stored: StoredText, path: str) -> Iterator[tuple[str, str]]:
    for _, first, block in cut(stored.stream(), _BLOCK_CHARS, ("\n",)):
        for number, line in enumerate(block.split("\n"), first):
            if found := _TREC_LINE.fullmatch(line):
                yield found[2], _TREC_NAMES.get(found[1], found[1])
            elif line.strip():
                raise UsageError(f'{path}, line {number}: it is not "LABEL:fine text", as others are. Correct it.')


def _rows(stored: StoredText, path: str) -> Iterator[tuple[str, str]]:
    for row in open_table(stored, None).rows():
        text, label = field(row.values, _TEXT), field(row.values, _LABEL)
        for name, value in (("text", text), ("label", label)):
            if not isinstance(value, str | int | float):
                raise UsageError(
                    f'{path}, line {row.line}: "{name}" is missing, empty or not a single value. The row has '
                    f'{listed(list(row.values))}. Give a table with "text" and "label", or "LABEL:fine text" lines.'
                )
        yield str(text), str(label)
