"""The public functions that call a model."""

import functools
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, Literal, ParamSpec, TypeVar

from pydantic import BaseModel

from rlm.api import start
from rlm.api.blocking import CallingThread
from rlm.api.options import By, MapOptions, Options, ResumeOptions, RunOptions
from rlm.engine.tools import Tools
from rlm.models.protocol import Effort, Model
from rlm.runs.events import Listener
from rlm.runs.results import RunResult, with_frame
from rlm.world.checking import known_keywords, refuse_unknown
from rlm.world.load.sources import Sources
from rlm.world.session import Session

P = ParamSpec("P")
Given = TypeVar("Given", bound=Options)
Launcher = Callable[[Given, Executor | None], Coroutine[Any, Any, RunResult]]

Schema = type[BaseModel] | Mapping[str, Any] | str | os.PathLike[str]
Path = str | os.PathLike[str]
Patterns = str | Iterable[str]


@known_keywords
def run(
    question: str,
    sources: Sources = (),
    *,
    session: Session | str | None = None,
    schema: Schema | None = None,
    plan: str | None = None,
    continue_from: str | None = None,
    tools: Tools | None = None,
    out_dir: Path | None = None,
    model: Model | str | None = None,
    root_model: Model | str | None = None,
    subcall_model: Model | str | None = None,
    bulk_model: Model | str | None = None,
    effort: Effort | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    max_total_tokens: int | None = None,
    timeout: float | None = None,
    max_turns: int | None = None,
    max_depth: int | None = None,
    concurrency: int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    no_header: bool = False,
    include: Patterns | None = None,
    exclude: Patterns | None = None,
    no_ignore: bool | None = None,
    fresh: bool | None = None,
    sandbox: str | None = None,
    cluster: str | None = None,
    on_event: Listener | None = None,
    home: Path | None = None,
) -> RunResult:
    """Answers a question about sources of any size, with citations.

    Args:
        question: What to find out.
        sources: Files, folders, globs, URLs, `Text`s and data frames: one, or several.
        session: A `Session`, or the name of one, to ask about. Any sources are added to it.
        schema: What the answer must fit. With a pydantic class, the answer is an instance of it. Also a JSON Schema,
            as a dict or a file.
        plan: How to answer, such as "repl", "scan", "lookup" or "sql". The default suits the root model.
        continue_from: The id of a run to follow up on, or "last".
        tools: Your own functions, by name, for the model's code to call. They run outside the sandbox.
        out_dir: A folder to copy the run's saved files to. No file that is there is overwritten.
        model: The model for every tier: a name such as "claude-opus-5-5", or a `Model` of your own.
        root_model: The model that plans.
        subcall_model: The model for sub-calls.
        bulk_model: The model for bulk reading.
        effort: How hard the root and the sub-calls think: "low", "medium" (the default) or "high".
        max_cost: The most to spend, in US dollars. The default is 5.
        max_calls: The most model calls.
        max_total_tokens: The most tokens, in and out.
        timeout: The most seconds, once the sources are loaded.
        max_turns: The most turns that the root takes. The default is 30.
        max_depth: 0 allows no sub-calls, 1 plain ones, and 2, the default, child agents too.
        concurrency: The most calls at once to a model. The default is 16.
        encoding: The files' encoding, where it is misjudged.
        delimiter: The character between the cells of tables, where it is misjudged.
        no_header: Whether the first row of tables is data. Their columns are then `column 1` and so on.
        include: In folders, read only the files that match this pattern, or one of these.
        exclude: In folders, leave out the files that match this pattern, or one of these.
        no_ignore: Also read what .gitignore files leave out.
        fresh: Ignore the cached answers of earlier maps and scans.
        sandbox: "auto", "bubblewrap", "landlock", "monty" or "none".
        cluster: The address of a Dask scheduler that takes the sub-calls, or "local".
        on_event: Called with each `Event`. If it raises, the run stops and can be resumed.
        home: The folder of the store and its settings. The default is $RLM_HOME, or else ~/.rlm.

    Returns:
        The result. Check its `status`: a run that reached a limit or left a gap is "partial".

    Raises:
        UsageError: An argument is wrong. Nothing was sent.
        RunError: The provider failed before any call was answered.

    Example:
        result = rlm.run("Which errors began after the deploy?", ["logs/"], max_cost=2.0)
        print(result.answer, result.citations)
    """
    return _wait_for(start.start, RunOptions.parse(locals()))


