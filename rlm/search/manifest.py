"""The record of what a session's index holds."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rlm.store import files
from rlm.store.documents import Document

DISCARDED = "discarded"
"""A file of this name marks a generation that could not be removed."""

_FORMAT = 3


@dataclass(slots=True)
class Manifest:
    """Records what an index holds.

    It is saved after passages are added and before they are dropped, so it never claims too much.
    """

    generation: str = ""
    """The subfolder with the files, as a rebuild must not touch what a reader has mapped."""
    shards: list[str] = field(default_factory=list)
    filled: int = 0
    """The characters in the last shard."""
    whole: set[int] = field(default_factory=set)
    begun: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For a document that is partly indexed, the offset and the line at which to go on."""
    dirty: bool = False
    """Whether the index may hold more than this says: a commit can land unacknowledged."""
    newest: int = 0
    """No later document has ever been in the index."""
    labels: dict[int, int] = field(default_factory=dict)
    """What a document's passages have in the column `doc`, where that is not its own number."""

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Loads the folder's manifest, or an empty one if there is none that can be used."""
        try:
            saved = json.loads((folder / "state.json").read_bytes())
            generation = folder / saved["generation"]
            if saved["format"] == _FORMAT and generation.is_dir() and not (generation / DISCARDED).exists():
                return cls(
                    saved["generation"],
                    [str(shard) for shard in saved["shards"]],
                    int(saved["filled"]),
                    set(saved["whole"]),
                    {int(seq): (int(offset), int(line)) for seq, offset, line in saved["begun"]},
                    bool(saved["dirty"]),
                    int(saved["newest"]),
                    {int(seq): int(label) for seq, label in saved.get("labels", ())},
                )
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return cls()

    def save(self, folder: Path) -> None:
        saved = {
            "format": _FORMAT,
            "generation": self.generation,
            "shards": self.shards,
            "filled": self.filled,
            "whole": sorted(self.whole),
            "begun": [[seq, *place] for seq, place in self.begun.items()],
            "dirty": self.dirty,
            "newest": self.newest,
            "labels": list(self.labels.items()),
        }
        (folder / "state.new").write_text(json.dumps(saved), "ascii")
        files.replace(folder / "state.new", folder / "state.json")

    @property
    def held(self) -> set[int]:
        """The documents that are indexed, wholly or in part."""
        return self.whole.union(self.begun)

    def label(self, seq: int) -> int:
        return self.labels.get(seq, seq)

    def hand_on(self, earlier: int, heir: int, resume: tuple[int, int]) -> None:
        """Gives one document's passages to another, up to the offset and line at which that one is to go on."""
        self.labels[heir] = self.labels.pop(earlier, earlier)
        self.whole.discard(earlier)
        self.begun.pop(earlier, None)
        self.begun[heir] = resume
        self.newest = max(self.newest, heir)
        self.dirty = True

    def admit(self, seqs: Iterable[int]) -> None:
        """Gives a new label to each of these documents whose own is taken.

        A version whose passages were handed on, and that is wanted again, needs another label.
        """
        taken = set(self.labels.values())
        for seq in taken.intersection(seqs) - self.labels.keys():
            self.labels[seq] = min(0, *self.labels.values()) - 1

    def chars(self, documents: Iterable[Document]) -> int:
        """How much of these documents is indexed."""
        return sum(doc.chars if doc.seq in self.whole else self.begun.get(doc.seq, (0, 1))[0] for doc in documents)
