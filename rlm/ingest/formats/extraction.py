"""Turns one document into text, whatever its format, and every failure into a reason."""

import os
import zipfile
import zlib
from contextlib import suppress
from importlib import import_module
from typing import Any
from xml.etree.ElementTree import ParseError

from rlm.ingest.formats.output import Output
from rlm.ingest.formats.registry import FORMATS
from rlm.ingest.formats.scans import Job, Scans
from rlm.ingest.skips import Skip


def extract(path: str, format: str, out: str, encoding: str | None, cache: str | None = None) -> dict[str, Any]:
    """Writes the text to `out`, and returns its marks, gaps and warnings. Raises only Skip.

    `cache` is the folder with what OCR has recognised.
    """
    try:
        with open(out, "w", encoding="utf-8", newline="") as file:
            output = Output(file, os.path.dirname(os.path.abspath(out)), _size(path), Scans(cache))
            read_into(output, path, format, encoding)
    except OSError as error:
        raise Skip("unreadable", f"its text cannot be written: {error.strerror or error}") from error
    marks = [list(mark) for mark in output.marks if mark[0] < output.chars]
    return {"marks": marks, "gaps": output.gaps, "warnings": output.warnings}


def find_scans(path: str, format: str, encoding: str | None, cache: str, spool: str) -> list[Job]:
    """The pages that OCR has yet to recognise. Their files are copied to the folder `spool`."""
    scans = Scans(cache, spool)
    with open(os.devnull, "w", encoding="utf-8") as nowhere, suppress(Skip):
        read_into(Output(nowhere, spool, _size(path), scans), path, format, encoding)
    return list(scans.jobs.values())


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError as error:
        raise Skip.unreadable(error) from error


def read_into(output: Output, path: str, format: str, encoding: str | None) -> None:
    try:
        import_module(f"rlm.ingest.formats.{FORMATS[format].reader}").read(path, output, encoding)
    except Skip as skip:
        raise skip.as_gap() from None
    except MemoryError:
        raise Skip("too large", "its text does not fit in memory; split the file") from None
    except RecursionError:
        raise Skip("unreadable", "its content is nested too deeply") from None
    except ImportError as error:
        raise Skip("unreadable", f"the {format.upper()} reader does not load ({error}); reinstall rlm") from error
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Parsers meet damage with any exception, and a Rust panic is not even one.
        if isinstance(error, OSError) and error.errno and error.filename:
            raise Skip.unreadable(error) from error
        plain = isinstance(error, (zipfile.BadZipFile, zlib.error, ParseError, OSError))
        detail = str(error) if plain else f"{type(error).__name__}: {error}"
        raise Skip(
            "unreadable", f"a damaged or truncated {format.upper()} file ({ascii(detail)[1:-1][:160]})"
        ) from error