@known_keywords
def map(
    instruction: str,
    sources: Sources | Iterable[Any] = (),
    *,
    items: Iterable[Any] | None = None,
    by: By | None = None,
    labels: Iterable[str] | Mapping[str, str] | Literal["auto"] | None = None,
    multi: bool | None = None,
    fields: str | Iterable[str] | None = None,
    each: bool | None = None,
    where: str | None = None,
    group_by: Patterns | None = None,
    name: str | None = None,
    schema: Schema | None = None,
    out: Path | None = None,
    column: Patterns | None = None,
    sheet: str | None = None,
    cite: bool | None = None,
    sample: int | None = None,
    dry_run: bool | None = None,
    pack: int | None = None,
    audit: int | None = None,
    agreement: float | None = None,
    batch: bool | None = None,
    session: Session | str | None = None,
    model: Model | str | None = None,
    root_model: Model | str | None = None,
    subcall_model: Model | str | None = None,
    bulk_model: Model | str | None = None,
    effort: Effort | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    max_total_tokens: int | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    no_header: bool = False,
    include: Patterns | None = None,
    exclude: Patterns | None = None,
    no_ignore: bool | None = None,
    fresh: bool | None = None,
    cluster: str | None = None,
    on_event: Listener | None = None,
    home: Path | None = None,
) -> RunResult:
    """Applies one instruction to every row, line, chunk, document or item.

    Args:
        instruction: What to do with one item.
        sources: As for `run`. A data frame or one of its columns, a generator or a list of dicts holds the items
            themselves, but a list of strings names files.
        items: In place of sources, any iterable of strings, dicts or other JSON values.
        by: What an item is. The default is "row" for tables, and else "doc".
        labels: Each result is one of these. A dict gives each a description, and "auto" has a model propose them.
        multi: Each result is a list of all the labels that apply.
        fields: A short form of a schema, such as "party, days int".
        each: Give one record for each thing found in an item, with its own checked quote.
        where: A SQL condition. Only the rows or log entries that meet it are mapped.
        group_by: Apply the instruction to each group of rows that agree in this column, or these.
        name: What to call the result's column, in place of "result".
        schema: Each result fits this. With a pydantic class, each result in `answer` is an instance of it.
        out: A .csv, .jsonl, .xlsx or .parquet file for the records. Without it, `answer` holds them all.
        column: Send only this column, or these.
        sheet: Only this sheet of a workbook. The default is every sheet.
        cite: Give each result a checked quote.
        sample: Map only this many items, chosen at random. With labels, `shares` then estimates the whole.
        dry_run: Spend nothing, and give one prompt, the calls and the cost in `estimate`.
        pack: How many items go in a call. The default is 25, or 1 for a local model.
        audit: Ask the subcall tier about this many items too, and compare.
        agreement: With labels, let a local classifier take the easy items. With 95% confidence, at least this share of
            the results, such as 0.95, equals what the model would have said. `cascade` has the figures.
        batch: Use the provider's batch queue: half the price, and up to a day.
        session: A `Session`, or the name of one, to map. Any sources are added to it.
        model: The model for every tier: a name, or a `Model` of your own.
        root_model: Only sets the provider for the other tiers, as a map has no root.
        subcall_model: The model for items that the bulk model fails, for merges and for the audit.
        bulk_model: The model for the items.
        effort: How hard the model thinks: "low" (the default), "medium" or "high".
        max_cost: The most to spend, in US dollars. The default is 5, and a map that must cost more is refused.
        max_calls: The most model calls.
        max_total_tokens: The most tokens, in and out.
        timeout: The most seconds, once the sources are loaded.
        concurrency: The most calls at once to a model. The default is 16.
        encoding: The files' encoding, where it is misjudged.
        delimiter: The character between the cells of tables, where it is misjudged.
        no_header: Whether the first row of tables is data. Their columns are then `column 1` and so on.
        include: In folders, read only the files that match this pattern, or one of these.
        exclude: In folders, leave out the files that match this pattern, or one of these.
        no_ignore: Also read what .gitignore files leave out.
        fresh: Ignore the cached answers of earlier maps.
        cluster: The address of a Dask scheduler that takes the calls, or "local".
        on_event: Called with each `Event`. If it raises, the map stops and can be resumed.
        home: The folder of the store and its settings. The default is $RLM_HOME, or else ~/.rlm.

    Returns:
        The result. Check its `status`: a map with failed items is "partial".

    Raises:
        UsageError: An argument is wrong. Nothing was sent.
        RunError: The provider failed before any call was answered.

    Example:
        result = rlm.map("Which team owns this ticket?", ["tickets.csv"], labels=["billing", "auth"])
        print(result.counts, result.to_frame())
    """
    return _wait_for(_start_map, MapOptions.parse(locals()))


