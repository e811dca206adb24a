"""Says in a few words what values a column of a table, or a field of JSON, takes."""

from collections import Counter
from collections.abc import Sequence

from rlm.digest.masking import mask_field
from rlm.digest.page import clip, cut

_FEW = 8


def describe(name: str, values: Sequence[object], width: int) -> str:
    """Summarizes a column's values in a few words. The values are strings, numbers or booleans, all of one type."""

    def shown(value: object, room: int) -> str:
        if isinstance(value, str):
            return f'"{clip(mask_field(name, value[:20_000]), room)}"'
        return clip(mask_field(name, str(value).lower()), room)

    counts = Counter(values).most_common()
    if len(values) == 1:
        return shown(values[0], width)
    if len(counts) <= _FEW and len(counts) * 2 <= len(values):
        room = max(16, width // len(counts) - 10)
        return cut(", ".join(f"{shown(value, room)} x{count:,}" for value, count in counts), width, ending=0.5)
    numbers = [value for value, _ in counts if isinstance(value, int | float)]
    if numbers:
        return f"{shown(min(numbers), 24)} to {shown(max(numbers), 24)}"
    return f"{len(counts):,} distinct, e.g. {shown(counts[0][0], max(20, width // 3))}"
