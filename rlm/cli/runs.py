"""The commands that start, resume, list and show runs."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import rlm
from rlm.cli import options as o
from rlm.cli.meter import Meter
from rlm.cli.output import EXIT_STATUS, dollars, one_line, relative, say, say_json, table, tell, warn, when
from rlm.errors import StoreError, UsageError
from rlm.plans import plan_names

if TYPE_CHECKING:
    from rlm.runs.events import Listener

RunId = Annotated[str, Argument(metavar="RUN", help='A run\'s id, or "last".')]


def run(
    question: Annotated[str, Argument(metavar="QUESTION")],
    sources: o.Sources = None,
    session: o.AskedSession = None,
    plan: Annotated[
        str | None, Option(help=f"One of: {', '.join(plan_names('run'))}. Default: repl, or locally lookup or sql.")
    ] = None,
    schema: Annotated[str | None, Option(metavar="FILE", help="A JSON Schema that the answer must fit.")] = None,
    continue_from: Annotated[
        str | None, Option("--continue", metavar="RUN", help='Follow up on a run, or on "last".')
    ] = None,
    out_dir: o.OutDir = None,
    sandbox: o.Sandbox = None,
    cluster: o.Cluster = None,
    fresh: o.Fresh = False,
    model: o.Model = None,
    root_model: o.RootModel = None,
    subcall_model: o.SubcallModel = None,
    bulk_model: o.BulkModel = None,
    effort: o.Effort = None,
    max_cost: o.MaxCost = None,
    max_calls: o.MaxCalls = None,
    max_total_tokens: o.MaxTokens = None,
    timeout: o.Timeout = None,
    max_turns: o.MaxTurns = None,
    max_depth: o.MaxDepth = None,
    concurrency: o.Concurrency = None,
    encoding: o.Encoding = None,
    delimiter: o.Delimiter = None,
    no_header: o.NoHeader = False,
    include: o.Include = None,
    exclude: o.Exclude = None,
    no_ignore: o.NoIgnore = False,
    json: o.Json = False,
) -> None:
    """Answer a question about files, with citations."""
    options = {name: value for name, value in locals().items() if name not in ("question", "sources", "json")}
    watch(lambda view: rlm.run(question, sources or (), on_event=view, **options), json=json, alone=bool(schema))


def resume(
    run_id: RunId,
    batch: Annotated[bool | None, Option(help="Whether the rest of a map goes in batches. Default: as before.")] = None,
    resubmit: Annotated[
        bool, Option("--resubmit", help="Send a batch again that cannot be found, though it may be paid for.")
    ] = False,
    out_dir: o.OutDir = None,
    cluster: o.Cluster = None,
    sandbox: o.Sandbox = None,
    max_cost: o.MaxCost = None,
    max_calls: o.MaxCalls = None,
    max_total_tokens: o.MaxTokens = None,
    timeout: o.Timeout = None,
    max_turns: o.MaxTurns = None,
    max_depth: o.MaxDepth = None,
    concurrency: o.Concurrency = None,
    json: o.Json = False,
) -> None:
    """Carry on a run that stopped, without paying again for finished calls. Limits are totals for the run."""
    options = {name: value for name, value in locals().items() if name not in ("run_id", "json")}
    from rlm.runs.trajectory import has_schema, keep_off_stdout
    from rlm.world.workspace import Workspace

    with Workspace() as world:
        alone = has_schema(world.store, run_id)
        if json:
            keep_off_stdout(world.store, run_id)
    watch(lambda view: rlm.resume(run_id, on_event=view, **options), json=json, alone=alone)


def watch(work: Callable[["Listener"], "rlm.RunResult"], *, json: bool, alone: bool) -> None:
    from rlm.cli.view import RunView, show_answer, show_ending

    meter = Meter()
    view = RunView(meter)
    try:
        with meter:
            result = work(view)
    except BaseException as error:
        if view.result and json:
            say_json(view.result)
        if view.result and isinstance(error, KeyboardInterrupt):
            if view.result.status == "complete" and not json:
                # Its last calls were the ones in flight.
                show_answer(view.result, alone=alone)
            show_ending(view.result)
        elif view.run_id and isinstance(error, StoreError):
            raise StoreError(f"{error}\nThen, to continue: rlm resume {view.run_id}") from error
        raise
    if json:
        say_json(result)
    else:
        show_answer(result, alone=alone)
    if not result.estimate:
        show_ending(result)
    raise Exit(EXIT_STATUS[result.status])


def runs(limit: Annotated[int, Option(min=1, help="How many to list.")] = 50, json: o.Json = False) -> None:
    """List runs, newest first."""
    from rlm.runs.trajectory import list_runs
    from rlm.world.workspace import Workspace

    with Workspace() as world:
        listed = list_runs(world.store, limit)
    if json:
        return say_json(listed)
    if not listed.runs:
        return tell("There are no runs yet. rlm run starts one.")
    rows = [
        (
            r.run_id,
            when(r.created_at),
            r.status,
            f"{r.usage.calls:,}",
            dollars(r.usage.cost_usd),
            one_line(r.question, 60),
        )
        for r in listed.runs
    ]
    table(("RUN", "STARTED (UTC)", "STATUS", "CALLS", "COST", "QUESTION"), rows)


def show(
    run_id: RunId,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write the run as one self-contained page. - is stdout.")
    ] = None,
    out_dir: o.OutDir = None,
    json: o.Json = False,
) -> None:
    """Print a run: its turns, its answer and its cost. --json has every call too."""
    if html is not None and json:
        raise UsageError("Give either --html or --json, not both.")
    if out_dir is not None:
        _copy_files(run_id, out_dir)
    if html is not None:
        return _show_page(run_id, html)
    if out_dir is not None and not json:
        return None
    from rlm.cli.view import show_trajectory
    from rlm.runs.trajectory import trajectory
    from rlm.world.workspace import Workspace

    with Workspace() as world:
        found = trajectory(world.store, run_id)
    if json:
        return say_json(found)
    say(f"Run {found.run_id}, {when(found.created_at)} UTC\nQuestion: {found.question}")
    show_trajectory(found)


def _copy_files(run_id: str, out_dir: str) -> None:
    from rlm.runs.files import delivered
    from rlm.store import runs, saved
    from rlm.world.workspace import Workspace

    with Workspace() as world:
        row, folder = runs.get(world.store, run_id), saved.check_out_dir(out_dir)
        files = delivered(world.store, row.session, row.id, folder, lambda message: warn([message]))
        kept = saved.folder(world.store, row.session, row.id)
    copied = [file for file in files if not Path(file.path).is_relative_to(kept)]
    for file in copied:
        tell(f"saved {relative(file.path)}")
    if not files:
        tell(f"Run {row.id} saved no file.")
    if len(copied) < len(files):
        raise Exit(1)


def _show_page(run_id: str, path: str) -> None:
    from rlm.report.page import render
    from rlm.report.saving import save
    from rlm.world.workspace import Workspace

    with Workspace() as world:
        if path == "-":
            sys.stdout.buffer.write(render(world.store, run_id).encode())
        else:
            save(world.store, run_id, path)
            tell(f"wrote {path}")
