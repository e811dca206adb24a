"""Runs an agent's code over a session: Python in the session's REPL, and anything else once."""

import asyncio
import functools
import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from rlm.config.settings import Settings
from rlm.errors import RLMError, SandboxError, UsageError
from rlm.repl import Limits
from rlm.repl.backends import choose_script_backend
from rlm.repl.interpreters import Interpreter, Toolbox
from rlm.repl.script import Exit, Scripts
from rlm.sql.runner import Job, TimedOut
from rlm.store import documents
from rlm.store.database import Store, new_id, valid_text
from rlm.store.documents import Document
from rlm.world.code.files import Privacy, checked_path, shown
from rlm.world.code.output import INLINE_CHARS, Transcript, cost, digest
from rlm.world.code.repls import Repls
from rlm.world.corpus import Corpus
from rlm.world.querying import cancellable
from rlm.world.results import ExecResult, Outcome
from rlm.world.scope import Scope
from rlm_sandbox.names.querying import cell_text, count_line

MOST_COMMANDS = 20
MOST_FILES = 200
MOST_CODE_CHARS = 1_000_000
MOST_SECONDS = 3600

_PYTHON = ("python", "py")
_SQL = "sql"
_LEAST_SHARE = 120
_NEXT = "Output is a digest. Read it all with rlm.docs.peek, or rlm.search.query with doc_ids, using its doc_id."


@dataclass(frozen=True)
class _Command:
    language: str
    code: str
    interpreter: Interpreter | None
    """None for the REPL and for SQL."""


@dataclass(frozen=True)
class _Request:
    session: Scope
    commands: list[_Command]
    named: list[Document]
    paths: list[tuple[str, str]]
    toolbox: Toolbox
    share: int
    """How much of the reply each command's output may take."""


class CodeRunner:
    """Runs an agent's code in a sandbox.

    `allowed` makes a path absolute and resolves its links, or raises UsageError if it is out of bounds.
    """

    def __init__(self, store: Store, settings: Settings, *, project: str, allowed: Callable[[str], str]) -> None:
        self._store, self._allowed = store, allowed
        self._backend = settings.sandbox.backend
        self._limits = Limits(memory_mb=settings.sandbox.memory_mb, cell_seconds=settings.sandbox.cell_seconds)
        self._repls = Repls(self._backend, self._limits, settings.server.idle_repl_seconds)
        self._privacy = Privacy(store, settings)
        self._project = os.path.realpath(project)
        self._sees_project = settings.server.exec_sees_project
        self._running: dict[asyncio.Future[None], str] = {}
        """For each call, what stops it, and its session."""

    async def run(
        self,
        session: Scope,
        commands: Sequence[tuple[str, str]],
        *,
        doc_ids: Sequence[str],
        paths: Sequence[str],
        timeout: float | None,
        max_chars: int,
    ) -> ExecResult:
        """Runs each (language, code) in order, whatever came of the one before. `timeout` is for each."""
        limits = replace(self._limits, cell_seconds=self._seconds(timeout))
        stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._running[stop] = session.id
        try:
            request = await asyncio.to_thread(self._check, session, commands, doc_ids, paths, max_chars)
            with ExitStack() as stack:
                one_off = any(command.interpreter for command in request.commands)
                given = stack.enter_context(shown(self._store, request.named, request.paths)) if one_off else {}
                scripts = Scripts(self._backend, limits, request.toolbox, given)
                return _result([await self._run(request, command, scripts, stop) for command in request.commands])
        finally:
            del self._running[stop]

    async def close_session(self, session_id: str) -> None:
        """Ends a session's REPL. Its calls that are still running end with SandboxError."""
        self._stop_calls(session_id)
        await self._repls.close(session_id)

    async def aclose(self) -> None:
        self._stop_calls(None)
        await self._repls.aclose()

    def _stop_calls(self, session_id: str | None) -> None:
        for stop, owner in self._running.items():
            if session_id in (None, owner) and not stop.done():
                stop.set_result(None)

    def _seconds(self, timeout: float | None) -> float:
        most = max(MOST_SECONDS, self._limits.cell_seconds)
        if timeout is not None and not 0 < timeout <= most:
            raise UsageError(f"A timeout of {timeout:g} s is out of range. Give more than 0 and at most {most:g}.")
        return timeout or self._limits.cell_seconds

    def _check(
        self,
        session: Scope,
        commands: Sequence[tuple[str, str]],
        doc_ids: Sequence[str],
        paths: Sequence[str],
        max_chars: int,
    ) -> _Request:
        """Finds every fault in a request before any of it runs."""
        if not 1 <= len(commands) <= MOST_COMMANDS:
            raise UsageError(f"A call takes 1 to {MOST_COMMANDS} commands, and this has {len(commands):,}.")
        if len(doc_ids) + len(paths) > MOST_FILES:
            raise UsageError(f"A call takes at most {MOST_FILES} doc_ids and paths. Name their folder, or use python.")
        documents.require_open(self._store, session.id)
        if not all(_language(language) in (*_PYTHON, _SQL) for language, _ in commands):
            choose_script_backend(self._backend)
        toolbox = Toolbox([*self._privacy.folders(), self._project])
        checked = [_command(language, code, toolbox) for language, code in commands]
        if paths and not any(command.interpreter for command in checked):
            raise UsageError(
                "The python REPL and sql see the session's documents, not paths. Load the files with rlm.docs.load, "
                'or use the language "python3", which runs a script once with the paths in sys.argv[1:].'
            )
        return _Request(
            session,
            checked,
            [session.document(doc_id) for doc_id in dict.fromkeys(doc_ids)],
            [checked_path(path, self._allowed, self._privacy) for path in dict.fromkeys(paths)],
            toolbox,
            _share(checked, max_chars),
        )

    async def _run(self, request: _Request, command: _Command, scripts: Scripts, stop: asyncio.Future[None]) -> Outcome:
        _require_going(stop)
        with closing(Transcript(self._store)) as transcript:
            if command.interpreter:
                folder, unseen = self._project_folder()
                ended = await replace(scripts, folder=folder).run(command.interpreter, command.code, transcript, stop)
                transcript.end(unseen, ended.note)
            elif command.language == _SQL:
                ended = await self._run_query(request, command.code, scripts.limits, transcript, stop)
            else:
                ended = await self._run_cell(request, command.code, scripts.limits.cell_seconds, transcript)
            _require_going(stop)
            output, doc_id = transcript.head, None
            truncated = transcript.chars > INLINE_CHARS or cost(output) > request.share
            if truncated:
                try:
                    doc_id = await asyncio.to_thread(transcript.keep, request.session.id, command.code)
                except RLMError as error:
                    transcript.end(f"[The whole output could not be kept. {error}]")
                output = await asyncio.to_thread(digest, transcript, request.share, failed=bool(ended.status))
        return Outcome(
            language=command.language,
            output=output,
            exit_code=ended.status,
            timed_out=ended.timed_out,
            truncated=truncated,
            doc_id=doc_id,
            total_chars=transcript.chars,
        )

    async def _run_cell(self, request: _Request, code: str, seconds: float, transcript: Transcript) -> Exit:
        corpus = functools.partial(self._corpus, request)
        cell = await self._repls.run(request.session.id, corpus, code, seconds, transcript)
        if cell.final:
            value = cell.value if isinstance(cell.value, str) else json.dumps(cell.value, ensure_ascii=False)
            transcript.write(f"{value}\n".encode())
        transcript.end(cell.output)
        return Exit(int(cell.failed), cell.timed_out)

    async def _run_query(
        self, request: _Request, query: str, limits: Limits, transcript: Transcript, stop: asyncio.Future[None]
    ) -> Exit:
        job = Job(limits.cell_seconds, limits.memory_mb)
        stop.add_done_callback(lambda _: job.cancel())
        try:
            found = await cancellable(job, lambda: self._corpus(request).database.query(query, job))
        except UsageError as error:
            transcript.end(str(error))
            return Exit(1, isinstance(error, TimedOut))
        lines = [" | ".join(map(cell_text, row)) for row in (found.columns, *found.rows)]
        transcript.write("".join(f"{line}\n" for line in lines).encode())
        transcript.end(count_line(len(found.rows), found.total), *(f"[{note}]" for note in found.notes))
        return Exit(0, False)

    def _corpus(self, request: _Request) -> Corpus:
        """The current documents, and any other that the call names, such as a stored output."""
        current = request.session.corpus()
        others = {document.seq for document in request.named}.difference(current.seqs)
        if not others:
            return current
        seqs = sorted({*current.seqs, *others})
        return Corpus(self._store, request.session.id, seqs, settings=request.session.settings)

    def _project_folder(self) -> tuple[str | None, str]:
        """The project if commands are to see it, and a note if they are meant to but cannot."""
        if not self._sees_project:
            return None, ""
        try:
            return checked_path(self._project, self._allowed, self._privacy)[1], ""
        except UsageError as error:
            return None, f"[The project is not shown. {error}]"


