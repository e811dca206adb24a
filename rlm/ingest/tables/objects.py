"""Finds the rows of a JSON or JSON Lines document."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from rlm.errors import UsageError
from rlm.ingest.tables.columns import listed
from rlm.ingest.tables.scanner import Found, Scanner
from rlm.ingest.tables.table import Row, Table
from rlm.store.text import StoredText

_LOOK_ROWS = 1000
_LOOK_CHARS = 2**20
_DEEPEST_WRAPPER = 3
_MOST_REMEMBERED = 64


class Shape(NamedTuple):
    kind: Literal["values", "array", "wrapped"]
    start: int
    end: int


class _Array(NamedTuple):
    path: tuple[str, ...]
    start: int
    end: int
    line: int
    holds: Literal["nothing", "scalars", "objects"]

    @property
    def merit(self) -> tuple[bool, bool, int]:
        return self.holds == "objects", self.holds == "scalars", -len(self.path)


# Only reading all of a wrapper shows that it has one array, and a table is opened anew for each page and pass.
_wrappers: dict[str, Shape] = {}


class JsonTable(Table):
    """The rows of a JSON or JSON Lines document. A row that is not an object has one column, `value`."""

    def __init__(self, text: StoredText, *, one_per_line: bool) -> None:
        self.source = text.document.source
        self._text = text
        self.shape = _find_shape(text, one_per_line)
        keys: dict[str, object] = {}
        for count, row in enumerate(self.rows(), 1):
            keys.update(row.values)
            if count >= _LOOK_ROWS or row.end - self.shape.start > _LOOK_CHARS:
                break
        self.columns = list(keys)

    def rows(self, offset: int = 0) -> Iterator[Row]:
        for start, end, line, value in self._values(Scanner(self._text, max(offset, self.shape.start))):
            yield Row(start, end, line, value if isinstance(value, dict) else {"value": value})

    def every_column(self) -> list[str]:
        keys: dict[str, object] = {}
        for row in self.rows():
            keys.update(row.values)
        return list(keys)

    def _values(self, scanner: Scanner) -> Iterator[Found]:
        if self.shape.kind == "values":
            while mark := scanner.peek():
                if mark == ",":
                    scanner.take(mark)
                else:
                    yield scanner.value()
            return
        yield from scanner.elements()
        while self.shape.kind == "array" and scanner.peek():
            if not scanner.take("["):
                raise scanner.broken("Something other than an array follows the array")
            yield from scanner.elements()


def _find_shape(text: StoredText, one_per_line: bool) -> Shape:
    scanner, document = Scanner(text, 0), text.document
    values = Shape("values", 0, document.chars)
    if scanner.take("["):
        return values if _is_list_per_line(text, scanner.offset - 1) else Shape("array", scanner.offset, document.chars)
    if one_per_line or not scanner.take("{"):
        return values
    if known := _wrappers.get(document.hash):
        return known
    best: list[_Array] = []
    for array in _arrays(scanner, ()):
        if not best or array.merit > best[0].merit:
            best = [array]
        elif array.merit == best[0].merit and array.holds != "nothing":
            best.append(array)
    if scanner.peek() or not best:
        return values
    if len(best) > 1:
        raise UsageError(
            f"{document.source} has {len(best):,} arrays that could be its rows, the first on line {best[0].line}: "
            f"{listed(['.'.join(array.path) for array in best])}. Save one as a file of its own, or use --by doc."
        )
    if len(_wrappers) >= _MOST_REMEMBERED:
        _wrappers.clear()
    _wrappers[document.hash] = shape = Shape("wrapped", best[0].start, best[0].end)
    return shape


def _is_list_per_line(text: StoredText, start: int) -> bool:
    """Whether each line is an array that makes one row.

    Arrays of objects, one after another, are joined files. Other arrays are each a row.
    """
    line, _, rest = text.read(start, start + _LOOK_CHARS).partition("\n")
    with suppress(ValueError, RecursionError):
        if rest.lstrip().startswith("[") and (first := json.loads(line)):
            return not any(isinstance(element, dict) for element in first)
    return False


def _arrays(scanner: Scanner, path: tuple[str, ...]) -> Iterator[_Array]:
    """Yields the arrays in the rest of an object that has been entered.

    Below its top level, only arrays of objects count.
    """
    while not scanner.take("}"):
        if scanner.peek() != '"':
            raise scanner.broken("Expecting a key in double quotes")
        _, _, line, key = scanner.value()
        if not scanner.take(":"):
            raise scanner.broken("Expecting ':'")
        if scanner.take("["):
            start = scanner.offset
            kinds = {type(found[3]) for found in scanner.elements()}
            if dict in kinds:
                yield _Array((*path, key), start, scanner.offset, line, "objects")
            elif not path:
                yield _Array((key,), start, scanner.offset, line, "scalars" if kinds else "nothing")
        elif len(path) + 1 < _DEEPEST_WRAPPER and scanner.take("{"):
            yield from _arrays(scanner, (*path, key))
        else:
            scanner.value()
        if not scanner.take(",") and scanner.peek() != "}":
            raise scanner.broken("Expecting ',' or '}'")
