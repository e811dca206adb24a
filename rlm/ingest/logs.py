"""Knows logs by their names, and puts rotated files in order."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


def _either(words: Iterable[str]) -> str:
    return "(?:" + "|".join(map(re.escape, words)) + ")"


_PACKED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")
_ENDINGS = (".log", ".out", ".err", ".jsonl", ".ndjson")
_ROTATED_ENDINGS = (*_PACKED, *_ENDINGS, ".old")
_LOG_WORDS = ("log", "log.txt", "log.json")
_SYSTEM_LOGS = ("syslog", "messages", "secure", "maillog", "cron", "debug", "dmesg", "stdout", "stderr", "mail.info")
_LIVE = re.compile(rf"(?:.*[._])?{_either(_LOG_WORDS)}|.+{_either(_ENDINGS)}|{_either(_SYSTEM_LOGS)}", re.IGNORECASE)
_DAY = r"(?:19|20)\d\d(?:[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d|-(?:0[1-9]|1[0-2]))"
_ROTATION = rf"(?:[-_.](?P<date>(?:{_DAY}|1\d{{9}})(?:[-_.T:]?\d{{1,13}}(?!\d)){{0,5}})|\.(?P<number>\d{{1,4}}|old))"
_SUFFIXED = re.compile(rf"(?P<stem>.+?){_ROTATION}(?P<ending>(?i:{_either(_ENDINGS)}))?")
_NOT_LOGS = re.compile(
    r"\.(?:md|rst|tex|html?|pdf|docx|pptx|epub|eml|ipynb|py|[cm]?[jt]sx?|java|kt|go|rs|rb|php|c|h|[ch]pp|cc|cs|sh|sql)\Z"
)
_DATED, _NUMBERED, _PACKED_LIVE, _CURRENT = range(4)


class _Rotated(NamedTuple):
    live: str
    age: tuple[int, ...]
    needs_live: bool = False


def oldest_first(items: Sequence[T], name: Callable[[T], str]) -> list[T]:
    """Puts each family of rotated logs oldest first, where its first member was. All else keeps its order."""
    names = list(map(name, items))
    rotated = {at: found for at, path in enumerate(names) if (found := _rotated(path))}
    if not rotated:
        return list(items)
    present = {found.live for found in rotated.values()}.intersection(names)
    rotated |= {at: _Rotated(path, (_CURRENT,)) for at, path in enumerate(names) if path in present}
    families: dict[str, list[int]] = {}
    for at, found in sorted(rotated.items()):
        if found.live in present or not found.needs_live:
            families.setdefault(found.live, []).append(at)
    replacing: dict[int, list[int]] = {at: [] for members in families.values() for at in members}
    replacing |= {members[0]: sorted(members, key=lambda at: rotated[at].age) for members in families.values()}
    return [items[at] for place in range(len(names)) for at in replacing.get(place, (place,))]


def named_like_log(path: str) -> bool:
    base = _base(path)
    return bool(_rotated(base) or _LIVE.fullmatch(base))


def rotated_from(path: str) -> str | None:
    """The name that a rotated log had while it was live, without its folder."""
    rotated = _rotated(_base(path))
    return rotated.live if rotated else None


def live_name(path: str) -> str:
    return rotated_from(path) or _base(path)


def _base(path: str) -> str:
    return path[max(path.rfind("/"), path.rfind("\\")) + 1 :]


def _rotated(path: str) -> _Rotated | None:
    # Most names fail this quick test, which matters in a folder of a million files.
    if not (path[-1:].isdigit() or path.lower().endswith(_ROTATED_ENDINGS)):
        return None
    base = _base(path)
    folder = path[: len(path) - len(base)]
    plain = base.rpartition(".")[0] if base.endswith(_PACKED) else base
    match = _SUFFIXED.fullmatch(plain)
    live = match["stem"] + (match["ending"] or "") if match else plain
    if not _LIVE.fullmatch(live):
        return None
    if not match:
        return _Rotated(folder + live, (_PACKED_LIVE,)) if plain != base else None
    if match["date"]:
        digits = re.findall(r"\d+", match["date"])
        day = "".join(digits[:3]) if len(digits[0]) == 4 else digits[0]
        rest = digits[3:] if len(digits[0]) == 4 else digits[1:]
        return _Rotated(folder + live, (_DATED, int(day.ljust(14, "0")), *map(int, rest)))
    number = 0 if match["number"] == "old" else int(match["number"])
    # With no worker.log beside them, worker.1.log and worker.2.log are more likely two workers.
    return _Rotated(folder + live, (_NUMBERED, -number), needs_live=bool(match["ending"]))


def may_be_log(path: str) -> bool:
    """Whether a file of this name may be a log. False for code and prose, whatever lines of a log they quote."""
    return not _NOT_LOGS.search(path[-8:].lower())
