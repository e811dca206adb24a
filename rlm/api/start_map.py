"""Starts a map: checks all that can be checked, counts the items and the cost, and only then spends."""

import asyncio
import itertools
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from rlm.api.execute import Resources, equip
from rlm.api.start import CommonOptions, begin, gather_corpus, opened, pick_models
from rlm.config.settings import explain
from rlm.errors import NotFoundError, UsageError
from rlm.ingest.paths import is_url
from rlm.ingest.tables import is_table
from rlm.ingest.tables.columns import distinct_names
from rlm.operators.estimate import estimate
from rlm.operators.output import check_output
from rlm.operators.task import checked_labels
from rlm.plans.map import chosen_items, map_task
from rlm.runs.events import Finished
from rlm.runs.results import Estimate, RunResult
from rlm.runs.schema import read_schema
from rlm.runs.spec import DEFAULT_MAX_COST, Limits, MapSpec, RunSpec
from rlm.store import batches, blobs, documents, runs
from rlm.store.database import Store, new_id, valid_text
from rlm.store.documents import Document
from rlm.world.corpus import Corpus
from rlm.world.load.sources import Sources, Text, locate_all
from rlm.world.workspace import Workspace

_VALUES_PER_BLOCK = 1000
_MOST_HELD = 100_000


class MapOptions(CommonOptions, total=False):
    items: Iterable[Any] | None
    by: str | None
    labels: Sequence[str] | None
    out: str | os.PathLike[str] | None
    column: str | Sequence[str] | None
    sheet: str | None
    sample: int | None
    cite: bool | None
    pack: int | None
    audit: int | None
    dry_run: bool | None
    batch: bool | None


async def start_map(
    instruction: str,
    paths: Sources,
    values: Iterable[Any] | None,
    options: MapOptions,
    executor: Executor | None = None,
) -> RunResult:
    """`executor` consumes the values: an iterable such as a database cursor belongs to its own thread."""
    if not isinstance(instruction, str) or not instruction.strip():
        raise UsageError("The instruction is empty. Give it as the first argument.")
    try:
        located = locate_all(paths)
    except NotFoundError as error:
        if not isinstance(paths, list | tuple) or not all(
            " " in str(path) and os.sep not in str(path) for path in paths
        ):
            raise
        raise NotFoundError(f"{error} In Python, texts to be mapped go in items=.") from None
    with opened(options, MapOptions.__annotations__) as (world, reporter):
        store, name, schema = world.store, options.get("session"), options.get("schema")
        if bool(located or name) == (values is not None):
            raise UsageError("Give a map either sources (a file, a folder, a glob, - or a session) or items.")
        if schema is not None and options.get("labels") is not None:
            raise UsageError("Give either labels or a schema, not both. A schema can hold an enum.")
        job = _job(options, of_values=values is not None)
        models = pick_models(world, options, None, name, loading=bool(located))
        setup = RunSpec(
            plan="map",
            models={tier: spec.name for tier, spec in models.items()},
            limits=Limits().updated(options),
            answer_schema=None if schema is None else read_schema(schema),
            fresh=bool(options.get("fresh")),
            map=job,
        )
        setup.place(options.get("cluster"), options.get("batch"))
        resources = await equip(world.settings, setup, models, reporter, {}, None)
        if values is None:
            session_id, held = await gather_corpus(world, setup, located, name, options, None, reporter)
        elif executor:
            session_id, held = await asyncio.get_running_loop().run_in_executor(executor, _store_values, world, values)
        else:
            session_id, held = _store_values(world, values)
        corpus = Corpus(store, session_id, [document.seq for document in held], reporter.progress)
        if job.out:
            wanted = (skip.source for skip in setup.skipped if skip.kind not in ("excluded", "ignored"))
            check_output(job.out, [*(document.source for document in held), *wanted])
        if not options.get("by") and values is None:
            job.by = "row" if job.columns or job.sheet or _all_tables(corpus, setup) else "doc"
        found = await asyncio.to_thread(_survey, corpus, instruction, setup, resources)
        if options.get("dry_run"):
            for warning in setup.warnings:
                reporter.warn(warning)
            result = RunResult(
                run_id="",
                session_id=session_id,
                status="complete",
                plan="map",
                models=dict(setup.models.items()),
                warnings=list(reporter.warnings),
                skipped=setup.skipped,
                estimate=found,
            )
            reporter.emit(Finished(result))
            return result
        if not setup.fresh and (other := _already_submitted(store, instruction, held)):
            raise UsageError(
                f"Run {other} has already submitted this map in a batch. Collect it with: rlm resume {other}\n"
                "To pay for it again, add --fresh."
            )
        _refuse_if_dear(found, setup.limits)
        if not job.out and found.items > _MOST_HELD:
            reporter.warn(f"All {found.items:,} records will be held in memory. Add --out FILE to stream them.")
        return await begin(store, session_id, instruction, setup, resources, held)


