"""Turns data frames and other Python values into JSON Lines, which keeps each value's type."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from pydantic_core import to_jsonable_python

from rlm.errors import UsageError
from rlm.ingest.tables.columns import distinct_names
from rlm.store.database import valid_text

INDEX = "rlm_index"
"""The key of a row's index, among the cells of a frame that is mapped."""

_VALUES_PER_BLOCK = 1000


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...


def is_frame(given: object) -> bool:
    """Whether it is a pandas or a polars frame. Neither library is imported to find out."""
    return is_pandas(given) or (hasattr(given, "iter_rows") and hasattr(given, "to_dicts"))


def is_pandas(given: object) -> bool:
    return hasattr(given, "itertuples")


def is_series(given: object) -> bool:
    """Whether it is one column of a pandas frame."""
    return hasattr(given, "to_frame") and hasattr(given, "iloc") and not is_pandas(given)


def series_values(series: Any) -> Iterator[Any]:
    """Its values, with None for each that is missing."""
    yield from series.astype(object).where(series.notna(), None)


def has_own_index(frame: Any) -> bool:
    """Whether it is a pandas frame whose index is anything but 0, 1, 2 and so on."""
    return is_pandas(frame) and not frame.index.equals(frame.reset_index(drop=True).index)


def indexed_rows(frame: Any) -> Iterator[dict[str, Any]]:
    """A frame's rows, each with its index under `INDEX` if the frame has one of its own."""
    rows = frame_rows(frame, with_index=False)
    return ({**row, INDEX: at} for row, at in zip(rows, frame.index, strict=True)) if has_own_index(frame) else rows


def frame_rows(frame: Any, *, with_index: bool) -> Iterator[dict[str, Any]]:
    """A frame's rows. `with_index` keeps a pandas index that says more than a row's number, as after a groupby."""
    if not is_pandas(frame):
        return (row for row in frame.iter_rows(named=True))
    if with_index and (any(frame.index.names) or frame.index.dtype.kind not in "iu"):
        frame = frame.reset_index(allow_duplicates=True)
    filled = frame.astype(object).where(frame.notna(), None)
    names = distinct_names([_column_name(name) for name in frame.columns])
    return (dict(zip(names, row, strict=True)) for row in filled.itertuples(index=False, name=None))


def _column_name(name: object) -> str:
    """A column's name as text. A column under a header of several rows is named by a tuple."""
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def json_lines(values: Iterable[Any]) -> Iterator[str]:
    """The values, one to a line, in blocks of many lines."""
    rest = iter(values)
    while block := list(itertools.islice(rest, _VALUES_PER_BLOCK)):
        try:
            plain = to_jsonable_python(block, inf_nan_mode="null", fallback=_plain)
        except ValueError as error:
            raise UsageError(f"An item is no JSON value: {error}. Give strings, dicts, lists or numbers.") from None
        yield valid_text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in plain))


def _plain(value: Any) -> Any:
    """Converts a value that JSON cannot hold.

    numpy's numbers and arrays stay numbers and lists. As text, a long array would lose its middle.
    """
    return value.tolist() if hasattr(value, "tolist") else str(value)
