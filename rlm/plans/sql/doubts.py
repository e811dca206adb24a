"""Finds why a query that ran may still not answer its question, in words that a small model can act on."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from rlm.errors import UsageError
from rlm.plans.sql.wording import asked_for_each, asks_for_one_number, files_named
from rlm.sql.database import Database, Result
from rlm.sql.description import spelt
from rlm.sql.runner import Job

_MOST_CONDITIONS = 6
_CONDITION = re.compile(r"""(?P<column>\w+|"[^"]+") (?:[<>]=?|=|I?LIKE) (?:'(?:[^']|'')*'|-?\d[\d.]*)""", re.IGNORECASE)
_AGGREGATE = re.compile(r"\b(?:count|sum|avg|min|max|median)\w*\(", re.IGNORECASE)
_BRACKETED = re.compile(r"'[^']*'|\([^()]*\)|\bBETWEEN \S+ AND\b", re.IGNORECASE)
_LOOSE_OR = re.compile(r"\bOR\b.*\bAND\b|\bAND\b.*\bOR\b", re.IGNORECASE | re.DOTALL)
_LEVEL = re.compile(r"\blevel = '(\w{3})\w*'")
_ONE_SOURCE = re.compile(r"\bsource = '([^']+)'")
_COUNTS = re.compile(r"SELECT (?:count|sum)\([^()]*\)\s+FROM\b", re.IGNORECASE)
_GROUPED = re.compile(r"\bGROUP BY ([^()]+?)(?= (?:HAVING|ORDER|LIMIT)\b|\s*\Z)", re.IGNORECASE)


def wrong_shape(question: str, query: str, result: Result) -> str:
    """What is likely wrong with a query that found something, or nothing."""
    if _LOOSE_OR.search(_BRACKETED.sub(" ", query)):
        return "It has OR and AND with no brackets, and AND binds first. Use IN, or brackets."
    if result.total > 1 and asks_for_one_number(question) and not _AGGREGATE.search(query):
        return f"The question asks for one number, and the query gave {result.total:,} rows. Count or add them up."
    grouped = _GROUPED.search(query)
    if result.total == 1 and (group := asked_for_each(question)):
        asked = f"The question asks about each {group}, and the query"
        if (kept := _ONE_SOURCE.search(query)) and not files_named(question, [kept[1]]):
            by = grouped[1] if grouped else "source"
            return f"{asked} reads only {kept[1]}. Remove {kept[0]}, select {by} as well, and GROUP BY {by}."
        if len(result.columns) == 1:
            return f"{asked} gave one value. GROUP BY what tells each {group}, and select that as well."
    if result.total > 1 and grouped and all(map(_AGGREGATE.match, result.columns)):
        return f"Its rows do not say what each is for. Select {grouped[1]} as well."
    return ""


def must_count(question: str, query: str) -> bool:
    """Whether the query that replaces this one is to be one count or sum."""
    return asks_for_one_number(question) and bool(_COUNTS.match(query) or not _AGGREGATE.search(query))


def unasked_level(question: str, query: str) -> str:
    """The query's condition on a level that the question does not name, or nothing."""
    found = _LEVEL.search(query)
    return found[0] if found and found[1].lower() not in question.lower() else ""


def unmet_conditions(database: Database, job: Job, query: str, columns: Mapping[str, list[str]]) -> Iterator[str]:
    """The query's plain conditions that no row meets, even alone. `columns` are those of each table."""
    named = [table for table in columns if re.search(rf"(?i)\b{re.escape(table)}\b", query)]
    for condition in list(_CONDITION.finditer(query))[:_MOST_CONDITIONS]:
        tables = [table for table in named if condition["column"].strip('"') in columns[table]]
        tests = (f"SELECT 1 FROM {spelt(table)} WHERE {condition[0]} LIMIT 1" for table in tables)
        with suppress(UsageError):  # It is only a hint.
            if tables and not any(database.query(test, job).rows for test in tests):
                yield condition[0]
        job.check()
