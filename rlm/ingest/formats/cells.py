"""Writes a cell's value as a person reads it, by its number format where that changes the meaning."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta

Style = Callable[[float], str]

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|e[+-]|.', re.IGNORECASE | re.DOTALL)
_DIGITS = frozenset({"0", "#", "?", "general"})
_SIGNS = re.compile("[()+−△▲▼-]")
_CURRENCY = re.compile("[$¢-¥₠-₿]")


def shown(value: object) -> str:
    """A cell's value as text. Like Excel, it stops at 15 digits, so 0.1 + 0.2 is 0.3."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else f"{value.date()} {shown(value.time())}"
    if isinstance(value, time):
        return value.isoformat("milliseconds" if value.microsecond else "seconds")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def style_of(code: str, from_1904: bool = False) -> Style:
    """Follows a format's dates, percents, leading zeros, currency and unit. It never rounds or groups digits."""
    tokens, rest = _first_section(_TOKEN.findall(code))
    bare = "".join(token for token in tokens if len(token) == 1).lower()

    def span(days: float) -> timedelta:
        return timedelta(milliseconds=round(days * 86_400_000))

    def moment(days: float) -> str:
        if 0 <= days < 1 and not re.search("[yd]", bare):
            return shown((datetime.min + span(days)).time())
        # Excel counts a 29 February 1900, which never was.
        epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
        return shown(epoch + span(days))

    if any(re.fullmatch(r"\[[hms]+\]", token, re.IGNORECASE) for token in tokens):
        return lambda days: shown(span(days))
    if re.search("[ymdhs]", bare):
        return moment
    if "%" in bare:
        return lambda share: f"{share * 100:.15g}%"
    before, after = _affixes(tokens, code)
    # Ledgers mark the two signs with different words, such as Dr and Cr.
    below = [_SIGNS.sub("", text) for text in _affixes(_first_section(rest)[0], code)]
    if "".join(below).split() in ([], _SIGNS.sub("", before + after).split()):
        below = [before, after]
    width = len(bare) if re.fullmatch("0{2,30}", bare) else 0
    if not (before or after or width or any(below)):
        return shown

    def affixed(number: float) -> str:
        digits = shown(abs(number)).zfill(width)
        return f"-{below[0]}{digits}{below[1]}" if number < 0 else f"{before}{digits}{after}"

    return affixed


def _first_section(tokens: list[str]) -> tuple[list[str], list[str]]:
    """Splits a number format into its first section and the rest.

    A format's first section is for positive numbers, and its second for negative ones.
    """
    end = tokens.index(";") if ";" in tokens else len(tokens)
    return tokens[:end], tokens[end + 1 :]


def _affixes(tokens: list[str], code: str) -> tuple[str, str]:
    """The text before and after the digits."""
    places = [at for at, token in enumerate(tokens) if token.lower() in _DIGITS]
    if not places:
        return "", ""
    before, after = ("".join(map(_literal, part)) for part in (tokens[: places[0]], tokens[places[-1] + 1 :]))
    # The K of a number shown in thousands, or a unit that holds for some values only, would be wrong on the whole one.
    if tokens[places[-1] + 1 :][:1] == [","] or re.search(r"\[[<>=]", code):
        before, after = ("".join(_CURRENCY.findall(text)) for text in (before, after))
    before, after = (text if re.search(r"[^\s()+-]", text) else "" for text in (before.lstrip(), after.rstrip()))
    return before.rstrip() if _CURRENCY.search(before) else before, after


def _literal(token: str) -> str:
    if token.startswith("["):
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if len(token) > 1:
        return token[1:-1] if token[0] == '"' else token[1] if token[0] == "\\" else ""
    return "" if token in ",.@" else token
