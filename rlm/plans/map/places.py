"""A set of rows or log entries that is small enough to store with a run: a compressed bit for each."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

Place = tuple[str, int]
"""A source, and the number of a row or a line in it."""


@dataclass(frozen=True)
class Places:
    bits: Mapping[str, bytes | bytearray]

    @classmethod
    def of(cls, places: Iterable[Place]) -> Self:
        bits = defaultdict[str, bytearray](bytearray)
        for source, number in places:
            own = bits[source]
            own.extend(bytes(max(0, number // 8 + 1 - len(own))))
            own[number // 8] |= 1 << number % 8
        return cls(bits)

    @classmethod
    def unpacked(cls, packed: Mapping[str, str]) -> Self:
        return cls({source: zlib.decompress(base64.b64decode(text)) for source, text in packed.items()})

    def packed(self) -> dict[str, str]:
        return {source: base64.b64encode(zlib.compress(own)).decode() for source, own in self.bits.items()}

    def __contains__(self, place: Place) -> bool:
        source, number = place
        own = self.bits.get(source, b"")
        return number // 8 < len(own) and bool(own[number // 8] & 1 << number % 8)
