"""Shows a change to settings as a diff of the entries that differ. Other entries, which may hold keys, are left out."""

import difflib
import json
import re
from itertools import zip_longest
from typing import Any

import tomlkit

from rlm.digest.masking import mask

_PRIVATE = re.compile(r"(?i)^env(ironment)?$|header|token|secret|password|key|auth")
_ASSIGNED = re.compile(r"^([\w-]+=).+", re.DOTALL)


def is_same(old: Any, new: Any) -> bool:
    """Whether two values are equal as JSON. Unlike ==, true of NaN."""
    return json.dumps(old, sort_keys=True, default=str) == json.dumps(new, sort_keys=True, default=str)


def rendered(values: dict[str, Any], suffix: str) -> str:
    if suffix == ".toml":
        return tomlkit.dumps(values).strip("\n")
    return json.dumps(values, indent=2, ensure_ascii=False)


def difference(old: dict[str, Any], new: dict[str, Any], suffix: str) -> str:
    gone, come = [mask(rendered(_veiled(side), suffix)).splitlines() if side else [] for side in _differing(old, new)]
    lines = difflib.unified_diff(gone, come, n=len(gone) + len(come), lineterm="")
    return "\n".join(list(lines)[3:])


def _differing(old: Any, new: Any) -> tuple[Any, ...]:
    if isinstance(old, dict) and isinstance(new, dict):
        gone = {key: value for key, value in old.items() if key not in new}
        come = {key: value for key, value in new.items() if key not in old}
        for key in old:
            if key in new and not is_same(old[key], new[key]):
                gone[key], come[key] = _differing(old[key], new[key])
        return tuple({key: value for key, value in side.items() if value != {}} for side in (gone, come))
    if isinstance(old, list) and isinstance(new, list) and any(isinstance(item, dict) for item in old + new):
        pairs = zip_longest([item for item in old if item not in new], [item for item in new if item not in old])
        olds, news = zip((None, None), *(_differing(*pair) for pair in pairs), strict=True)
        return list(filter(None, olds)), list(filter(None, news))
    return old, new


def _veiled(value: Any, private: bool = False) -> Any:
    """The value with what may be secret hidden.

    rlm's own entry may have been given variables, also as the arguments of `env`.
    """
    if isinstance(value, dict):
        return {key: _veiled(item, private or bool(_PRIVATE.search(key))) for key, item in value.items()}
    if isinstance(value, list):
        words = (_ASSIGNED.sub(r"\1...", item) if isinstance(item, str) else item for item in value)
        return [_veiled(item, private) for item in words]
    return "..." if private else value
