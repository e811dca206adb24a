"""Writes results to stdout and messages to stderr, so that users' text cannot drive the terminal."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

PARTIAL = 3
EXIT_STATUS = {"complete": 0, "partial": PARTIAL, "failed": 1}


def inert(text: str) -> str:
    """Spells out escape sequences and other control characters."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def write(text: str) -> None:
    """Writes to stdout. A pipe gets the text exactly."""
    sys.stdout.write(inert(text) if sys.stdout.isatty() else text)


def say(text: str = "") -> None:
    write(text + "\n")


def say_json(result: BaseModel) -> None:
    say(result.model_dump_json(indent=2))


def tell(message: str) -> None:
    sys.stdout.flush()
    print(inert(message), file=sys.stderr, flush=True)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        tell(f"warning: {message}")


def relative(source: str) -> str:
    """A source's path relative to the working directory, unless that is the longer way to write it."""
    path, mark, member = source.partition("!/")
    try:
        return min(os.path.relpath(path), path, key=len) + mark + member if os.path.isabs(path) else source
    except (ValueError, OSError):
        return source


def command_line(words: Sequence[str]) -> str:
    """Quotes a command for the user to paste. Of all quotes, cmd and PowerShell share only double ones."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w\\/:.+-]+", word) else f'"{word}"' for word in words)


def place(source: str, line: int, location: str | None) -> str:
    return f"{relative(source)}:{line}{f' ({location})' if location else ''}"


def one_line(text: str, width: int) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= width else flat[: width - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def amount(count: int) -> str:
    """A count in short form, such as 1.2M."""
    for unit, size in (("G", 10**9), ("M", 10**6), ("K", 10**3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def disk_size(size: int) -> str:
    """A size in short form, such as 1.2 MB."""
    for unit, step in (("GB", 2**30), ("MB", 2**20)):
        if size >= step:
            return f"{size / step:,.1f} {unit}"
    return f"{-(-size // 1024):,} KB"


def dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:.2f}"


def when(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [headings, *([inert(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
