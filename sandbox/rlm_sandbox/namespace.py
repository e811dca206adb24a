"""The variables that cells share, the built-in names among them, and the ways to give the answer."""

import collections
import contextlib
import io
import os
import sys
from types import ModuleType
from typing import Any, NoReturn

from rlm_sandbox import answers
from rlm_sandbox.channel import Channel, encode
from rlm_sandbox.names import offered
from rlm_sandbox.names.documents import Documents
from rlm_sandbox.names.saving import DiskFolder, Saver
from rlm_sandbox.names.text import StoredText, load_context
from rlm_sandbox.source import Source, Stop
from rlm_sandbox.values import Shown, to_json

_SIZED = (str, bytes, list, tuple, dict, set, frozenset, collections.deque, StoredText)


class Namespace:
    def __init__(self, host: Channel, setup: dict[str, Any]) -> None:
        self._host, self._memory_mb = host, setup["memory_mb"]
        # dataclasses and pickle look a class up in its module.
        sys.modules["__main__"] = module = ModuleType("__main__")
        self.globals = vars(module)
        self.given: list[Any] = []
        self._answer: dict[str, Any] = {"content": "", "ready": False}
        self.out = Saver(host, DiskFolder(os.path.abspath("out")), setup["functions"])
        self._built_in = self.out.names | offered(host, setup["functions"], setup["tools"])
        self._built_in |= {
            "FINAL": self._final,
            "SUBMIT": self._final,
            "FINAL_VAR": self._final_var,
            "SHOW_VARS": self._show_vars,
        }
        self._stored_context = setup["context"] is None and {"corpus", "read_context"} <= set(setup["functions"])
        self._context_of: object = None
        if setup["context"] is not None:
            self._built_in["context"] = setup["context"]

    def restore(self) -> None:
        self.given = []
        self.globals.update(self._built_in)
        # A cell's own `answer` is kept, because a later FINAL_VAR("answer") means that one.
        self.globals.setdefault("answer", self._answer)
        if isinstance(docs := self._built_in.get("docs"), Documents):
            docs.forget()

    def prepare(self, source: Source) -> None:
        if source.fills_answer and not isinstance(self.globals["answer"], dict):
            self.globals["answer"] = self._answer
        # Once it is in use, an earlier cell's function may read it without this cell naming it.
        if self._stored_context and ("context" in source.global_names or "context" in self._built_in):
            corpus = self._host.call("corpus")
            if corpus != self._context_of:
                self.globals["context"] = self._built_in["context"] = load_context(self._host, self._memory_mb)
                self._context_of = corpus

    def take_ready_answer(self) -> None:
        if answers.is_ready(self.globals.get("answer")):
            self._give(self.globals["answer"]["content"])

    def lower_ready(self) -> None:
        """Resets `answer["ready"]` to False.

        The host may reject an answer and go on, and it must not be given again unasked.
        """
        for answer in (self._answer, self.globals.get("answer", {})):
            if answers.is_ready(answer):
                answer["ready"] = False

    def flush_files(self) -> None:
        """Flushes the open files among the variables.

        A file under out/ that a cell left open would otherwise be kept without its end.
        """
        for value in list(self.globals.values()):
            if type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with contextlib.suppress(OSError, ValueError):
                    value.flush()

    def overwritten(self) -> list[str]:
        return [name for name, value in self._built_in.items() if self.globals.get(name, value) is not value]

    def variables(self) -> list[str]:
        return answers.listed(self._own(), _describe)

    def known_names(self) -> str:
        return answers.known_names([*self._built_in, *(["context"] if self._stored_context else [])], list(self._own()))

    def _own(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in list(self.globals.items())
            if isinstance(name, str)
            and not name.startswith("_")
            and name not in self._built_in
            and not isinstance(value, ModuleType)
            and (name != "answer" or value is not self._answer)
        }

    def _give(self, value: Any) -> None:
        value = to_json(value)
        # An answer that cannot be sent must fail here, inside the cell.
        encode({"value": value})
        self.given.append(value)

    def _final(self, value: Any) -> NoReturn:
        """Gives the answer, and ends the cell."""
        self._give(answers.content_of(value) if value is self._answer else value)
        raise Stop

    def _final_var(self, name: Any) -> NoReturn:
        """Gives the variable of that name as the answer, and ends the cell."""
        if not isinstance(name, str):
            self._final(name)
        name = answers.variable_name(name)
        if name not in self.globals:
            raise answers.no_variable(name)
        self._final(self.globals[name])

    def _show_vars(self) -> str:
        """Lists the variables."""
        return Shown(answers.listing(self.variables()))


def _describe(value: object) -> str:
    kind = type(value)
    # The base's own __len__, because a subclass's is a cell's code, and this runs outside any cell.
    base: Any = next((base for base in _SIZED if issubclass(kind, base)), None)
    return f"{kind.__name__}[{base.__len__(value)}]" if base else kind.__name__
