"""Runs cells, one after another, in one Monty session."""

import re
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any, Protocol

from pydantic_monty import NOT_HANDLED, MontyRuntimeError, MontySession, MontySyntaxError

from rlm.repl.monty import gaps
from rlm.repl.monty.files import MemoryFolder
from rlm.repl.monty.objects import TEXT_METHODS, Objects, sent
from rlm.repl.monty.rewrite import BUILT_INS, OPERATIONS, PREFIX, Rewritten, rewrite
from rlm_sandbox import answers
from rlm_sandbox.channel import Host, encode
from rlm_sandbox.monty.operations import REPLACED
from rlm_sandbox.names.saving import Saver
from rlm_sandbox.names.text import ContextView, Reader, load_context
from rlm_sandbox.source import Source, frame, report
from rlm_sandbox.values import to_json

_MODULES = ("__init__", "answers", *(f"monty/{name}" for name in ("__init__", "namespace", "operations", "remote")))
_SERVED = {f"/rlm_sandbox/{name}.py": f"{name}.py" for name in _MODULES}
_ENVIRONMENT: dict[str, Callable[..., Any]] = {"os.environ": dict, "os.getenv": lambda _, default=None: default}
_NAMESPACE = PREFIX + "namespace"
_OPENING = f"""
from rlm_sandbox.monty import namespace as {_NAMESPACE}, operations as {PREFIX}operations, remote as {PREFIX}remote
from rlm_sandbox.monty.operations import {", ".join(f"{name} as {PREFIX}{name}" for name in OPERATIONS)}
{"; ".join(f"{PREFIX}{name} = {name}" for name in (*BUILT_INS, "isinstance", "dict"))}
{"; ".join(f"{name} = {PREFIX}operations.REPLACED[{name!r}]" for name in REPLACED)}
{PREFIX}remote.connect({PREFIX}host, {TEXT_METHODS!r})
answer = {_NAMESPACE}.answer
"""

# A cell is compiled here, though never run, and a stray backslash in it is not for rlm's user to see.
warnings.filterwarnings("ignore", module=r"<cell \d+>|<unknown>")


class Link(Host, Protocol):
    def begin_request(self) -> None:
        """Marks the start of a request from Monty. Raises KeyboardInterrupt if the cell is to stop."""

    def write(self, text: str) -> None: ...

    def sleep(self, seconds: float) -> None: ...


