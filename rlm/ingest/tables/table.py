"""What every kind of table offers: its columns, and its rows as a stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlm.errors import UsageError

MOST_ROW_CHARS = 64 * 2**20


class RowTooLong(UsageError):
    """The document is a table, but one of its rows is over MOST_ROW_CHARS."""


class Row(NamedTuple):
    start: int
    end: int
    line: int
    """Where the row begins. In a workbook, the sheet's own row number."""
    values: dict[str, Any]


class Table(ABC):
    source: str
    columns: list[str]
    """A row may have keys beyond these."""

    @abstractmethod
    def rows(self, offset: int = 0) -> Iterator[Row]:
        """Yields all the rows, or those from the `start` of one on."""

    @property
    def doubts(self) -> list[str]:
        """What had to be guessed about its header. Each is a warning, once the table's name is put before it."""
        return []

    def every_column(self) -> list[str]:
        """All columns, with those that `columns` lacks because they first show late. This may read the whole table."""
        return self.columns
