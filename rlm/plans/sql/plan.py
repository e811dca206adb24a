"""Asks for a query, runs it, and hands back a fault once."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rlm.engine.context import ROOT, RunContext
from rlm.errors import UsageError
from rlm.ingest.tables.columns import listed
from rlm.models.catalog import ModelSpec
from rlm.models.local import DEFAULT_MODEL
from rlm.models.protocol import Message, Request, Tier
from rlm.plans.base import Plan, PlanResult, Proposal
from rlm.plans.lookup.finding import NOT_FOUND
from rlm.plans.sql.doubts import must_count, unasked_level, unmet_conditions, wrong_shape
from rlm.plans.sql.tables import show_tables
from rlm.runs.budget import Stopped
from rlm.runs.excerpts import as_text
from rlm.runs.schema import problems
from rlm.sql.database import Result
from rlm.sql.runner import Job

T = TypeVar("T")
Objection = dict[str, Any]
"""What the template `sql_retry` is filled with."""

_MOST_ROWS = 1000
_MOST_TABLE_CHARS = 60_000
_HOSTED_TOKENS, _LOCAL_TOKENS = 4096, 300

# Outside quotes there is no second statement, no comment and no Markdown.
_GRAMMAR = r"""
root ::= {opening} part+ ";"
part ::= [^;`'"#-] | "-" [^;`'"#-] | "'" [^'\n]* "'" | "\"" [^"\n]+ "\""
""".strip()
_ANY_QUERY = r'("SELECT" | "WITH") [ \n]'
_ONE_NUMBER = '"SELECT " ("count(" | "sum(") [a-zA-Z0-9_.* ]+ ") FROM "'
_REPLY = {
    "type": "object",
    "properties": {"query": {"type": ["string", "null"]}},
    "required": ["query"],
    "additionalProperties": False,
}
_NO_OBJECTION: Objection = dict.fromkeys(["error", "elsewhere", "shape", "unmet", "level"])
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_NO_COLUMN = re.compile(r'There is no column "(.*?)"')
_LITERAL = re.compile(r"'(?:[^']|'')*'")


class SqlPlan(Plan):
    def warnings(self, models: Mapping[Tier, ModelSpec]) -> list[str]:
        if models["root"].id == DEFAULT_MODEL:
            return ["This model's queries are often wrong. Read the query, or use --model local:large."]
        return []

    async def prepare(self, proposal: Proposal) -> None:
        database = proposal.corpus.database
        if not await asyncio.to_thread(lambda: database.named_tables() or database.logs()):
            raise UsageError("No source is a table or a log, so there is nothing to query. Leave --plan sql out.")

    async def run(self, run: RunContext) -> PlanResult:
        tables = await _tables(run)
        model = run.models["root"]
        schema = None if run.schema is None else json.dumps(run.schema)
        system = run.prompts.render("sql_system", **tables, as_json=not model.can.grammar, schema=schema)
        task = run.prompts.render("sql_question", **tables, question=run.question, earlier=run.spec.earlier)
        messages = [Message("user", task)]
        doubted: tuple[str, Result] | None = None
        opening = _ANY_QUERY
        for last in (False, True):
            reply = await run.ask("root", _request(model, system, messages, opening))
            if reply.stop == "refusal":
                raise Stopped("error", f"{model.name} refused to answer. Reword the question, or name another model.")
            if (query := _parse(reply.text)) is None:
                break
            try:
                result = await _run_query(run, query, cut=reply.stop == "length")
                objection = await _objection(run, query, result, tables, system)
                if not objection:
                    if doubted and _is_nothing(doubted[1]):
                        run.warn(
                            f"A first query found nothing, and this is the model's second. The first: {doubted[0]}"
                        )
                    return PlanResult(_answer(run, query, result))
                doubted = query, result
            except UsageError as error:
                if last and not doubted:
                    message = f"The model's query failed twice. {error}\n{query}\nWrite it yourself with rlm sql."
                    raise Stopped("error", message) from None
                objection = {"error": str(error), "elsewhere": _elsewhere(str(error), query, tables)}
            # While it mends something else, a small model often forgets to count.
            opening = _ONE_NUMBER if must_count(run.question, query) else _ANY_QUERY
            correction = run.prompts.render("sql_retry", **_NO_OBJECTION | objection)
            messages += [Message("assistant", reply.text.strip() or "(nothing)"), Message("user", correction)]
        if doubted and not _misfit(run, doubted[1]):
            if not _is_nothing(doubted[1]):
                shape = wrong_shape(run.question, *doubted)
                run.warn(f"The model's query may not answer the question. {shape.partition('. ')[0]}.")
            return PlanResult(_answer(run, *doubted))
        run.warn("The model found nothing in the tables that answers the question.")
        return PlanResult(NOT_FOUND)


PLAN = SqlPlan()


async def _tables(run: RunContext) -> dict[str, Any]:
    """The tables as the model is shown them.

    It is journalled, as a table that was only sampled may be whole when the run resumes.
    """
    # Half of the window, at a cautious two characters a token.
    room = min(run.models["root"].context_window, _MOST_TABLE_CHARS)

    async def compute() -> dict[str, Any]:
        return await _in_thread(run, lambda job: show_tables(run.corpus.database, job, run.question, room))

    tables: dict[str, Any] = await run.journal.remembered(compute, ROOT, "tables")
    if tables["left_out"]:
        run.warn(f"The model was not shown these tables, which do not fit its window: {listed(tables['left_out'])}.")
    for problem in tables["problems"]:
        run.warn(f"A table could not be made. {problem}")
    if not tables["definitions"]:
        raise Stopped("error", "No table can be shown to the model. Name one with a larger window, or use rlm sql.")
    return tables


async def _in_thread(run: RunContext, work: Callable[[Job], T]) -> T:
    job = Job(run.settings.sandbox.cell_seconds, run.settings.sandbox.memory_mb, run.reporter.progress)
    try:
        return await asyncio.to_thread(work, job)
    finally:
        job.cancel()


def _request(model: ModelSpec, system: str, messages: list[Message], opening: str) -> Request:
    if model.can.grammar:
        grammar = _GRAMMAR.format(opening=opening)
        return Request(tuple(messages), system, min(_LOCAL_TOKENS, model.max_output_tokens), grammar=grammar)
    return Request(tuple(messages), system, min(_HOSTED_TOKENS, model.max_output_tokens), schema=_REPLY)


def _parse(reply: str) -> str | None:
    """The query in a reply, or None if the model declines.

    A provider that enforces no schema may let the query come bare or fenced.
    """
    text = reply.rpartition("</think>")[2].strip()
    text = fenced[1] if (fenced := _FENCED.search(text)) else text
    try:
        query = json.loads(text, strict=False)["query"]
    except (ValueError, KeyError, TypeError):
        query = text
    return None if query is None else str(query).strip().rstrip(";")


async def _run_query(run: RunContext, query: str, *, cut: bool) -> Result:
    if cut:
        raise UsageError("The query was cut off at the limit on a reply's length.")
    result = await _in_thread(run, lambda job: run.corpus.database.query(query, job, _MOST_ROWS))
    if not result.documents:
        raise UsageError("The query reads no table, so its result would be a guess.")
    return result


def _elsewhere(fault: str, query: str, tables: Mapping[str, Any]) -> list[str]:
    """Where a column that the query missed is, among the tables that it did not name."""
    missing = _NO_COLUMN.search(fault)
    holders = (name for name, columns in tables["columns"].items() if missing and missing[1] in columns)
    return [f"{name}.{missing[1]}" for name in holders if missing and not re.search(rf"\b{name}\b", query)]


async def _objection(run: RunContext, query: str, result: Result, tables: Mapping[str, Any], shown: str) -> Objection:
    """Why a query that ran goes back, or nothing.

    A count of zero does only if it rests on a text that the model guessed, or on a condition that no row meets.
    """
    if not _is_nothing(result):
        # A model that can write code means the shape that it asks for.
        small = run.schema is None and not run.models["root"].can.write_code
        shape = wrong_shape(run.question, query, result) if small else ""
        return {"shape": shape} if shape else {}
    database = run.corpus.database
    unmet = await _in_thread(run, lambda job: list(unmet_conditions(database, job, query, tables["columns"])))
    guessed = any(literal not in shown for literal in _LITERAL.findall(query))
    empty = all(value is None for row in result.rows for value in row)
    return {"unmet": unmet, "level": unasked_level(run.question, query)} if unmet or guessed or empty else {}


def _is_nothing(result: Result) -> bool:
    values = [value for row in result.rows for value in row]
    return not any(values) if len(result.rows) == 1 else all(value is None for value in values)


def _readings(result: Result) -> list[Any]:
    """The result as a value, as one row, as rows and as a column, as far as it can be each. The plainest is first."""
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    column = [[value for (value,) in result.rows]] if len(result.columns) == 1 else []
    if len(rows) != 1:
        return [rows, *column]
    return [*(values[0] for values in column), rows, rows[0], *column]


def _misfit(run: RunContext, result: Result) -> list[str]:
    faults = [problems(reading, run.schema) for reading in _readings(result)] if run.schema is not None else [[]]
    return min(faults, key=len)


def _answer(run: RunContext, query: str, result: Result) -> Any:
    """Cites the query, and passes on what a reader of its result must know."""
    if faults := _misfit(run, result):
        raise UsageError(f"The result does not fit the schema: {'; '.join(faults)}.")
    readings = _readings(result)
    answer = next(one for one in readings if run.schema is None or not problems(one, run.schema))
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    run.citations.add_query(query, as_text(rows), result.documents[0])
    for document in result.documents:
        run.journal.reads.add("scanned", document, 0, document.chars)
    for note in result.notes:
        run.warn(note)
    if len(rows) <= 1 and not any(value for row in result.rows for value in row):
        run.warn("No row matched the query, or its result is zero. Check that its conditions are those that you meant.")
    if result.total > len(rows):
        run.warn(f"These are the first {len(rows):,} of {result.total:,} rows. rlm sql QUERY --out FILE gives all.")
    return answer
