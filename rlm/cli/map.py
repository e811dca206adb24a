"""The command `rlm map`."""

import glob
import os
import re
import shlex
import sys
from typing import Annotated

from typer import Argument, Option

import rlm
from rlm.cli import options as o
from rlm.cli.runs import watch
from rlm.errors import UsageError

_ITEMS, _RESULTS, _TRYING = "Items", "Results", "Before you spend"


def map_(
    instruction: Annotated[str, Argument(metavar="INSTRUCTION")],
    sources: o.Sources = None,
    by: Annotated[
        str | None,
        Option(help="row, event, line, chunk, page or doc. Default: row for tables, else doc.", rich_help_panel=_ITEMS),
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME...", help="Send only these columns.", rich_help_panel=_ITEMS)
    ] = None,
    sheet: Annotated[
        str | None,
        Option(
            "--sheet",
            "--table",
            metavar="NAME",
            help="Only this sheet of a workbook, or table of a database. events is the logs' entries.",
            rich_help_panel=_ITEMS,
        ),
    ] = None,
    where: Annotated[
        str | None, Option(metavar="SQL", help="Only the rows that meet this condition.", rich_help_panel=_ITEMS)
    ] = None,
    group_by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="One result for each group of rows. Repeatable.", rich_help_panel=_ITEMS),
    ] = None,
    labels: Annotated[
        str | None,
        Option(
            metavar="A,B,C",
            help="Each result is one of these. Also 'a: this; b: that', or auto.",
            rich_help_panel=_RESULTS,
        ),
    ] = None,
    multi: Annotated[
        bool, Option("--multi", help="Each result is all the labels that apply.", rich_help_panel=_RESULTS)
    ] = False,
    fields: Annotated[
        str | None,
        Option(metavar="A,B", help="Each result has these fields, as in 'party, days int'.", rich_help_panel=_RESULTS),
    ] = None,
    schema: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Each result fits this JSON Schema: a file, or the JSON itself.",
            rich_help_panel=_RESULTS,
        ),
    ] = None,
    each: Annotated[
        bool, Option("--each", help="One record for each thing found, with its quote.", rich_help_panel=_RESULTS)
    ] = False,
    name: Annotated[
        str | None, Option(metavar="COLUMN", help="What to call the result's column.", rich_help_panel=_RESULTS)
    ] = None,
    out: Annotated[
        str | None,
        Option(
            metavar="FILE", help="A .csv, .jsonl, .xlsx or .parquet file. Default: stdout.", rich_help_panel=_RESULTS
        ),
    ] = None,
    cite: Annotated[bool, Option("--cite", help="Give each result a checked quote.", rich_help_panel=_RESULTS)] = False,
    pack: Annotated[
        int | None, Option(metavar="N", help="Items to a call. Default 25, or 1 for a local model.")
    ] = None,
    audit: Annotated[int | None, Option(metavar="N", help="Ask the subcall tier about N items, and compare.")] = None,
    agreement: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Let a local classifier take the easy items. This share, such as 0.95, agrees with the model.",
        ),
    ] = None,
    sample: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Only N random items. With labels, estimates their shares of the whole.",
            rich_help_panel=_TRYING,
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print one prompt, the calls and the cost.", rich_help_panel=_TRYING)
    ] = False,
    batch: Annotated[
        bool, Option("--batch", help="Use the provider's batch queue: half the price, up to a day.")
    ] = False,
    cluster: o.Cluster = None,
    fresh: o.Fresh = False,
    session: o.AskedSession = None,
    model: o.Model = None,
    root_model: o.RootModel = None,
    subcall_model: o.SubcallModel = None,
    bulk_model: o.BulkModel = None,
    effort: o.Effort = None,
    max_cost: o.MaxCost = None,
    max_calls: o.MaxCalls = None,
    max_total_tokens: o.MaxTokens = None,
    timeout: o.Timeout = None,
    concurrency: o.Concurrency = None,
    encoding: o.Encoding = None,
    delimiter: o.Delimiter = None,
    no_header: o.NoHeader = False,
    include: o.Include = None,
    exclude: o.Exclude = None,
    no_ignore: o.NoIgnore = False,
    json: o.Json = False,
) -> None:
    """Apply one instruction to every row, log entry, line, chunk, page or document."""
    options = {flag: value for flag, value in locals().items() if flag not in ("instruction", "sources", "json")}
    from rlm.operators.labels import AUTO, split_labels

    strays = [word for word in sources or () if not _names_a_source(word)]
    if labels is not None:
        if strays and labels != AUTO and (not re.search("[,;]", labels) or labels.endswith(",")):
            joined = ",".join(filter(None, (word.strip(",") for word in (labels, *strays))))
            raise UsageError(f"Labels are one word, with commas and no spaces. Write --labels {shlex.quote(joined)}.")
        options["labels"] = split_labels(labels)
    if (
        fields is not None
        and strays
        and (fields.endswith(",") or strays[0].rstrip(",") in ("int", "float", "bool", "date"))
    ):
        raise UsageError(f"Put the fields in quotes: --fields {shlex.quote(' '.join([fields, *strays]))}.")
    if column and len(column) > 1 and not (sources or session):
        raise UsageError(f'No source is named. "{column[-1]}" was taken as a column, as there is no such file.')
    if out == "-" and json:
        raise UsageError("--out - and --json both write to stdout. Leave one out: --json alone has the records too.")
    if not (out or json or sys.stdout.isatty()):
        options["out"] = "-"
    watch(lambda view: rlm.map(instruction, sources or [], on_event=view, **options), json=json, alone=False)


def spread_columns(arguments: list[str]) -> list[str]:
    """Lets `--column a b` mean `--column a --column b`, as far as the words after it name no source."""
    if arguments[:1] != ["map"] or (arguments[1:2] and arguments[1].startswith("-")):
        return arguments
    spread: list[str] = []
    for word in arguments:
        spread += ["--column", word] if spread[-2:-1] == ["--column"] and not _names_a_source(word) else [word]
    return spread


def _names_a_source(word: str) -> bool:
    """Whether it is a path, a URL, a glob, or else a flag."""
    return word.startswith("-") or "://" in word or os.path.exists(os.path.expanduser(word)) or glob.has_magic(word)
