"""The command `rlm eval`."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from rlm.cli import options as o
from rlm.cli.meter import Meter
from rlm.cli.output import EXIT_STATUS, amount, command_line, dollars, plural, say, say_json, table, tell
from rlm.errors import UsageError
from rlm.plans import plan_names

if TYPE_CHECKING:
    from rlm.evals.results import EvalResult, Row, Trial

_UNSCORED = {"cut_short": "cut short", "provider_failed": "failed at the provider", "not_run": "not run"}
_HEADINGS = (
    "TOKENS",
    "METHOD",
    "TRIALS",
    "SCORE",
    "95% INTERVAL",
    "COST EACH",
    "TIME EACH",
    "PEAK CONTEXT",
    "TEXT SEEN",
)


def eval_(
    suite: Annotated[
        str | None, Argument(metavar="SUITE", help="needle, needles, chains, count, pairs, or a file of tasks.")
    ] = None,
    sizes: Annotated[list[str] | None, Option(metavar="N,N", help="In tokens. Default: 8K,128K.")] = None,
    methods: Annotated[
        list[str] | None,
        Option(
            metavar="A,B", help=f"{', '.join(plan_names('eval'))} or repl:DEPTH. Default: direct and the usual plan."
        ),
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", min=1, help="Tasks at each size (default 5), or the first N of a file.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Another seed gives other tasks. Default 0.")] = None,
    data: Annotated[str | None, Option(metavar="FILE", help="Labelled items for count and pairs.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Start over, as after a change to a prompt.")] = False,
    sandbox: o.Sandbox = None,
    model: o.Model = None,
    root_model: o.RootModel = None,
    subcall_model: o.SubcallModel = None,
    bulk_model: o.BulkModel = None,
    max_cost: o.MaxCost = None,
    max_calls: o.MaxCalls = None,
    max_total_tokens: o.MaxTokens = None,
    timeout: o.Timeout = None,
    max_turns: o.MaxTurns = None,
    concurrency: o.Concurrency = None,
    encoding: o.Encoding = None,
    json: o.Json = False,
) -> None:
    """Score plans and models on tasks with known answers. Limits are totals, and the same command resumes."""
    given = dict(locals())
    from rlm.api.blocking import CallingThread
    from rlm.cli.view import RunView
    from rlm.evals.launch import evaluate, list_suites
    from rlm.evals.options import EvalOptions
    from rlm.evals.results import EvalResult

    if not suite:
        raise UsageError(f"Name a suite. {list_suites()}")
    options = EvalOptions(suite, sizes or (), methods or (), trials, seed, data, encoding, fresh, given)
    thread, meter, results = CallingThread(), Meter(), []

    def hear(found: "Trial | EvalResult") -> None:
        if isinstance(found, EvalResult):
            results.append(found)
        else:
            meter.clear()
            meter.line(_trial_line(found))

    try:
        with meter:
            work = evaluate(options, partial(thread.post, RunView(meter)), partial(thread.post, hear))
            status = thread.wait_for(work).status
    finally:
        for result in results:
            (say_json if json else _show_table)(result)
            _show_ending(result, given)
    raise Exit(EXIT_STATUS[status])


def _size(tokens: int | None) -> str:
    from rlm.evals.options import size_name

    return size_name(tokens) if tokens else "-"


def _trial_line(trial: "Trial") -> str:
    task = f"{_size(trial.tokens)} task {trial.task}" if trial.tokens else f"line {trial.task}"
    outcome = _UNSCORED[trial.state] if trial.score is None else f"score {trial.score:.2f}"
    return f"{task}, {trial.method}: {outcome}, {dollars(trial.cost_usd)}, run {trial.run_id}"


def _cells(row: "Row") -> list[str]:
    scored = f"{row.scored} of {row.trials}" if row.scored < row.trials else str(row.scored)
    named = [_size(row.tokens), row.method, scored]
    if row.score is None:
        return named + ["-"] * (len(_HEADINGS) - len(named))
    share = row.share_read
    return [
        *named,
        f"{row.score:.2f}",
        f"{row.low:.2f} to {row.high:.2f}",
        dollars(row.cost_usd),
        f"{row.seconds:.1f} s",
        f"{row.peak_context:,}" if row.peak_context else "-",
        "-" if share is None else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}",
    ]


def _show_table(result: "EvalResult") -> None:
    table(_HEADINGS, list(map(_cells, result.rows)))
    states = Counter[str](trial.state for trial in result.trials)
    if unscored := [f"{states[state]:,} {words}" for state, words in _UNSCORED.items() if states[state]]:
        say(f"Left out of the scores: {', '.join(unscored)}.")


def _show_ending(result: "EvalResult", given: Mapping[str, Any]) -> None:
    tell(f"{result.status}: {plural(result.calls, 'call')}, {dollars(result.cost_usd)} in all")
    tell(f"The runs and their text ({amount(result.stored_bytes)} bytes) stay until: rlm delete {result.session_id}")
    if result.status == "complete":
        return tell("Without --fresh, the same command prints these results again at no cost. With it, it starts over.")
    raised = {str(result.stop_reason): result.raise_to} if result.raise_to else {}
    tell(f"{result.message}\nTo continue, without paying again for finished calls: {_command({**given, **raised})}")


def _command(given: Mapping[str, Any]) -> str:
    words = ["rlm", "eval", given["suite"]]
    for name, value in given.items():
        if name not in ("suite", "fresh") and value is not None and value is not False:
            text = ",".join(value) if isinstance(value, list) else f"{value:.12g}" if type(value) is float else value
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(text)])]
    return command_line(words)
