"""The jobs that the release left half done, and the scripted models that serve them.

The stored journal holds these replies, so changing one means writing the store again.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import rlm
from tests.scripts import cell, mapping, pack_of

CHILD_QUESTIONS = ("Count the errors.", "Count the tickets.")
CHILD_TURNS = ("n = grep('ERROR|ticket').total\nprint(n, search('ferry', limit=1))", "FINAL(n)")
ROOT_TURNS = (
    cell(
        "print(docs, len(context))\n"
        "by_name = {doc.source.rpartition('/')[2]: doc for doc in docs}\n"
        "log, table = by_name['app.log'], by_name['tickets.csv']\n"
        "print(log, log.times, log.lines(), log.lines(2, 4), log[:60], table.rows(), table.rows()[1])"
    ),
    cell(
        "errors = grep('ERROR', limit=3)\n"
        "print(errors.total, errors, errors[0], dict(errors[0]), grep(r' (INFO|ERROR) ', count_by=1))\n"
        "print(search('lighthouse'), patterns(log), patterns(errors)[0], chunks(30_000)[:2])\n"
        "print(rank('ferry', ['a bus', 'a ferry']))"
    ),
    "Nothing to run in this turn.",
    cell(
        "cited = cite(errors[0])\n"
        "print(cited, [cited], f'{cited}', cite('The ferry leaves at noon.'))\n"
        "print(SHOW_VARS())\n"
        "cite(errors[1])"
    ),
    cell("print(errors[0].no_such_field)"),
    cell("print(log[:20_000])"),
    cell(
        "said = [llm_query('one'), *llm_query_batched(['two', 'three'], model='bulk')]\n"
        "teams = llm_map(table.rows()[:6], 'Which team, in the REPL?', labels=['billing', 'auth'])\n"
        "print(said, teams)"
    ),
    cell(f"first = rlm_query({CHILD_QUESTIONS[0]!r})\nprint(first)"),
    cell(f"second = rlm_query({CHILD_QUESTIONS[1]!r})\nprint(second, llm_query('four'))"),
    cell("FINAL({'errors': errors.total, 'said': said, 'teams': teams, 'children': [first, second]})"),
)
DAYS = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}


def team(text):
    return "auth" if "password" in text else "billing"


def _child_question(seen):
    return next((question for question in CHILD_QUESTIONS if question in seen.messages[0]["content"]), None)


def _repl(seen):
    if "Which team" in seen.system:
        return mapping(team)(seen)
    if "```repl" not in seen.system:
        return seen.prompt.upper()
    return cell(CHILD_TURNS[seen.turn]) if _child_question(seen) else ROOT_TURNS[seen.turn]


def _repl_work(seen):
    if "Which team" in seen.system:
        return _tickets(seen)
    if "```repl" not in seen.system:
        return [f"prompt: {seen.prompt[:40]}"]
    return [f"{_child_question(seen) or 'Root'} turn {seen.turn}"]


def _notes(text):
    found = re.findall(r"ERROR worker \d+ timed out", text)
    return {"notes": f"{len(found)} errors", "quotes": found[:1]} if found else None


def _scan(seen):
    if seen.model == "bulk":
        return mapping(_notes)(seen)
    total = sum(int(json.loads(line)["notes"].split()[0]) for line in seen.prompt.splitlines())
    return json.dumps({"answer": f"{total} errors", "quotes": [1]})


def _scan_work(seen):
    return [f"chunk: {text[:80]}" for _, text in pack_of(seen)] if seen.model == "bulk" else ["merge"]


def _lookup(seen):
    quote = ("The ferry sails at dawn.", "The ferry leaves at noon.")[seen.turn]
    return json.dumps({"quote": quote, "answer": quote[-8:-1]})


def _days(text):
    found = re.search(r"(\d+) days", text)
    return {"quote": found[0], "result": {"days": int(found[1])}}


def _tickets(seen):
    return [re.search(r"ticket \d+", text)[0] for _, text in pack_of(seen)]


@dataclass(frozen=True)
class Job:
    start: Callable
    """Runs it in the session `audit`, or on the file `tickets.csv` of the current folder."""
    script: Callable
    work: Callable
    """Names the turns, prompts or items that a request pays for, however it is worded."""
    answered: int | None = None
    """How many requests the release got answered before its provider failed. With None it stopped at a limit."""


def _models(api):
    return {"root_model": f"{api}:root", "subcall_model": f"{api}:sub", "bulk_model": f"{api}:bulk"}


def _run(question, api, **fixed):
    return lambda **options: rlm.run(question, session="audit", concurrency=1, **_models(api), **fixed, **options)


def _map(instruction, api, **fixed):
    return lambda **options: rlm.map(
        instruction, ["tickets.csv"], pack=5, concurrency=1, **_models(api), **fixed, **options
    )


LABELS = ["billing", "auth"]
JOBS = {
    # The provider failed in the second child's last turn.
    "repl-openai": Job(_run("What went wrong?", "openai", max_turns=12), _repl, _repl_work, 16),
    "repl-anthropic": Job(_run("What went wrong?", "anthropic", max_turns=8), _repl, _repl_work),
    "scan": Job(_run("How many errors?", "openai", plan="scan"), _scan, _scan_work, 2),
    "lookup": Job(
        _run("When does the ferry leave?", "anthropic", plan="lookup"), _lookup, lambda seen: [f"turn {seen.turn}"], 1
    ),
    "map-labels": Job(_map("Which team?", "openai", labels=LABELS, out="teams.csv"), mapping(team), _tickets, 3),
    "map-schema": Job(_map("How long?", "anthropic", schema=DAYS, cite=True), mapping(_days, whole=True), _tickets, 3),
    "batch-openai": Job(_map("Whose is it?", "openai", labels=LABELS, batch=True), mapping(team), _tickets),
    "batch-anthropic": Job(_map("Who owns it?", "anthropic", labels=LABELS, batch=True), mapping(team), _tickets),
}
FINISHED_MAP = Job(_map("Who answers it?", "anthropic", labels=LABELS), mapping(team), _tickets)


def resume(name, run_id):
    """Resumes with room to finish."""
    options = {"max_turns": 12} if name.startswith("repl") else {"timeout": 100} if name.startswith("batch") else {}
    return rlm.resume(run_id, **options)


def work_done(job, provider):
    return sorted(unit for seen in provider.requests for unit in job.work(seen))
