"""Decides whether an agent's answer stands, or goes back to the model first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rlm.engine.context import ROOT, RunContext
from rlm.plans.repl.citing import Citing
from rlm.repl import Cell
from rlm.runs.checking.checker import Doubt, as_unchecked
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.typed import Code, forgives_failed_cite


@dataclass(frozen=True, slots=True)
class Verdict:
    answer: Any
    doubts: list[Doubt]
    blind: bool
    """Whether the reply that gave it printed something new, which the model had then not seen."""
    guesses: dict[int, str]
    """As `Citing.guesses`."""


class Review:
    """Reviews one agent's answers.

    An answer goes back at most twice: once to show unseen output, and once for what did not check.
    """

    def __init__(self, run: RunContext, agent: str, question: str) -> None:
        doubted = [text for earlier in run.spec.earlier for text in earlier.unchecked] if agent == ROOT else []
        self.evidence = Evidence(question, doubted=doubted)
        self.citing = Citing(run, self.evidence)
        self.verdict: Verdict | None = None
        """On the latest answer."""
        self.waiting = False
        """Whether that answer went back, and no code has run since."""
        self._run = run
        self._agent = agent
        self._code = Code()
        self._outputs: set[str] = set()
        self._unseen = self._showed = self._doubted = False

    def begin_reply(self, cells: Sequence[str]) -> None:
        self._unseen = False
        self.citing.begin_reply(forgiving=forgives_failed_cite(cells))

    def ran(self, code: str, cell: Cell) -> None:
        self.waiting = False
        self._unseen |= cell.printed and cell.output not in self._outputs
        self._outputs.add(cell.output)
        self._code.add(code)
        self.evidence.ran(code)
        self.evidence.looked_for(self._code.conditions)
        self.evidence.saw(cell.output, self._code.printed)

    @property
    def answer(self) -> Any:
        return self.verdict.answer if self.verdict else None

    async def check(self, answer: Any, *, in_prose: bool = False) -> None:
        literals = None if in_prose else self._code.answered
        found = await self._run.check(self._agent, answer, self.evidence, literals)
        failed = {doubt[:2]: doubt for doubt in self.citing.failed}
        doubts = [*(doubt for doubt in found if doubt[:2] not in failed), *failed.values()]
        self.verdict = Verdict(answer, doubts, self._unseen, self.citing.guesses)

    def objection(self) -> str:
        """What to tell the model, or nothing if the answer stands."""
        verdict = self.verdict
        if verdict is None or self._run.spec.edition < 2:
            return ""
        # A turn more for each of many children would be dear, so what they leave unchecked is only marked. It goes
        # back to the root if that retypes it, but not if its code passes it on, which would run the children again.
        typed = " ".join([*self._code.answered.texts, *map(str, self._code.answered.numbers)])
        own = [doubt for doubt in verdict.doubts if doubt.text in typed or doubt.text not in self.evidence.doubted]
        doubts = own if self._agent == ROOT else self.citing.failed
        if verdict.blind and not self._showed:
            self._showed = self.waiting = True
            return self._run.prompts.render("unseen")
        if (doubts or verdict.guesses) and not self._doubted:
            self._doubted = self.waiting = True
            self.evidence.held(verdict.answer, (doubt.text for doubt in verdict.doubts))
            return self._run.prompts.render(
                "unchecked", doubts=doubts, guesses=list(verdict.guesses.values()), repl=True
            )
        return ""

    def inherit(self, child: "Review") -> None:
        self.evidence.doubted += [doubt.text for doubt in child.verdict.doubts] if child.verdict else []

    def conclude(self) -> dict[str, Any]:
        """The fields of the result that go with the root's answer. What else the user should know is a warning."""
        run, verdict = self._run, self.verdict
        if verdict is None:
            return {}
        if run.journal.reads.nothing and not run.citations.all:
            run.warn("The run read nothing: no code opened or searched the corpus, so the answer does not rest on it.")
        if verdict.blind and (self.waiting or not self._showed):
            run.warn("The model answered before it had seen what its last code printed.")
        for n, quote in verdict.guesses.items():
            run.warn(f"Citation {n} is the first of several places that have these words: {quote[:120]!r}.")
        citations = run.citations.supporting(verdict.answer, verdict.guesses)
        return {"citations": citations, "unchecked": as_unchecked(verdict.doubts)}