class Cells:
    def __init__(self, session: MontySession, link: Link, setup: dict[str, Any]) -> None:
        self._session, self._link, self._setup = session, link, setup
        self._folder = MemoryFolder()
        self._out = Saver(link, self._folder, setup["functions"])
        self._objects = Objects(link, setup["functions"], setup["tools"], self._out)
        self._built_in = [*self._objects.names, "FINAL", "SUBMIT", "FINAL_VAR", "SHOW_VARS"]
        self._stored_context = setup["context"] is None and {"corpus", "read_context"} <= set(setup["functions"])
        self._context_of: dict[str, Any] | None = None
        self._given: list[Any] = []
        self._feeds = 0
        self._sources: dict[str, tuple[int, list[str], Rewritten]] = {}
        self._requests: dict[str, Callable[..., Any]] = {
            **self._objects.requests,
            "poll": lambda: None,
            "give": self._give,
            "context": self._context,
            "context_view": lambda: self._context_of and ContextView(Reader(link), None, 0, self._context_of["chars"]),
        }
        look_up = f"lambda {PREFIX}name: {PREFIX}eval({PREFIX}name)"
        self._feed(f"{_OPENING}{_NAMESPACE}.offer({list(self._objects.names)!r}, {look_up})")
        if setup["context"] is not None:
            self._load_context()

    def run(self, code: str, number: int) -> dict[str, Any]:
        """The same report as `rlm_sandbox.worker` gives."""
        self._given = []
        self._objects.forget()
        error = self._attempt(code, number)
        variables, overwritten = self._feed(f"{_NAMESPACE}.conclude({PREFIX}locals())")
        if error and error.rpartition("\n")[2].startswith("NameError"):
            built_in = [*self._built_in, *(["context"] if self._stored_context else [])]
            error += "\n" + answers.known_names(built_in, [variable.partition(":")[0] for variable in variables])
        return {
            "kind": "done",
            "error": self._out.collect(error),
            "final": bool(self._given),
            "value": self._given[0] if self._given else None,
            "variables": variables,
            "overwritten": overwritten,
            "threads": False,
        }

    def _attempt(self, code: str, number: int) -> str | None:
        lines = code.split("\n")
        try:
            source, rewritten = Source(code, number), rewrite(code)
        except SyntaxError as error:
            return report([_frame(number, lines, error.lineno, "")] if error.lineno else [], "SyntaxError", error.msg)
        except (ValueError, RecursionError, MemoryError) as error:
            return report([], type(error).__name__, str(error))
        try:
            self._out.prepare()
            self._prepare(source)
            self._sources[f"<python-input-{self._feeds}>"] = (number, lines, rewritten)
            self._feed(f"{rewritten.code}\n{_NAMESPACE}.take_ready_answer(answer)")
        except RuntimeError as error:
            return report([], "RuntimeError", str(error))
        except (MontyRuntimeError, MontySyntaxError) as error:
            return self._explain(error)
        return None

    def _prepare(self, source: Source) -> None:
        # Once it is in use, an earlier cell's function may read it without this cell naming it.
        if self._stored_context and ("context" in source.global_names or self._context_of):
            known, self._context_of = self._context_of, self._link.call("corpus")
            if known != self._context_of:
                try:
                    self._load_context()
                except MontyRuntimeError:
                    self._context_of = known
                    raise
        code = [f"{name} = {_NAMESPACE}.built_in[{name!r}]" for name in self._built_in if name.isidentifier()]
        if source.fills_answer:
            code.append(f"if not {PREFIX}isinstance(answer, {PREFIX}dict): answer = {_NAMESPACE}.answer")
        self._feed("\n".join(code))

    def _load_context(self) -> None:
        self._feed(f"{_NAMESPACE}.load_context()")
        if "context" not in self._built_in:
            self._built_in.append("context")

    def _context(self) -> Any:
        return load_context(self._link, self._setup["memory_mb"]) if self._stored_context else self._setup["context"]

    def _give(self, value: Any) -> None:
        value = to_json(self._objects.unpacked(value))
        # An answer that cannot be sent must fail here, inside the cell.
        encode({"value": value})
        self._given.append(value)

    def _feed(self, code: str) -> Any:
        self._feeds += 1
        return self._session.feed_run(
            code,
            external_lookup={PREFIX + "host": self._answer},
            print_callback=lambda _, text: self._link.write(text),
            os=self._system_call,
            cwd="/",
        )

    def _answer(self, request: str, *arguments: Any) -> Any:
        self._link.begin_request()
        return sent(self._requests[request](*arguments))

    def _system_call(self, *, name: str, args: tuple[Any, ...], **rest: Any) -> Any:
        """Gives Monty its part of the REPL, out/, an empty environment and sleep. It refuses the rest."""
        if name == "Path.read_text" and str(args[0]) in _SERVED:
            return files("rlm_sandbox").joinpath(_SERVED[str(args[0])]).read_text(encoding="utf-8")
        if name == "open" or name.startswith("Path."):
            return self._folder.answer(name=name, args=args, **rest)
        if name in ("time.sleep", "asyncio.sleep"):
            return self._link.sleep(args[0])
        return _ENVIRONMENT[name](*args) if name in _ENVIRONMENT else NOT_HANDLED

    def _explain(self, error: MontyRuntimeError | MontySyntaxError) -> str | None:
        summary = error.display("type-msg")
        kind, _, message = summary.partition(": ")
        if kind == "MemoryError":
            raise MemoryError
        if summary == "SystemExit":
            return None
        if kind == "KeyboardInterrupt":
            if self._given:
                return None
            kind = "Interrupted"
        frames = []
        for step in error.traceback():
            if step.filename in self._sources:
                number, lines, rewritten = self._sources[step.filename]
                inside = "" if step.function_name in (None, "<module>") else f", in {step.function_name}"
                if step.line in rewritten.lines:
                    frames.append(_frame(number, lines, rewritten.lines[step.line], inside))
        missing = re.match(r"AttributeError: '(\w+)' object has no attribute", summary)
        hint = (missing and self._objects.attributes_of(missing[1])) or gaps.hint(summary, saves=bool(self._out.names))
        return report(frames, kind.rpartition(".")[2], message) + (f"\n{hint}" if hint else "")


def _frame(number: int, lines: list[str], line: int, inside: str) -> str:
    return frame(f"cell {number}", line, inside, lines[line - 1] if line <= len(lines) else "")
