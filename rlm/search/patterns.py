"""Compiles a user's pattern so that it means what it does in Python, runs fast, and cannot hang."""

import functools
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import regex

from rlm.errors import UsageError
from rlm.store.database import valid_text

try:
    import re2
except ImportError:  # It has no wheel for some systems.
    re2 = None

Spans = Sequence[tuple[int, int]]
Find = Callable[[int], Spans]
"""The spans of the first match from a position on, and of its groups. A span that is absent is (-1, -1)."""

_NO_MATCH = ((-1, -1),)
_WORD = r"[^\PL\x00-\x7f]|[^\PN\x00-\x7f]|\pM|[^\P{Pc}_]"
_BEYOND_ASCII = {"w": _WORD, "b": _WORD, "d": r"[^\P{Nd}\x00-\x7f]", "s": r"[^\PZ ]|\x{85}"}
_TURKISH_I = ("İ".encode(), "ı".encode())

_MOST_REPEATS = 200_000
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
# An escape, or a brace that opens no repeat.
_BRACE = re.compile(r"(\\[pPN]\{[^}]*\}|\\.)|\{(?!\d*,?\d*\})", re.DOTALL)
_REPEAT = re.compile(r"\{(\d{1,20})(?:,\d*)?\}")
_NESTED_REPEAT = re.compile(r"\)\{(\d{1,20})(?:,\d*)?\}")


class TooSlow(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "The regex takes too long on this text. Remove nested or open-ended repeats such as (a+)+, "
            "or search for a literal."
        )


class Pattern:
    def __init__(
        self,
        text: str,
        *,
        literal: bool = False,
        ignore_case: bool = True,
        multiline: bool = True,
        longest: int = 10_000,
    ) -> None:
        if not 0 < len(text) <= longest:
            raise UsageError(f"A pattern must have 1 to {longest:,} characters; this one has {len(text):,}.")
        text = valid_text(text)
        self.arguments = [text, literal, ignore_case, multiline]
        if not text.isascii() and (literal or not _SPECIAL.search(text)):
            text, literal = "".join(map(_either_form, regex.findall(r"\X", text))), False
        if not literal:
            _check_repeats(text)
        try:
            flags = regex.IGNORECASE * ignore_case | regex.MULTILINE * multiline
            # `regex` would read x{e} as a call for fuzzy matching.
            exact = regex.escape(text) if literal else _BRACE.sub(lambda found: found[1] or r"\{", text)
            self._exact = regex.compile(exact, flags)
        except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
            raise UsageError(f"Bad regex {text[:200]!r}: {error}. Correct it, or search for it as a literal.") from None
        self._re2 = functools.cache(lambda capture: _compile_re2(text, literal, ignore_case, multiline, capture))
        self.fast = self._re2(False) is not None
        self.fell_back = False
        """Whether some text has needed the slower engine."""
        # re2 gives these classes their ASCII meaning only, so it will do only where no other member of them occurs.
        classes = {_BEYOND_ASCII.get(escape[1].lower(), "") for escape in _ESCAPE.findall("" if literal else text)}
        posix = not literal and "[:" in text
        beyond = r"[^\x00-\x7f]" if posix else "|".join(sorted(filter(None, classes)))
        # Nor does it count a vertical tab as space, or take a Turkish i for another case of the ASCII one.
        self._vertical_tab = _BEYOND_ASCII["s"] in classes
        folds = ignore_case or (not literal and "(?" in text)
        self._turkish_i = folds and bool(re.search("[iI]" if literal else r"[iI[]|\\[x0-7]", text))
        self._beyond_ascii = re2.compile(beyond.encode()) if self.fast and beyond else None

    def group_number(self, group: int | str) -> int:
        number = self._exact.groupindex.get(group, -1) if isinstance(group, str) else group
        if not 0 <= number <= self._exact.groups:
            names = ", ".join([f"0 to {self._exact.groups}", *self._exact.groupindex])
            raise UsageError(f"The regex has no group {group!r}. Its groups are {names}.")
        return number

    def occurs_in(self, text: str) -> bool:
        """Whether the pattern matches in a short text, such as a path."""
        return self.over(text.encode("utf-8", "replace"))[1](0)[0][0] >= 0

    def over(self, data: bytes, group: int | None = None) -> tuple[bytes | str, Find]:
        """The form of the text that positions refer to, and a function that searches it."""
        if self.fast and not self._misread(data):
            # The wrapper's own match objects cost several times the search.
            match = self._re2(bool(group))._regexp.Match
            anywhere, end = re2._Anchor.UNANCHORED, len(data)
            return data, lambda at: match(anywhere, data, at, end)
        self.fell_back = True
        text = data.decode()
        wait = 1 + len(data) / 2**20

        def find(at: int) -> Spans:
            try:
                found = self._exact.search(text, at, concurrent=True, timeout=wait)
            except (TimeoutError, MemoryError):
                raise TooSlow from None
            return found.regs if found else _NO_MATCH

        return text, find

    def _misread(self, data: bytes) -> bool:
        """Whether re2 might find other matches in this text than `regex` does."""
        if self._vertical_tab and b"\v" in data:
            return True
        # One byte is found many times faster than two.
        if self._turkish_i and b"\xc4" in data and any(letter in data for letter in _TURKISH_I):
            return True
        return bool(self._beyond_ascii and not data.isascii() and self._beyond_ascii.search(data))


def _either_form(letter: str) -> str:
    """A regex for a letter, whether its accents are composed with it or follow it, as macOS writes them."""
    forms = dict.fromkeys([letter, unicodedata.normalize("NFC", letter), unicodedata.normalize("NFD", letter)])
    return f"(?:{'|'.join(map(re.escape, forms))})" if len(forms) > 1 else re.escape(letter)


def _check_repeats(text: str) -> None:
    """Refuses a pattern whose counted repeats are too many.

    `regex` writes counted repeats out in memory, before any timeout applies.
    """
    nested = math.prod(max(1, int(count)) for count in _NESTED_REPEAT.findall(text))
    plain = max(map(int, _REPEAT.findall(_NESTED_REPEAT.sub(")", text))), default=1)
    if nested * max(1, plain) > _MOST_REPEATS:
        raise UsageError(
            f"Bad regex: its counted repeats multiply to over {_MOST_REPEATS:,}. Use + or * in their place."
        )


def _compile_re2(text: str, literal: bool, ignore_case: bool, multiline: bool, capture: bool) -> Any:
    """Compiles the pattern with re2. None where re2 lacks the syntax or reads it differently."""
    bare = _ESCAPE.sub("", text)
    if re2 is None or "İ" in text or "ı" in text:
        return None
    one_line = not multiline or re.search(r"\(\?\w*-\w*m", bare)
    cased = re.search(r"\\[pP]\{\^?L[ult]\}", text) and (ignore_case or "(?" in bare)
    if not literal and ("{," in bare or ("$" in bare and one_line) or cased):
        return None
    options = re2.Options()
    options.log_errors, options.literal, options.case_sensitive = False, literal, not ignore_case
    # Finding groups is far slower than finding the whole.
    options.never_capture = not capture
    try:
        return re2.compile((f"(?m){text}" if multiline and not literal else text).encode(), options)
    except re2.error:
        return None
