"""Changes values in a TOML settings file, and keeps its comments and layout."""

import re
import tomllib
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable, Table

from rlm.install.differences import is_same

_GONE = "rlm removes this header"
_GONE_HEADER = re.compile(rf"(?m)^(?:\r?\n)?.*# {_GONE}\r?\n?")


class TomlSettings:
    """An editable TOML settings file. Raises ValueError unless the text is TOML."""

    def __init__(self, text: str) -> None:
        self._text = text.removeprefix("\ufeff")
        self._bom = text.removesuffix(self._text)
        try:
            self.values()
        except RecursionError:
            raise ValueError("It is nested too deeply") from None

    def values(self) -> dict[str, Any]:
        """A copy of the values, to change and give to `rewritten`."""
        return tomllib.loads(self._text)

    def rewritten(self, values: dict[str, Any]) -> str:
        # To tomlkit, the comments above a header belong to the table before it, and move or go with that one.
        # So tables are added at the end and lose only their own lines, unless the layout rules that out.
        for by_header in (True, False):
            with suppress(ValueError, TOMLKitError):
                text = self._written(values, by_header)
                if is_same(tomllib.loads(text), values):
                    return self._bom + text
        raise ValueError("Its layout is one that rlm cannot edit safely")

    def _written(self, values: dict[str, Any], by_header: bool) -> str:
        # tomlkit also draws the scattered tables of one list together, so it is spared what can be done without it.
        text = self._text
        for key, items in self.values().items():
            for item in items if by_header and isinstance(items, list) and _is_tables(items) else ():
                if item not in values.get(key, ()):
                    text = text.replace(self._with_own_newlines("\n" + _block({key: [item]})), "", 1)
        document = tomlkit.parse(text)
        unchanged = document.as_string()
        added = _update(document, tomllib.loads(text), values, by_header)
        if document.as_string() != unchanged:
            text = _GONE_HEADER.sub("", document.as_string())
        if added:
            if text:
                text += "\n" if text.endswith("\n") else "\n\n"
            text += _block(added)
        return self._with_own_newlines(text)

    def _with_own_newlines(self, text: str) -> str:
        only_crlf = 0 < self._text.count("\r\n") == self._text.count("\n")
        return re.sub(r"\r?\n", "\r\n", text) if only_crlf else text


def _block(tables: dict[str, Any]) -> str:
    return tomlkit.dumps(tables).strip("\n") + "\n"


def _update(table: Any, old: dict[str, Any], new: dict[str, Any], by_header: bool) -> dict[str, Any]:
    """Changes a table from the old values to the new, and returns the tables that are still to be added."""
    by_header = by_header and not isinstance(table, InlineTable)
    added: dict[str, Any] = {}
    for key in old.keys() - new.keys():
        if not (by_header and _hollow(table[key])):
            del table[key]
    for key, value in new.items():
        if key not in old and by_header and _is_tables(value):
            added[key] = value
        elif key in old and is_same(old[key], value):
            continue
        elif isinstance(old.get(key), dict) and isinstance(value, dict):
            added[key] = _update(table[key], old[key], value, by_header)
        elif by_header and isinstance(table.get(key), AoT):
            for item, held in zip(table[key], old[key], strict=True):
                if held not in value:
                    _hollow(item)
            added[key] = [item for item in value if item not in old[key]]
        elif isinstance(table.get(key), Array) and _is_tables(old[key] + value):
            for index in reversed(range(len(old[key]))):
                if old[key][index] not in value:
                    del table[key][index]
            for item in value:
                if item not in old[key]:
                    table[key].append(_inline(item))
        elif isinstance(value, dict) and isinstance(table, InlineTable):
            table[key] = _inline(value)
        else:
            table[key] = value
    return {key: value for key, value in added.items() if value}


def _inline(values: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _is_tables(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def _hollow(item: Any) -> bool:
    """Leaves only the comments of a table that has a header. False for anything else."""
    if isinstance(item, AoT):
        return all(map(_hollow, item))
    if not isinstance(item, dict) or isinstance(item, InlineTable):
        return False
    for key in list(item):
        if not _hollow(item[key]):
            del item[key]
    if isinstance(item, Table):
        item.comment(_GONE)
    return True
