"""Lays a map's records out in the columns of a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote

from rlm.ingest.tables.columns import folded
from rlm.ingest.tables.formulas import inert_cell
from rlm.runs.records import RESULT, Record, to_json

_EXCEL_CELL = 32_767
_PART = 32_000
# Rows whose keys are themselves data would otherwise add columns without end.
_MOST_LATE_COLUMNS = 200
_MOST_REMEMBERED = 1000
# Whose a column is. Of two that want one name, the earlier kind keeps it.
_TABLE, _SCHEMA, _OWN = range(3)
_PLACE = ("source", "line", "page")


@dataclass(frozen=True)
class Shape:
    """What is known of the records before the first."""

    columns: list[str] | None = None
    """The input table's, or None if the items are not rows."""
    schema: Mapping[str, Any] | None = None
    name: str = RESULT
    extra: Sequence[str] = ()


class Grid:
    """Lays records out in columns. What fits none of the columns gets a new one at the right.

    For "csv", every cell is text that Excel takes for no formula. For "xlsx" and "values", cells keep their types.
    For both of Excel's, a text that is too long for a cell goes on in further columns.
    """

    def __init__(self, shape: Shape, form: Literal["csv", "xlsx", "values"]) -> None:
        columns, self._name, self._form = shape.columns, shape.name, form
        fields = list(dict.fromkeys(_fields(shape.schema, shape.schema, set())))
        self._spread = {_TABLE: columns is not None, _SCHEMA: bool(fields)}
        self._safe = inert_cell if form == "csv" else str
        # The results of an earlier map already say where each row came from.
        self._placed = shape.name == RESULT or tuple(columns or ())[:3] != _PLACE
        items = [(_OWN, "item")] if columns is None else [(_TABLE, name) for name in dict.fromkeys(columns)]
        results = [(_SCHEMA, name) for name in fields] or [(_OWN, RESULT)]
        before = [(_OWN, name) for name in _PLACE] if self._placed else []
        after = [(_OWN, name) for name in ("quote", "error", *shape.extra)]
        self._columns = [*before, *items, *results, *after]
        self._places = {column: at for at, column in enumerate(self._columns)}
        self._planned = len(self._columns)
        self._remembered: dict[tuple[Any, ...], list[int | None]] = {}

    @property
    def width(self) -> int:
        return len(self._columns)

    @property
    def grown(self) -> bool:
        return self.width > self._planned

    def header(self) -> list[str]:
        names, taken = [""] * self.width, set[str]()
        for at, (kind, name) in sorted(enumerate(self._columns), key=lambda entry: entry[1][0]):
            if self._name != RESULT and (kind, name) == (_OWN, RESULT):
                name = self._name
            elif self._name != RESULT and (
                kind == _SCHEMA or (kind == _OWN and name not in _PLACE and folded(name) in taken)
            ):
                name = f"{self._name}_{name}"
            while kind != _TABLE and folded(name) in taken:
                name = f"rlm_{name}"
            taken.add(folded(name))
            names[at] = self._safe(name[: _PART // 2])
        return names

    def cells(self, record: Record) -> list[Any]:
        row: list[Any] = [None] * len(self._columns)
        if self._placed:
            row[1:3] = record.line, record.page
            self._put(row, 0, record.source)
        for kind, name, value in ((_TABLE, "item", record.item), (_SCHEMA, RESULT, record.result)):
            if self._spread[kind] and isinstance(value, dict):
                self._put_each(row, kind, name, value)
            elif value is not None:
                self._put(row, self._place(_OWN, name), value)
        for name, value in (("quote", record.quote), ("error", record.error), *record.extra.items()):
            if value is not None:
                self._put(row, self._place(_OWN, name), value)
        return row

    def _put_each(self, row: list[Any], kind: int, name: str, values: dict[Any, Any]) -> None:
        keys = (kind, *values)
        if (places := self._remembered.get(keys)) is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            places = self._remembered[keys] = self._match(kind, list(map(str, values)))
        rest = {}
        for at, (key, value) in zip(places, values.items(), strict=True):
            if at is None:
                rest[key] = value
            elif value is not None:
                self._put(row, at, value)
        if rest:
            self._put(row, self._place(_OWN, f"{name} (other keys)"), rest)

    def _match(self, kind: int, keys: list[str]) -> list[int | None]:
        """The column of each key. Two keys of one row never share a column, even if they differ only in case."""
        exact = set(keys)
        free = {folded(name): at for (of, name), at in self._places.items() if of == kind and name not in exact}
        places = []
        for key in keys:
            at = self._places[kind, key] if (kind, key) in self._places else free.pop(folded(key), None)
            if at is None and self.width - self._planned < _MOST_LATE_COLUMNS:
                at = self._place(kind, key)
            places.append(at)
        return places

    def _place(self, kind: int, name: str) -> int:
        if (kind, name) not in self._places:
            self._places[kind, name] = len(self._columns)
            self._columns.append((kind, name))
        return self._places[kind, name]

    def _put(self, row: list[Any], at: int, value: Any) -> None:
        if at >= len(row):
            row += [None] * (at + 1 - len(row))
        if self._form == "values" or (self._form == "xlsx" and isinstance(value, int | float)):
            row[at] = value
            return
        text = value if isinstance(value, str) else to_json(value)
        row[at] = cell = text if text[:1].isalnum() else self._safe(text)
        # Excel counts an emoji as two characters, and spills a cell that is too long into rows of its own.
        if len(cell) * 2 > _EXCEL_CELL and (units := len(cell.encode("utf-16-le", "replace")) // 2) > _EXCEL_CELL:
            step = _PART if units == len(cell) else _PART // 2
            row[at] = self._safe(text[:step])
            for number, start in enumerate(range(step, len(text), step), 2):
                place = self._place(_OWN, f"{self._columns[at][1]} (part {number})")
                while place < len(row) and row[place] is not None:
                    # A table's column and a schema's field of the same name are both long.
                    place = self._place(_OWN, f"rlm_{self._columns[place][1]}")
                self._put(row, place, text[start : start + step])


def _fields(node: Any, root: Any, followed: set[str]) -> Iterator[str]:
    """The properties of an object schema, through references and alternatives."""
    if not isinstance(node, Mapping):
        return
    reference = node.get("$ref")
    if isinstance(reference, str) and reference.startswith("#/") and reference not in followed:
        followed.add(reference)
        target = root
        for step in unquote(reference).split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, Mapping) else None
        yield from _fields(target, root, followed)
    for keyword in ("allOf", "anyOf", "oneOf"):
        for branch in node.get(keyword, ()):
            yield from _fields(branch, root, followed)
    yield from node.get("properties", ())
