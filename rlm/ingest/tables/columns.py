"""Names a table's columns, and finds them by the names that people type."""

import unicodedata
from collections.abc import Sequence

from rlm.errors import UsageError, did_you_mean
from rlm.ingest.tables.table import Table

_MOST_LISTED = 60


def tidy(name: str) -> str:
    # Joining files leaves their byte order marks in the middle.
    return " ".join(name.replace("\ufeff", "").split())


def folded(name: str) -> str:
    """A key that is the same for names that differ only in case, padding or Unicode form."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def unused(name: str, taken: set[str], number: int = 1) -> tuple[str, int]:
    """The name with the first number, from this one on, that is not among these folded ones. 1 is not written."""
    while folded(found := f"{name} {number}" if number > 1 else name) in taken:
        number += 1
    return found, number


def distinct_names(header: Sequence[str]) -> list[str]:
    """A name for each cell. One that the header spells out is never given to another column."""
    taken, names = set(map(folded, header)), []
    numbers: dict[str, int] = {}
    for place, name in enumerate(map(tidy, header), 1):
        if not name or folded(name) in numbers:
            stem = name or f"column {place}"
            name, numbers[folded(stem)] = unused(stem, taken, numbers.get(folded(stem), 1))
            taken.add(folded(name))
        numbers.setdefault(folded(name), 1)
        names.append(name)
    return names


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(f'"{name[:80]}"' for name in names[:_MOST_LISTED]) + more


def nearest(name: str, known: Sequence[str]) -> str:
    """Suggests the nearest known name, as `did_you_mean` does, but whatever the case."""
    spellings = {folded(each): each for each in known}
    guess = did_you_mean(folded(name), list(spellings))
    return next((f' Did you mean "{each}"?' for key, each in spellings.items() if guess.endswith(f' "{key}"?')), "")


def pick_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The table's own spelling of these names. No names give none, which stands for each row's own keys."""
    if not table.columns and next(table.rows(), None) is None:
        return list(names)
    picked = []
    for name in names:
        found = _spelt(name, table.columns)
        if not found:
            known = table.every_column()
            found = _spelt(name, known)
            if not found:
                wrong = next((part.strip() for part in _parts(name) if not _spelt(part, known)), name)
                raise UsageError(
                    f'{table.source} has no column "{wrong}".{nearest(wrong, known)} Its columns are {listed(known)}.'
                )
        picked += found
    return list(dict.fromkeys(picked))


def _spelt(name: str, known: Sequence[str]) -> list[str]:
    """The column of this name, or those that it lists. Empty if any is unknown."""
    if name in known:
        return [name]
    spellings = {folded(each): each for each in reversed(known)}
    if folded(name) in spellings:
        return [spellings[folded(name)]]
    if len(alike := [each for each in known if _run_together(each) == _run_together(name)]) == 1:
        return alike
    parts = [_spelt(part, known) for part in _parts(name)] if "," in name else []
    return [part[0] for part in parts] if all(parts) else []


def _run_together(name: str) -> str:
    """A key that is the same for customer_name, customerName and Customer Name."""
    return folded(name).replace("_", "").replace(" ", "")


def _parts(name: str) -> list[str]:
    return [part.strip() for part in name.split(",") if part.strip()]


def all_columns(tables: Sequence[Table]) -> list[str]:
    """The union, in order. Of names that differ only in case, the first stands for all."""
    spellings: dict[str, str] = {}
    for table in tables:
        for name in table.columns:
            spellings.setdefault(folded(name), name)
    return list(spellings.values())