def _require_going(stop: asyncio.Future[None]) -> None:
    if stop.done():
        raise SandboxError("The code was stopped, because its session or the server was closed. Use an open session.")


def _language(given: str) -> str:
    return valid_text(given).strip().lower()


def _command(language: str, code: str, toolbox: Toolbox) -> _Command:
    language = _language(language)
    interpreter = None if language in (*_PYTHON, _SQL) else toolbox.interpreter(language)
    if not code.strip() or len(code) > MOST_CODE_CHARS:
        raise UsageError(f"Code must have 1 to {MOST_CODE_CHARS:,} characters. Load data as a document instead.")
    return _Command(language, valid_text(code), interpreter)


def _share(commands: Sequence[_Command], max_chars: int) -> int:
    """An equal part of what is left when every other field is at its longest."""

    def left(count: int) -> int:
        longest = {"exit_code": 255, "timed_out": False, "doc_id": new_id("d"), "total_chars": 10**10}
        blanks = [
            Outcome.model_validate({"language": command.language, "output": "", "truncated": False, **longest})
            for command in commands[:count]
        ]
        frame = _result(blanks).model_copy(update={"next": _NEXT}).model_dump()
        return (max_chars - len(json.dumps(frame, ensure_ascii=False))) // count

    if left(len(commands)) < _LEAST_SHARE:
        fitting = sum(left(count) >= _LEAST_SHARE for count in range(1, len(commands)))
        raise UsageError(
            f"The results of {len(commands)} commands cannot fit in a reply of {max_chars:,} characters. "
            f"Send at most {fitting} in one call."
        )
    return left(len(commands))


def _result(outcomes: list[Outcome]) -> ExecResult:
    only = outcomes[0] if len(outcomes) == 1 else None
    return ExecResult(
        output=only.output if only else "",
        exit_code=next((outcome.exit_code for outcome in outcomes if outcome.exit_code), 0),
        doc_id=only.doc_id if only else None,
        results=[] if only else outcomes,
        truncated=any(outcome.truncated for outcome in outcomes),
        next=_NEXT if any(outcome.doc_id for outcome in outcomes) else None,
    )
