"""Opens the files that users give to an eval, with the readers that every other source goes through."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.paths import Filters, locate
from rlm.ingest.tables.columns import folded
from rlm.store.database import new_id
from rlm.store.text import StoredText
from rlm.world.corpus import quiet
from rlm.world.workspace import Workspace


@contextmanager
def borrowed(world: Workspace, path: str, encoding: str | None) -> Iterator[tuple[StoredText, list[str]]]:
    """The file's text, which is in the store only for the length of the block, and any warnings about its decoding."""
    located = locate(path)
    if not os.path.isfile(located):
        raise UsageError(f'"{path}" is not a file. Name one file.')
    session = world.session_for(new_id("eval-input:"))
    try:
        loaded = session.load_located([located], Filters((), (), True), encoding, quiet)
        if loaded.errors or len(loaded.documents) != 1:
            raise UsageError(f"{next(iter(loaded.errors), f'{path} does not hold one table')}. Name another file.")
        yield StoredText(world.store, loaded.documents[0]), loaded.warnings
    finally:
        world.delete(session.id)


def field(values: Mapping[str, Any], names: Sequence[str]) -> Any:
    """The value under the first of these names, whatever its case. A blank one is None."""
    known = {folded(name): value for name, value in values.items()}
    value = next((known[name] for name in names if name in known), None)
    return value.strip() or None if isinstance(value, str) else value
