"""Shows a run: its events on stderr as they come, and its result at the end."""

from collections.abc import Callable
from textwrap import indent

from rlm.cli.answer import notes, print_answer
from rlm.cli.map_view import map_summary, show_map
from rlm.cli.meter import Meter
from rlm.cli.output import amount, dollars, plural, say, tell
from rlm.runs import events
from rlm.runs.results import RunResult
from rlm.runs.trajectory import Trajectory

_CODE_LINES = 20
_OUTPUT_LINES = 8
_LINE_CHARS = 200
_ROOT = "root"


class RunView:
    def __init__(self, meter: Meter) -> None:
        self.result: RunResult | None = None
        self.run_id = ""
        self._meter = meter
        self._turn = self._spent = self._cap = ""
        self._faults: set[str] = set()

    def __call__(self, event: events.Event) -> None:
        meter = self._meter
        match event:
            case events.Started():
                self._cap = f" of {_exact(event.max_cost)}" if event.max_cost is not None else ""
                meter.line(_opening(event), "bold")
            case events.Progressed():
                meter(event.label, event.done, event.total)
            case events.Ready():
                self.run_id = event.run_id
                meter.clear()
                meter.line(
                    f"run {event.run_id}: {plural(event.documents, 'document')}, {amount(event.chars)} characters"
                )
            case events.TurnBegan() if event.agent == _ROOT:
                self._turn = f"turn {event.number}"
                meter.line(f"{self._turn}  {self._spent}".strip(), "bold")
            case events.CellBegan() if event.agent == _ROOT:
                meter.code("\n".join(_shortened(event.code, _CODE_LINES)))
            case events.CellEnded() if event.agent == _ROOT:
                meter.clear()
                for line in _shortened(event.output, _OUTPUT_LINES):
                    meter.line(f"    {line}", "red" if event.failed else "dim")
            case events.AnswerHeld() if event.agent == _ROOT:
                for line in _shortened(event.message, _OUTPUT_LINES):
                    meter.line(f"    {line}", "yellow")
            case events.Called():
                self._spent = f"{plural(event.calls, 'call')}, {dollars(event.cost_usd)}{self._cap}"
                # Waiting on a provider must not look like a hang, and a thousand refusals need only one line.
                if event.error and event.error[:60] not in self._faults and event.retrying:
                    self._faults.add(event.error[:60])
                    meter.line(f"retrying: {event.error}", "yellow")
            case events.Submitted():
                meter.line(f"submitted {event.batch_id}: {plural(event.calls, 'call')}")
                meter.line(f"You can stop rlm while it waits. To collect the results: rlm resume {self.run_id}", "dim")
            case events.Proposed():
                meter.line("labels, proposed from a sample:", "bold")
                for label, meaning in event.labels.items():
                    meter.line(f"    {label}: {meaning}")
            case events.Warned():
                meter.line(f"warning: {event.message}", "yellow")
            case events.Finished():
                self.result = event.result
        meter.status = f"{self._turn}  {self._spent}".strip()


def _opening(event: events.Started) -> str:
    names = set(event.models.values())
    models = names.pop() if len(names) == 1 else ", ".join(f"{tier} {name}" for tier, name in event.models.items())
    caps = [] if event.max_cost is None else [_exact(event.max_cost)]
    caps += [f"{event.max_total_tokens:,} tokens"] if event.max_total_tokens else []
    return f"rlm: {models or 'small local judges'}; plan {event.plan}; cap {' and '.join(caps)}"


def _exact(cap: float) -> str:
    return f"${cap:.2f}" if cap == round(cap, 2) else f"${cap:g}"


def _shortened(text: str, most: int) -> list[str]:
    lines = [line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "..." for line in text.rstrip().splitlines()]
    if len(lines) <= most:
        return lines
    return [*lines[: most // 2], f"... {len(lines) - most:,} more lines ...", *lines[-(most // 2) :]]


def show_answer(result: RunResult, *, alone: bool = False) -> None:
    if result.plan == "map":
        show_map(result)
    else:
        print_answer(result, alone=alone)


def show_ending(result: RunResult, write: Callable[[str], None] = tell) -> None:
    usage, coverage = result.usage, result.coverage
    cached = f" ({plural(usage.cached, 'item' if result.plan == 'map' else 'answer')} cached)" if usage.cached else ""
    facts = [plural(usage.calls, "call") + cached]
    thinking = f" ({amount(usage.thinking_tokens)} of thinking)" if usage.thinking_tokens else ""
    lost = f" (up to {dollars(usage.lost_usd)} of it lost in flight)" if usage.lost_usd and usage.cost_usd else ""
    facts += [f"{amount(usage.input_tokens + usage.output_tokens)} tokens{thinking}", dollars(usage.cost_usd) + lost]
    facts += [f"{coverage.ok:,} of {plural(coverage.items, 'item')}"] if coverage.items else []
    facts += [f"{plural(len(result.unchecked), 'claim')} unchecked"] if result.unchecked else []
    for line in (*map_summary(result), *notes(result)):
        write(line)
    write(f"{result.status}: {', '.join(facts)}")
    if result.message:
        write(result.message)
    if result.resume_command:
        write(f"To continue: {result.resume_command}")


def show_trajectory(run: Trajectory) -> None:
    for turn in run.turns:
        if turn.agent == _ROOT:
            say(f"\nTurn {turn.number}\n{indent(turn.reply.strip(), '  ')}")
            for cell in turn.cells:
                say(indent(cell.output.rstrip(), "  | ", lambda _: True))
                if cell.held:
                    say(indent(cell.held, "  | "))
    if children := {turn.agent for turn in run.turns} - {_ROOT}:
        say(f"\nChildren: {len(children):,}. --json has their turns.")
    say()
    show_answer(run)
    say()
    for tier, used in run.usage.by_tier.items():
        say(f"{tier} {run.models[tier]}: {plural(used.calls, 'call')}, {dollars(used.cost_usd)}")
    for warning in run.warnings:
        say(f"warning: {warning}")
    show_ending(run, say)
