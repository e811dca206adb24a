"""Reads any range of a stored document, by characters or by lines, through its nearest checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager

from rlm.errors import StoreError
from rlm.store import files, leases, text_files
from rlm.store.blobs import CHECKPOINT_BYTES, Checkpoint, scratch_file
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.extents import Extent

_ORIGIN = Checkpoint(0, 0, 1)
_STREAM_CHARS = _COPY_BYTES = 2**20
_BODY = (
    "SELECT CASE WHEN base IS NULL THEN body ELSE (SELECT substr(body, 1, ?) FROM bodies WHERE blob = own.base) END "
    "FROM bodies own WHERE blob = ?"
)


class StoredText:
    def __init__(self, store: Store, document: Document) -> None:
        self._store = store
        self.document = document
        self._small = document.size <= CHECKPOINT_BYTES
        self._body: bytes | None = None
        self._found: tuple[int, Extent] | None = None

    def read(self, start: int = 0, end: int | None = None) -> str:
        """Reads a range of characters, like a slice with bounds that are not negative."""
        end = self.document.chars if end is None else min(end, self.document.chars)
        if start >= end:
            return ""
        if self.document.size == self.document.chars:
            return self.read_bytes(start, end).decode()
        point = self._before(start)
        return self.read_bytes(point.byte, self._byte_after(end)).decode()[start - point.char : end - point.char]

    def stream(self, start: int = 0, end: int | None = None) -> Iterator[str]:
        end = self.document.chars if end is None else min(end, self.document.chars)
        for at in range(start, end, _STREAM_CHARS):
            yield self.read(at, min(at + _STREAM_CHARS, end))

    def line_at(self, offset: int) -> int:
        """The line that holds this character."""
        point = self._before(offset)
        return point.line + self.read(point.char, offset).count("\n")

    def line_start(self, line: int) -> int:
        """The offset at which a line begins; past the last line, the end of the text."""
        if line <= 1:
            return 0
        if line > self.document.lines:
            return self.document.chars
        point = _ORIGIN if self._small else self._checkpoint("line < ? ORDER BY line DESC, char DESC", line)
        text = self.read_bytes(point.byte, self._byte_after(point.char + 1)).decode()
        return point.char + len(text) - len(text.split("\n", line - point.line)[-1])

    def locate(self, offset: int) -> tuple[int | None, str | None]:
        """The page or slide that holds this character, and its place in words, where the source has such."""
        if '"format"' not in self.document.details_json:
            return None, None
        sql = "SELECT char, page, label, row FROM marks WHERE document = ? AND char <= ? ORDER BY char DESC LIMIT 1"
        char, page, label, row = self._store.row(sql, (self.document.seq, offset)) or (0, None, "", None)
        if row is not None:
            label += f", row {row + self.line_at(offset) - self.line_at(char)}"
        return page, label or None

    def page_starts(self) -> list[int]:
        """The offset of each page or slide. Empty if the source has none."""
        sql = "SELECT min(char) FROM marks WHERE document = ? AND page IS NOT NULL GROUP BY page ORDER BY 1"
        return [char for (char,) in self._store.rows(sql, (self.document.seq,))]

    def checkpoints(self, every: int) -> list[Checkpoint]:
        if self._small:
            return [_ORIGIN]
        sql = "SELECT char, byte, line FROM checkpoints WHERE file = ? AND byte <= ? ORDER BY char"
        return list(map(Checkpoint._make, self._store.rows(sql, (self._file_id, self.extent.size))[::every]))

    def read_bytes(self, start: int, end: int) -> bytes:
        if self._small:
            if self._body is None:
                row = self._store.row(_BODY, (self.document.size, self.document.blob))
                if row is None:
                    raise self._lost()
                self._body = row[0]
            return self._body[start:end]
        try:
            return self.extent.read(start, end)
        except OSError as error:
            raise self._lost() from error

    @contextmanager
    def as_file(self) -> Iterator[str]:
        """The path of a file that holds exactly this text: the store's own where that does, or else a copy."""
        if not self._small:
            with self._store.explaining():
                lease = self._store.leases.take(text_files.shown(self._file_id))
            try:
                # Raises the store's own explanation if the file is lost.
                self.read_bytes(0, 1)
                with self._store.transaction():
                    exact = text_files.holds_exactly(self.extent)
                if exact:
                    yield self.extent.path
                    return
            finally:
                leases.release(lease)
        path = scratch_file(self._store)
        try:
            with self._store.explaining(), open(path, "wb") as copy:
                for at in range(0, self.document.size, _COPY_BYTES):
                    copy.write(self.read_bytes(at, at + _COPY_BYTES))
            yield path
        finally:
            files.remove_tree(path)

    @property
    def extent(self) -> Extent:
        """Where the text lies in its file. Only a text of over CHECKPOINT_BYTES has one."""
        return self._find()[1]

    @property
    def _file_id(self) -> int:
        return self._find()[0]

    def _find(self) -> tuple[int, Extent]:
        self._found = self._found or text_files.extent(self._store, self.document.blob)
        if self._found is None:
            raise self._lost()
        return self._found

    def _before(self, offset: int) -> Checkpoint:
        return _ORIGIN if self._small else self._checkpoint("char <= ? ORDER BY char DESC", offset)

    def _byte_after(self, offset: int) -> int:
        sql = "SELECT byte FROM checkpoints WHERE file = ? AND char >= ? ORDER BY char LIMIT 1"
        row = None if self._small else self._store.row(sql, (self._file_id, offset))
        # Later ones belong to longer versions.
        return int(row[0]) if row and row[0] <= self.extent.size else self.document.size

    def _checkpoint(self, condition: str, bound: int) -> Checkpoint:
        sql = f"SELECT char, byte, line FROM checkpoints WHERE file = ? AND byte <= ? AND {condition} LIMIT 1"
        row = self._store.row(sql, (self._file_id, self.extent.size, bound))
        if row is None:
            raise self._lost()
        return Checkpoint._make(row)

    def _lost(self) -> StoreError:
        return StoreError(
            f"The stored text of {self.document.source} was deleted or damaged. "
            f"Run rlm delete {self.document.id}, then load it again."
        )
