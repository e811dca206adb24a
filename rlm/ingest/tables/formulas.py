"""Keeps a spreadsheet from taking the text in a CSV file for a formula."""

import codecs
import re

_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\u200b-\u200f\u2060\ufeff]*[-=+@＝＋－＠﹦﹢﹣﹫]")
_NUMBER = re.compile(r" *[-+](?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?%?", re.ASCII)


def inert_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def inert_table(data: bytes) -> bytes:
    """A whole file, in which nothing changes but the cells that would be formulas."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding, errors = ("utf-16", "replace") if wide else ("utf-8", "surrogateescape")
    text = data.decode(encoding, errors)
    delimiter = delimiter_of(text)

    def made_inert(cell: re.Match[str]) -> str:
        if cell["quoted"] is None:
            return inert_cell(cell[0])
        # A spreadsheet joins what follows the closing mark to what came before it.
        content = cell["quoted"] + cell["rest"].removeprefix('"')
        return cell[0] if inert_cell(content) == content else f"\"'{cell[0][1:]}"

    rest = rf"[^{delimiter}\r\n]"
    body = text.removeprefix("\ufeff")
    safe = re.sub(rf'"(?P<quoted>(?:[^"]++|"")*+)(?P<rest>{rest}*)|{rest}+', made_inert, body)
    return data if safe == body else (text.removesuffix(body) + safe).encode(encoding, errors)


def delimiter_of(text: str) -> str:
    """The commonest one in a table's first lines, outside quoted cells."""
    return max(",;\t", key=re.sub('"[^"]*"', "", text[:2000]).count)
