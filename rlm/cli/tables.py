"""The commands that query and list tables."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from rlm.cli import options as o
from rlm.cli.meter import Meter
from rlm.cli.output import PARTIAL, one_line, plural, say, say_json, table, tell, warn
from rlm.cli.world import opened, tell_skipped
from rlm.errors import RLMError, UsageError
from rlm.ingest.skips import GAPS

if TYPE_CHECKING:
    from rlm.sql.runner import Job
    from rlm.world.corpus import Corpus
    from rlm.world.results import SqlResult

_FORMATS = ("csv", "jsonl", "parquet")
_TERMINAL_ROWS = 100
_TERMINAL_CELL_CHARS = 160
_VALUES = 3


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT, in DuckDB's SQL.")],
    sources: o.Sources = None,
    session: o.AskedSession = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write every row to a .csv, .jsonl or .parquet file; - for JSON Lines.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=0, help="The most rows to print. Default 100,000, or 100 on a terminal.")
    ] = None,
    encoding: o.Encoding = None,
    delimiter: o.Delimiter = None,
    no_header: o.NoHeader = False,
    include: o.Include = None,
    exclude: o.Exclude = None,
    no_ignore: o.NoIgnore = False,
    json: o.Json = False,
) -> None:
    """Query tables, and the entries of logs as the table events. No model is called."""
    from rlm.world.querying import run_query

    if out and out != "-" and _format(out) not in _FORMATS:
        raise UsageError(f"The output {out} must end in .csv, .jsonl or .parquet. Give - for JSON Lines on stdout.")
    if out and (limit is not None or (json and out == "-")):
        raise UsageError("--out writes every row. It takes no --limit (use LIMIT in the query), and - takes no --json.")
    if limit is None and sys.stdout.isatty() and not json:
        limit = _TERMINAL_ROWS
    with _loaded(sources, session, encoding, delimiter, no_header, include, exclude, no_ignore) as (corpus, job, gaps):
        result = _export(corpus, query, job, out) if out else run_query(corpus, query, job, limit)
    result.warnings.extend(gaps)
    if json:
        say_json(result)
    else:
        if not out:
            _print_rows(result)
        warn(result.warnings[: len(result.warnings) - len(gaps)])
        if result.truncated:
            tell(f"{len(result.rows):,} of {plural(result.total, 'row')}; --out FILE writes them all")
        elif out and out != "-":
            tell(f"{plural(result.total, 'row')} written to {out}")
    raise Exit(PARTIAL if gaps else 0)


def tables(
    sources: o.Sources = None,
    session: o.AskedSession = None,
    encoding: o.Encoding = None,
    delimiter: o.Delimiter = None,
    no_header: o.NoHeader = False,
    include: o.Include = None,
    exclude: o.Exclude = None,
    no_ignore: o.NoIgnore = False,
    json: o.Json = False,
) -> None:
    """List the tables that rlm sql can query, with their rows, columns and types."""
    from rlm.sql.description import spelt
    from rlm.world.querying import list_tables

    with _loaded(sources, session, encoding, delimiter, no_header, include, exclude, no_ignore) as (corpus, job, gaps):
        result = list_tables(corpus, job)
    problems = list(result.warnings)
    result.warnings.extend(gaps)
    if json:
        say_json(result)
    else:
        for each in result.tables:
            origin = each.sources[0] if len(each.sources) == 1 else plural(len(each.sources), "log")
            say(f"{spelt(each.name)}: {plural(each.rows, 'row')}, from {origin}")
            rows = [[f"  {spelt(column.name)}", column.type, _examples(column)] for column in each.columns]
            table(("  COLUMN", "TYPE", "VALUES"), rows)
            say()
            warn(each.notes)
        warn(problems)
        if not result.tables and not problems:
            tell("There are no tables: no document is a table or a log.")
    raise Exit(PARTIAL if result.warnings else 0)


@contextmanager
def _loaded(
    sources: list[str] | None,
    session: str | None,
    encoding: str | None,
    delimiter: str | None,
    no_header: bool,
    include: list[str] | None,
    exclude: list[str] | None,
    no_ignore: bool,
) -> Iterator[tuple["Corpus", "Job", list[str]]]:
    """The corpus, a job that shows progress, and a line for each file that could not be read whole."""
    from rlm.ingest.paths import Filters
    from rlm.ingest.tables.options import TableOptions
    from rlm.world.corpus import Corpus
    from rlm.world.load.sources import fingerprint, locate_all
    from rlm.world.querying import job_for

    if not sources and not session:
        raise UsageError("Name a source, such as a CSV file or a folder of logs, or a session with --session.")
    layout = TableOptions.given(delimiter, no_header)
    layout.require_sources(bool(sources))
    with opened() as world, Meter() as meter, ExitStack() as in_use:
        gaps: list[str] = []
        if sources:
            located, filters = locate_all(sources), Filters(include or (), exclude or (), not no_ignore)
            with world.filling(session or fingerprint(located, filters), named=bool(session), starting=in_use) as scope:
                loaded = scope.load_located(located, filters, encoding, meter, table=layout)
            unread = [skip for skip in loaded.skipped if skip.kind in GAPS or not loaded.documents]
            tell_skipped(unread)
            # A table says what is in doubt about its header when it is queried.
            warn([warning for warning in loaded.warnings if warning not in loaded.doubts])
            if not loaded.documents:
                raise UsageError("Nothing was loaded, as the sources hold no text that rlm can read. Check the paths.")
            gaps = [f"{skip.source}: {skip.reason}" for skip in unread]
            seqs = [document.seq for document in loaded.documents]
            corpus = scope.corpus() if session else Corpus(world.store, scope.id, seqs)
        else:
            corpus = world.session(session or "", create=False).corpus()
        yield corpus, job_for(world.settings, meter), gaps


def _format(out: str) -> str:
    return "jsonl" if out == "-" else out.lower().rpartition(".")[2]


def _export(corpus: "Corpus", query: str, job: "Job", out: str) -> "SqlResult":
    from rlm.operators.output import check_output
    from rlm.store import files
    from rlm.world.results import SqlResult

    def deliver(path: str) -> None:
        if out == "-":
            with open(path, encoding="utf-8", newline="") as file:
                shutil.copyfileobj(file, sys.stdout)
            return
        # A link keeps pointing at the output, and an old file stays until the new one is whole.
        target = os.path.realpath(out)
        whole = os.path.join(os.path.dirname(target), f".rlm-{os.urandom(6).hex()}.tmp")
        try:
            shutil.move(path, whole)
            if os.path.exists(target):
                shutil.copymode(target, whole)
            files.replace(whole, target)
        except OSError as error:
            files.remove(whole)
            raise RLMError(f"The output {out} could not be written: {files.cause(error)}. Choose another.") from None

    check_output(out, [document.source for document in corpus.documents])
    found = corpus.database.export(query, job, _format(out), deliver)
    return SqlResult(columns=found.columns, rows=[], total=found.total, warnings=found.notes)


def _print_rows(result: "SqlResult") -> None:
    from rlm_sandbox.names.querying import cell_text

    cells = [[cell_text(value) for value in row.values()] for row in result.rows]
    if sys.stdout.isatty() and len(cells) > 1:
        cells = [[one_line(cell, _TERMINAL_CELL_CHARS) for cell in row] for row in cells]
    table(result.columns, cells)


def _examples(column: Any) -> str:
    if column.min is not None:
        return f"{column.min} to {column.max}"
    more = ["..."] if len(column.values) > _VALUES else []
    return ", ".join([*(one_line(value, 30) for value in column.values[:_VALUES]), *more])