@known_keywords
def resume(
    run_id: str,
    *,
    max_cost: float | None = None,
    max_calls: int | None = None,
    max_total_tokens: int | None = None,
    timeout: float | None = None,
    max_turns: int | None = None,
    max_depth: int | None = None,
    concurrency: int | None = None,
    tools: Tools | None = None,
    out_dir: Path | None = None,
    schema: type[BaseModel] | None = None,
    model: Model | None = None,
    root_model: Model | None = None,
    subcall_model: Model | None = None,
    bulk_model: Model | None = None,
    batch: bool | None = None,
    resubmit: bool | None = None,
    sandbox: str | None = None,
    cluster: str | None = None,
    on_event: Listener | None = None,
    home: Path | None = None,
) -> RunResult:
    """Carries on a run or a map that stopped, paying only for what it had not finished.

    Limits are totals for the run, and one that is not given stays as it was.

    Args:
        run_id: The run's id, or "last".
        max_cost: The most to spend, in US dollars.
        max_calls: The most model calls.
        max_total_tokens: The most tokens, in and out.
        timeout: The most seconds.
        max_turns: The most turns that the root takes.
        max_depth: How deep sub-calls and child agents may go.
        concurrency: The most calls at once to a model.
        tools: The tools that the run was started with. They cannot be stored.
        out_dir: A folder to copy the run's saved files to. No file that is there is overwritten.
        schema: The pydantic class that the run was started with, to get an instance of it again.
        model: The `Model` of your own that the run was started with. It cannot be stored.
        root_model: The same, for the root alone.
        subcall_model: The same, for sub-calls alone.
        bulk_model: The same, for bulk reading alone.
        batch: Whether the rest of a map goes through the provider's batch queue.
        resubmit: Send a batch again that cannot be found, though it may be paid for.
        sandbox: "auto", "bubblewrap", "landlock", "monty" or "none".
        cluster: The address of a Dask scheduler, "local" or "none".
        on_event: Called with each `Event`.
        home: The folder of the store that holds the run.

    Returns:
        The result. A run that was already complete gives the same one again.

    Example:
        if result.status == "partial":
            result = rlm.resume(result.run_id, max_cost=4.0)
    """
    return _wait_for(start.resume, ResumeOptions.parse(locals()))


async def _start_map(options: MapOptions, executor: Executor | None) -> RunResult:
    return with_frame(await start.start(options, executor), None if options.group_by else options.mapped)


def _wait_for(launch: Launcher[Given], options: Given) -> RunResult:
    """Runs the async core to its end. Tools and `on_event` are called in the calling thread."""
    thread = CallingThread()
    if options.on_event:
        options = options.model_copy(update={"on_event": functools.partial(thread.post, options.on_event)})
    return thread.wait_for(launch(options, thread))


def _async_form(
    blocking: Callable[P, RunResult], launch: Launcher[Given], options: type[Given]
) -> Callable[P, Coroutine[Any, Any, RunResult]]:
    """A coroutine function with the same arguments. Cancelling it stops the spending."""
    signature = inspect.signature(blocking)

    @functools.wraps(blocking)
    async def call(*args: P.args, **kwargs: P.kwargs) -> RunResult:
        refuse_unknown(kwargs, signature.parameters)
        return await launch(options.parse(signature.bind(*args, **kwargs).arguments), None)

    call.__name__ = call.__qualname__ = f"a{blocking.__name__}"
    call.__doc__ = (
        f"The async form of `{blocking.__name__}`. Cancelling it stops the spending.\n\n{inspect.getdoc(blocking)}"
    )
    return call


arun = _async_form(run, start.start, RunOptions)
amap = _async_form(map, _start_map, MapOptions)
aresume = _async_form(resume, start.resume, ResumeOptions)