def sort_out(sources: Any, items: Iterable[Any] | None) -> tuple[Sources, Iterable[Any] | None]:
    """A list of strings names files. Any other iterable holds the items themselves, unless it begins with a path."""
    sources, items = _rows_of(sources), _rows_of(items)
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable | None):
        raise UsageError("items must be an iterable of strings, dicts or other JSON values.")
    if isinstance(sources, bytes | Mapping):
        raise UsageError(f"A {type(sources).__name__} cannot be mapped. Give paths, or a list of values as items=.")
    if items is not None or isinstance(sources, str | os.PathLike | Text) or not isinstance(sources, Iterable):
        return sources, items
    rest = iter(sources)
    for first in rest:
        listed = isinstance(sources, list | tuple | set)
        whole: Iterable[Any] = sources if listed else itertools.chain([first], rest)
        named = isinstance(first, str) and (listed or is_url(first) or os.path.exists(first))
        return (whole, None) if named or isinstance(first, os.PathLike | Text) else ((), whole)
    return (), None


def _rows_of(given: Any) -> Any:
    """Iterating over a polars or pandas data frame gives its columns, not its rows."""
    if hasattr(given, "iter_rows") and hasattr(given, "to_dicts"):
        return given.iter_rows(named=True)
    if hasattr(given, "itertuples"):
        filled = given.astype(object).where(given.notna(), None)
        names = distinct_names([str(name) for name in given.columns])
        return (dict(zip(names, row, strict=True)) for row in filled.itertuples(index=False, name=None))
    return given


def _all_tables(corpus: Corpus, setup: RunSpec) -> bool:
    """One stray README among tables changes what an item is, so that must be said."""
    kinds = {is_table(corpus.text(document)): document.source for document in corpus.documents if document.chars}
    if len(kinds) > 1:
        setup.warnings.append(
            f"{kinds[False]} is no table, so each file is one item, even {kinds[True]}. "
            "For rows, choose the tables with --include. For whole files, give --by doc."
        )
    return False not in kinds


def _job(options: MapOptions, *, of_values: bool) -> MapSpec:
    by, labels, column, out = options.get("by"), options.get("labels"), options.get("column"), options.get("out")
    if by not in (None, "row", "line", "doc", "chunk"):
        raise UsageError(f'Unknown --by "{by}". Use row, line, doc or chunk.')
    if by not in (None, "row") and (column or options.get("sheet") or of_values):
        raise UsageError(f"--column, --sheet and items go with --by row, not {by}.")
    given: Mapping[str, Any] = options
    fields = {name: given[name] for name in ("sheet", "sample", "cite", "pack", "audit") if given.get(name) is not None}
    try:
        job = MapSpec(
            by="value" if of_values else given.get("by") or "row",
            labels=None if labels is None else checked_labels(labels),
            columns=[column] if isinstance(column, str) else list(column or ()),
            out=None if out is None else "-" if out == "-" else os.path.abspath(os.path.expanduser(out)),
            **fields,
        )
    except ValidationError as error:
        raise UsageError(f"Bad option: {explain(error)}.") from None
    if job.out:
        check_output(job.out, [])
    return job


def _store_values(world: Workspace, values: Iterable[Any]) -> tuple[str, list[Document]]:
    """As JSON Lines, so that the map streams and can be resumed."""

    def blocks() -> Iterator[bytes]:
        rest = iter(values)
        while batch := list(itertools.islice(rest, _VALUES_PER_BLOCK)):
            try:
                plain = to_jsonable_python(batch, inf_nan_mode="null", fallback=str)
            except ValueError as error:
                raise UsageError(f"An item is no JSON value: {error}. Give strings, dicts, lists or numbers.") from None
            yield valid_text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in plain)).encode()

    with world.filling(new_id("items:"), named=False) as session:
        held = documents.add(world.store, session.id, [documents.Draft("items", blobs.stage(world.store, blocks()))])
    return session.id, held


def _survey(corpus: Corpus, instruction: str, setup: RunSpec, resources: Resources) -> Estimate:
    """Reads every item once, so that a bad column or a broken row shows before anything is spent."""
    job, spec, task = setup.map, resources.models["bulk"], map_task(resources.prompts, instruction, setup)
    assert job is not None
    spec, total = spec.batched if job.batch else spec, None
    if job.sample:
        total = 0
        for total, _ in enumerate(chosen_items(corpus, job, task, spec, None), 1):
            corpus.progress("Counting items", total, None)
    items = chosen_items(corpus, job, task, spec, total)
    found = estimate(corpus.store, task, spec, items, job.pack, setup.fresh, corpus.progress)
    job.total = total or found.items
    if not found.items:
        if job.by == "value":
            raise UsageError("There are no items to map.")
        raise UsageError(f"There is not one {job.by} to map. Check the sources, or use another --by.")
    return found


def _already_submitted(store: Store, instruction: str, held: Sequence[Document]) -> str | None:
    """After closing the laptop, people run the same command again."""
    texts = {document.hash for document in held}
    for run_id, _, question in batches.uncollected(store):
        theirs = documents.by_seq(store, runs.document_seqs(store, run_id)) if question == instruction else []
        if texts.intersection(document.hash for document in theirs):
            return str(run_id)
    return None


def _refuse_if_dear(found: Estimate, limits: Limits) -> None:
    """A cap that the user chose is a wish to spend up to it. The default one is not."""
    if limits.max_cost is None and found.cost_low_usd and found.cost_high_usd and found.cost_low_usd > DEFAULT_MAX_COST:
        raise UsageError(
            f"These {found.items:,} items will cost about ${found.cost_low_usd:,.2f} to ${found.cost_high_usd:,.2f}, "
            f"which is over the default cap of ${DEFAULT_MAX_COST:g}, so nothing was spent. To go ahead, add "
            f"--max-cost {math.ceil(found.cost_high_usd)}. To try a few first, add --sample 20."
        )
