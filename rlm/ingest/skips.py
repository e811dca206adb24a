"""Why a source was left out."""

from typing import Literal

Kind = Literal["ignored", "excluded", "secret", "binary", "special", "too large", "unreadable", "partly read"]

GAPS: frozenset[Kind] = frozenset({"too large", "unreadable", "partly read"})
"""The kinds that leave out text which the user asked for, and so make a result partial."""

PICTURE = "a picture; "
"""Begins the reason for a picture that was left out. Unless it was named or is a TIFF, its kind is "binary"."""
ICON = f"{PICTURE}it is as small as an icon"
TEXTLESS = f"{PICTURE}OCR found no text in it"


class Skip(Exception):
    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(kind, reason)
        self.kind = kind
        self.reason = reason

    @classmethod
    def unreadable(cls, error: OSError) -> "Skip":
        return cls("unreadable", f"cannot be read: {error.strerror or error}")

    def as_gap(self) -> "Skip":
        """This skip, as one that counts as a gap.

        Leaving out a source that the user named is a gap, whatever the cause.
        """
        return self if self.kind in GAPS else Skip("unreadable", self.reason)
