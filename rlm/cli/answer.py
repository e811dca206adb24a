"""Prints a run's answer with its citations, and says what is unchecked and where its files are."""

import json
import sys
from collections.abc import Iterator

from rlm.cli.output import inert, one_line, place, relative, say, tell
from rlm.runs.excerpts import as_text
from rlm.runs.results import Citation, RunResult

_QUOTE_CHARS = 400
_QUERY_CHARS = 2000
_LISTED = 20


def print_answer(result: RunResult, *, alone: bool = False) -> None:
    """Prints the answer and its citations.

    With `alone`, stdout holds only the answer, as JSON, and the citations go to stderr.
    """
    if isinstance(result.answer, str) and sys.stdout.isatty() and not alone:
        from rlm.cli.markdown import print_markdown

        print_markdown(inert(result.answer), result.unchecked)
    elif result.answer is not None or result.status == "complete":
        say(json.dumps(result.answer, ensure_ascii=False, indent=2) if alone else as_text(result.answer, indent=2))
    write, stream = (tell, sys.stderr) if alone else (say, sys.stdout)
    if result.closest:
        write("\nThe closest passages, none of which was judged to answer:")
        for passage in result.closest:
            write(f"  {_described(passage)}")
    if not result.citations:
        return
    from rlm.runs.citations import named_by

    has_markers = bool(named_by(result.answer, result.citations))
    write("")
    for cited in result.citations:
        if stream.isatty():
            write(f"[{cited.n}] {_described(cited)}")
        else:
            # A script reads path:line: from the start of the line.
            write(f"{_described(cited)} [{cited.n}]" if has_markers else _described(cited))


def _described(cited: Citation) -> str:
    if cited.query:
        return f"query: {one_line(cited.query, _QUERY_CHARS)}"
    return f"{place(cited.source, cited.line, cited.location)}: {one_line(cited.quote, _QUOTE_CHARS)}"


def notes(result: RunResult) -> Iterator[str]:
    for claim in result.unchecked[:_LISTED]:
        yield f"unchecked {claim.kind}: {one_line(claim.text, _QUOTE_CHARS)}"
    if len(result.unchecked) > _LISTED:
        yield f"unchecked: {len(result.unchecked) - _LISTED:,} more. --json lists them."
    for file in result.files:
        yield f"saved {relative(file.path)} ({file.bytes:,} bytes)"
    if any(result.run_id in file.path for file in result.files):
        yield f"These are in rlm's store. To copy them here: rlm show {result.run_id} --out-dir ."
