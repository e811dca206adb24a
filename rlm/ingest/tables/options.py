"""What the user says of a table's layout. It is kept with the document, so that every reader of it agrees."""

from typing import Any, NamedTuple

from rlm.errors import UsageError
from rlm.store.documents import Document

_SPELT = {"tab": "\t", "\\t": "\t", "space": " "}


class TableOptions(NamedTuple):
    delimiter: str | None = None
    no_header: bool = False
    first_edition: bool = False
    """For a run of the first edition, which took one row for a header and sent its pieces without it."""

    @classmethod
    def given(cls, delimiter: str | None, no_header: bool) -> "TableOptions":
        mark = None if delimiter is None else _SPELT.get(delimiter.lower(), delimiter)
        if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in '"\r\n\0'):
            raise UsageError(
                f"delimiter must be one character that is no letter, digit, quote or line break, not {delimiter!r}. "
                "Give ';', '|' or tab, for example."
            )
        return cls(mark, no_header)

    @classmethod
    def of(cls, document: Document) -> "TableOptions":
        return cls(**document.details.get("table", {})) if '"table"' in document.details_json else GUESSED

    def require_sources(self, given: bool) -> None:
        if self != GUESSED and not given:
            raise UsageError("--delimiter and --no-header apply to files as they are loaded. Name the files too.")

    @property
    def details(self) -> dict[str, Any]:
        """The stated options, as a part of a document's details."""
        # A load asks this for every file, and mostly nothing is stated.
        if not any(self):
            return {}
        return {"table": {name: value for name, value in self._asdict().items() if value}}


GUESSED = TableOptions()
