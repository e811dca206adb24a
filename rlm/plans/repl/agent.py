"""The loop of the root and of its children: ask the model, run its code, show it the output."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from rlm.engine.caller import Purpose
from rlm.engine.context import ROOT, RunContext
from rlm.engine.output_limits import least_thinking
from rlm.models.protocol import BYTES_PER_TOKEN, ModelError, Reply, Request, Tier
from rlm.plans.repl import first_edition, spending
from rlm.plans.repl.functions import AgentFunctions
from rlm.plans.repl.history import Exchange, History, conversation
from rlm.plans.repl.overview import overview
from rlm.plans.repl.replies import Parsed, parse
from rlm.plans.repl.review import Review
from rlm.repl import Cell, Limits, Repl, python_gaps, python_libraries
from rlm.runs.budget import LimitReached, Stopped, input_bound, worst
from rlm.runs.events import AnswerHeld, CellBegan, CellEnded, TurnBegan
from rlm.runs.excerpts import as_text, head_and_tail
from rlm.runs.journal import Replayed
from rlm.runs.schema import conform

_OUTPUT_CHARS = 8000
_MOST_FLAWS = 3
_MOST_FAILURES = 10
_LEAST_OUTPUT = 512
_CLOSING_OUTPUT = 2048
_CLOSING_SHARE = 0.15
_BRIEF_CHARS = 900
_WIND_DOWN_SHARE = 0.25
_OUT_OF_TIME = "[The cell was stopped, as the run is out of time. All variables are gone.]"


@dataclass
class Step:
    """What came of one reply."""

    parsed: Parsed
    cells: list[dict[str, Any]] = field(default_factory=list)
    final: bool = False
    answer: Any = None
    problems: list[str] = field(default_factory=list)
    objection: str = ""
    """Why its answer goes back to the model."""


class Agent:
    def __init__(self, run: RunContext, name: str, tier: Tier, question: str, context: Any = None) -> None:
        self._run = run
        self._name = name
        self._tier = tier
        self._question = question
        self._context = context
        self._is_root = name == ROOT
        self._depth = name.count("/")
        self._spec = run.models[tier]
        self._schema = run.schema if self._is_root else None
        self._output_chars = min(_OUTPUT_CHARS, int(self._spec.context_window * BYTES_PER_TOKEN / 8))
        self._least_closing_output = _LEAST_OUTPUT + least_thinking(self._spec)
        self._flaws = self._failures = 0
        self._worked = False
        self._last_output = ""
        self.review = Review(run, name, question)

    async def answer(self) -> Any:
        sandbox = self._run.settings.sandbox
        limits = Limits(memory_mb=sandbox.memory_mb, cell_seconds=sandbox.cell_seconds, output_chars=self._output_chars)
        functions = AgentFunctions(self._run, self._name, self._depth, self._spawn, self.review).table()
        # A resumed run keeps its first words, whatever has happened to the templates and the limits since.
        system, task = await self._run.journal.remembered(self._opening, self._name, "opening")
        self._history = History(self._spec, self._run.prompts, system, task)
        self.review.evidence.was_given(task)
        tools = list(self._run.spec.tools)
        async with Repl(
            self._run.sandbox,
            functions,
            limits,
            tools=tools,
            context=self._context,
            with_libraries=self._run.spec.edition > 1,
        ) as self._repl:
            try:
                return await self._loop()
            except (Stopped, ModelError):
                if not self.review.waiting:
                    raise
                # An answer that was sent back stands if the model cannot be asked again, or has no more to say.
                return self.review.answer

    async def _loop(self) -> Any:
        run = self._run
        try:
            for number in range(1, run.budget.limits.max_turns + 1):
                self._begin(number)
                reply = await self._ask(first=number == 1)
                self._hold_back(reply)
                step = await self._act(number, reply)
                if step.final and await self._stands(number, reply, step):
                    return step.answer
                self._check_progress(step, reply)
                spent = await spending.spent(run, self._name) if self._is_root else ""
                feedback = "\n\n".join(filter(None, [run.prompts.render("feedback", step=step), step.objection, spent]))
                self._history.add(Exchange(number, reply.text.strip() or "(no reply)", feedback, reply.thought))
                if run.limit and self._is_root:
                    raise run.limit
            raise LimitReached("max_turns", run.budget.limits)
        except LimitReached as limit:
            if self.review.waiting or self._history.last is None or not (self._is_root or limit.reason == "max_turns"):
                raise
            return await self._close(self._history.last.number + 1, limit)

    def _begin(self, number: int) -> None:
        self._run.journal.doing(self._name, number, code=False)
        self._run.reporter.emit(TurnBegan(self._name, number))

    async def _ask(self, *, first: bool) -> Reply:
        while True:
            try:
                return await self._run.caller.ask(
                    self._name, self._tier, self._history.request(), Purpose(_LEAST_OUTPUT)
                )
            except ModelError as error:
                if error.fault != "too_long" or first or not self._history.shrink():
                    raise

    async def _act(self, number: int, reply: Reply, *, closing: bool = False) -> Step:
        step = Step(parse(reply))
        self._run.journal.doing(self._name, number, code=True)
        self.review.begin_reply(step.parsed.cells)
        recorded = first_edition.recorded_errors(self._run, self._name, number, reply)
        for code in step.parsed.cells:
            self._run.reporter.emit(CellBegan(self._name, code))
            self._run.journal.turn(self._name, number, reply.text, [*step.cells, _record(code, "", None)])
            cell = await (self._repl.run(code) if closing else self._run_in_time(code))
            if cell.failed and code in recorded:
                cell = replace(cell, output=recorded[code])
            self._run.reporter.emit(CellEnded(self._name, cell.output, cell.failed))
            step.cells.append(_record(code, cell.output, cell.failed))
            self._history.variables = cell.variables
            self.review.ran(code, cell)
            if cell.final:
                step.answer, step.problems = conform(cell.value, self._schema)
                step.final = not step.problems
            if cell.final or cell.failed:
                break
        self._run.journal.turn(self._name, number, reply.text, step.cells)
        return step

    async def _stands(self, number: int, reply: Reply, step: Step) -> bool:
        """Checks the step's answer, and holds it if there is cause and a turn to spare."""
        run = self._run
        await self.review.check(step.answer)
        if number < run.budget.limits.max_turns and not run.limit:
            step.objection = self.review.objection()
        if step.objection:
            step.cells[-1]["held"] = step.objection
            run.journal.turn(self._name, number, reply.text, step.cells)
            run.reporter.emit(AnswerHeld(self._name, step.objection))
        return not step.objection

    async def _run_in_time(self, code: str) -> Cell:
        """Runs a cell, and stops it at the deadline.

        A busy cell must not use up the time that is held back for the closing answer.
        """
        budget = self._run.budget
        stop, end = budget.deadline(closing=False), budget.deadline(closing=True)
        if self._is_root and stop is not None and end is not None:
            # A cell whose calls and children have just been cut off needs a moment to keep what they finished.
            stop += (end - stop) * _WIND_DOWN_SHARE
        try:
            async with asyncio.timeout_at(stop) as clock:
                return await self._repl.run(code)
        except TimeoutError:
            if not clock.expired():
                raise
        self._run.reached(LimitReached("timeout", budget.limits))
        return Cell(_OUT_OF_TIME, failed=True, final=False, value=None, variables=())

    def _check_progress(self, step: Step, reply: Reply) -> None:
        self._flaws = self._flaws + 1 if step.parsed.flaw else 0
        self._worked |= any(not cell["failed"] for cell in step.cells)
        if step.cells:
            self._failures = self._failures + 1 if step.cells[0]["failed"] else 0
            self._last_output = step.cells[-1]["output"]
        if isinstance(reply, Replayed):
            # Or a resumed agent would give up at the same turn again, without asking the model anything.
            self._flaws = self._failures = 0
        # A refusal that has a reason is a filter's, which would only give it again.
        if reply.stop == "refusal" and self._flaws and (reply.refusal or self._flaws >= _MOST_FLAWS):
            raise self._stuck(
                f"{reply.refused}.", "Harmless work can set off a model's filter. Name another --root-model."
            )
        if self._flaws >= _MOST_FLAWS and step.parsed.flaw == "cut":
            raise self._stuck(
                f"was cut at the output limit in {_MOST_FLAWS} turns in a row.",
                "Lower --effort, or raise this model's max_output_tokens in config.yaml.",
            )
        if self._flaws >= _MOST_FLAWS:
            flaw = self._run.prompts.render("flaw", flaw=step.parsed.flaw)
            raise self._stuck(f"gave no code to run in {_MOST_FLAWS} replies in a row. The last time: {flaw}")
        if self._failures >= _MOST_FAILURES:
            raise self._stuck(f"wrote {self._failures} cells in a row that failed. {self._last_error()}")

    def _last_error(self) -> str:
        return f"The last error: {head_and_tail(self._last_output.strip(), 400)}" if self._failures else ""

    def _stuck(self, what: str, remedy: str = "Use a stronger root model, or --plan lookup.") -> Exception:
        message = f"{self._spec.name} {what}".strip()
        if self._is_root:
            return Stopped("no_progress", f"{message}\n{remedy}")
        return ModelError(f"The child gave no answer: {message}", "rejected")

    async def _spawn(self, name: str, tier: Tier, question: str, context: Any) -> Any:
        async with self._run.sandboxes[self._depth + 1]:
            self._run.journal.child(name, question)
            child = Agent(self._run, name, tier, question, context)
            answer = await child.answer()
            self.review.inherit(child.review)
            return answer

    async def _opening(self) -> tuple[str, str]:
        run = self._run
        system = run.prompts.render(
            "system",
            levels=run.budget.limits.max_depth - self._depth,
            output_chars=self._output_chars,
            prompt_chars=min(200_000, run.models["subcall"].context_window * 2),
            tools=list(run.spec.tools.values()),
            gaps=python_gaps(run.sandbox),
            libraries=python_libraries(run.sandbox),
        )
        task = run.prompts.render(
            "task",
            question=self._question,
            corpus=await asyncio.to_thread(overview, run.corpus, run.spec.skipped),
            given=None if self._context is None else (type(self._context).__name__, len(as_text(self._context))),
            is_root=self._is_root,
            schema=self._schema,
            earlier=run.spec.earlier if self._is_root else [],
            max_turns=run.budget.limits.max_turns,
            budget=spending.terms(run) if self._is_root else "",
        )
        return system, task

    def _closings(self, reason: str, last: Exchange) -> tuple[Request, Request]:
        """The request for a closing answer: after the whole conversation, and after the least that will do."""
        variables = head_and_tail(", ".join(self._history.variables), _BRIEF_CHARS // 2)
        words = self._run.prompts.render("closing", reason=reason, variables=variables)
        brief = last.shortened(_BRIEF_CHARS)
        system = self._run.prompts.render("closing_system", schema=self._schema)
        texts = [self._question, brief.reply, f"{brief.feedback}\n\n{words}"]
        return self._history.request(words), conversation(system, texts)

    def _hold_back(self, reply: Reply) -> None:
        """Reserves budget for the root's closing answer.

        It is sized before the cell runs, so with room for output and variables that do not exist yet.
        """
        if self._is_root:
            whole, brief = map(input_bound, self._closings("", Exchange(0, reply.text, "")))
            whole += len(reply.text.encode()) + self._output_chars + (reply.thought.tokens if reply.thought else 0)
            wanted = worst(self._spec, whole, _CLOSING_OUTPUT + 4 * least_thinking(self._spec))
            least = worst(self._spec, brief + 2 * _BRIEF_CHARS, self._least_closing_output)
            self._run.budget.hold_back(wanted, least, _CLOSING_SHARE)

    async def _close(self, number: int, limit: LimitReached) -> Any:
        """Asks for the best answer so far."""
        run, last = self._run, self._history.last
        assert last is not None
        if not self._worked and limit.reason == "max_turns":
            raise self._stuck(f"ran no code that worked in {last.number} turns. {self._last_error()}")
        if self._is_root:
            run.reached(limit)
        else:
            run.cut_short = run.cut_short or limit
        self._begin(number)
        whole, brief = self._closings(str(limit), last)
        fits = not run.budget.blocker(
            worst(self._spec, input_bound(whole), self._least_closing_output), closing=self._is_root
        )
        purpose = Purpose(_LEAST_OUTPUT // 2, spare=self._is_root, replay=not self._is_root)
        try:
            reply = await run.caller.ask(self._name, self._tier, whole if fits else brief, purpose)
        except ModelError as error:
            if error.fault != "too_long" or not fits:
                raise
            reply = await run.caller.ask(self._name, self._tier, brief, purpose)
        step = await self._act(number, reply, closing=self._is_root)
        if step.parsed.flaw in ("no_code", "final_in_prose") and step.parsed.prose:
            step.answer, step.problems = conform(step.parsed.prose, self._schema)
            step.final = not step.problems
        if step.final:
            await self.review.check(step.answer, in_prose=not step.cells)
        if self.review.verdict:
            return self.review.answer
        if not self._is_root:
            raise self._stuck(f"reached its limit of {last.number} turns.")
        errors = [head_and_tail(cell["output"].strip(), 300) for cell in step.cells if cell["failed"]]
        run.warn(" ".join(["The closing turn gave no valid answer.", *step.problems, *errors]))
        return None


def _record(code: str, output: str, failed: bool | None) -> dict[str, Any]:
    """A cell as it is stored. `failed` is None while the cell runs."""
    return {"code": code, "output": output, "failed": failed}
