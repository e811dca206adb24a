"""Every session in one store. `World` is its public face; rlm's own packages use it directly."""

import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, ValidationError

from rlm.config.settings import ModelHints, Section, explain, load_settings
from rlm.errors import NotFoundError, RLMError, UsageError
from rlm.search.background import Background
from rlm.search.index import Index
from rlm.store import batches, documents, jobs, purging, runs, saved, sessions, sizes, tool_calls
from rlm.store.database import Store
from rlm.store.hook_state import HookState
from rlm.world.results import Created, Deleted, SessionEntry, SessionList, timestamp
from rlm.world.scope import Scope

if TYPE_CHECKING:
    from rlm.world.code.blocking import BlockingRunner

_LONGEST_NAME = 200
_KEPT_SESSIONS = 32


class SessionConfig(Section):
    max_tool_calls: int | None = Field(ge=1)
    max_chars_per_response: int = Field(ge=1000)
    max_chars_per_peek: int = Field(ge=100)
    chunk_cache_enabled: bool = True
    model_hints: ModelHints | None = None


class Workspace:
    """The store under `home`, which defaults to $RLM_HOME or ~/.rlm."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self.settings = load_settings(home)
        self.store = Store(self.settings.store_dir)
        self.background = Background(self.store)
        self._sessions: dict[str, Scope] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def runner(self) -> "BlockingRunner":
        """Runs code for callers that have no event loop. It starts on first use."""
        from rlm.world.code.blocking import BlockingRunner

        return BlockingRunner(self.store, self.settings)

    def close(self) -> None:
        if runner := vars(self).pop("runner", None):
            runner.close()
        self.background.close()
        self._sessions.clear()
        self.store.close()

    def session(self, name: str, *, create: bool = True, config: Mapping[str, Any] | None = None) -> Scope:
        """The session with this name or id. `config`, such as `model_hints`, applies if it has to be created."""
        if not create:
            return self.by_id(sessions.get(self.store, name).id)
        _check_name(name)
        return self.by_id(sessions.ensure(self.store, name, named=True, config=self.session_config(config)).id)

    def sessions(self, limit: int | None = None, offset: int = 0) -> SessionList:
        """Lists the sessions, most recently used first."""
        entries, rows = [], sessions.every(self.store, limit, offset)
        taken = sizes.by_session(self.store, [row.id for row in rows])
        for row in rows:
            count, chars, _ = documents.totals(self.store, row.id)
            entries.append(
                SessionEntry(
                    session_id=row.id,
                    name=row.name,
                    status="active" if row.closed_at is None else "completed",
                    created_at=timestamp(row.created_at),
                    document_count=count,
                    total_chars=chars,
                    disk_bytes=taken[row.id],
                )
            )
        return SessionList(sessions=entries, total=sessions.count(self.store), store_bytes=sizes.whole(self.store))

    def delete(self, name: str, *, force: bool = False) -> Deleted:
        """Deletes a session with its runs, or one document. Text that nothing else holds leaves the disk.

        It is refused while a job uses it and, without `force`, if a run needs it to collect a batch.
        """
        with self.store.making_room():
            waiting = [] if force else batches.uncollected(self.store)
            document = documents.find(self.store, name)
            deleted = self._delete_document(document, waiting) if document else self._delete_named(name, waiting)
            purging.purge_unused(self.store)
            return deleted

    def _delete_document(self, document: documents.Document, waiting: list[Any]) -> Deleted:
        _spare(document.id, (run for run, *_ in waiting if document.seq in runs.document_seqs(self.store, run)))
        check = partial(jobs.require_idle, self.store, document.id, document.session, [document.seq])
        check()
        self.background.stop(document.session)
        index = Index(self.store, document.session)
        # Before, which makes room on a full disk, and after, as a search may have built it again.
        index.purge([document.seq])
        purging.delete(self.store, document.session, [document.seq], check)
        index.purge([document.seq])
        return Deleted(kind="document", id=document.id, documents=1)

    def _delete_named(self, name: str, waiting: list[Any]) -> Deleted:
        try:
            session = sessions.get(self.store, name)
        except NotFoundError as error:
            raise NotFoundError(f"{error} No document has that id either.") from None
        _spare(name, (run for run, held, _ in waiting if held == session.id))
        count = documents.totals(self.store, session.id)[0]
        self.delete_session(session.id, partial(jobs.require_idle, self.store, name, session.id))
        return Deleted(kind="session", id=session.id, documents=count)

    def by_id(self, session_id: str) -> Scope:
        """The session with this id. The most recently used are kept, as each may hold an open index."""
        with self._lock:
            session = self._sessions.pop(session_id, None) or Scope(
                self.store, self.settings, session_id, self.background
            )
            self._sessions[session_id] = session
            if len(self._sessions) > _KEPT_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
            return session

    def delete_session(self, session_id: str, check: Callable[[], None]) -> None:
        """Deletes a session with its runs.

        `check` may raise to refuse. It is called again in the transaction that deletes.
        """
        check()
        alias, run_ids = sessions.get(self.store, session_id).alias, runs.of_session(self.store, session_id)
        self.background.stop(session_id)
        # First, as it may have the index's files mapped.
        self._sessions.pop(session_id, None)
        index = Index(self.store, session_id)
        # Before, which makes room on a full disk, and after, as a search may have built it again.
        index.clear()
        purging.delete(self.store, session_id, None, check)
        index.remove()
        shutil.rmtree(saved.folder(self.store, session_id), ignore_errors=True)
        runs.remove_locks(self.store, run_ids)
        if alias:
            shutil.rmtree(HookState(self.store.folder, alias).folder, ignore_errors=True)

    def session_for(self, alias: str) -> Scope:
        """An unnamed session that rlm keeps for a purpose, such as a set of paths. It lives on, so it has no budget."""
        config = self.session_config({"max_tool_calls": None})
        if "default_max_chars_per_peek" not in self.settings.model_fields_set:
            # The lower default is for sessions that a client creates, which is told of it.
            config["max_chars_per_peek"] = config["max_chars_per_response"]
        return self.by_id(sessions.ensure(self.store, alias, named=False, config=config).id)

    def project(self, folder: str) -> Scope:
        return self.session_for(sessions.PROJECT_ALIAS + folder)

    def holder(self, object_ids: Iterable[str]) -> Scope | None:
        """The session of the first of these documents, spans or artifacts that exists."""
        found = next(filter(None, (sessions.holder(self.store, object_id) for object_id in object_ids)), None)
        return self.by_id(found) if found else None

    def create(self, name: str | None, config: Mapping[str, Any] | None) -> Created:
        """Creates a new session, even under a name that is taken. Creating it is its first tool call."""
        with self.store.transaction():
            row = sessions.create(
                self.store, name=name if name and name.strip() else None, config=self.session_config(config)
            )
            tool_calls.charge(self.store, row.id, None)
        return Created(session_id=row.id, created_at=timestamp(row.created_at), config=row.config)

    @contextmanager
    def filling(self, reference: str, *, named: bool = True, starting: ExitStack | None = None) -> Iterator[Scope]:
        """A session to load into. If it has to be created and then gets nothing, it is not left behind.

        For a run, it stays safe from deletion until `starting` is closed.
        """
        with ExitStack() as working:
            with self.store.transaction():
                existed = sessions.find(self.store, reference)
                session = self.session(reference) if named else self.session_for(reference)
                working.enter_context(jobs.working(self.store, session.id, "start" if starting else "load"))
            try:
                yield session
            finally:
                with suppress(RLMError):
                    if not existed and not documents.current_seqs(self.store, session.id):
                        working.close()
                        self.delete(session.id)
            if starting:
                starting.enter_context(working.pop_all())

    def session_config(self, given: Mapping[str, Any] | None) -> dict[str, Any]:
        defaults = {
            "max_tool_calls": self.settings.default_max_tool_calls,
            "max_chars_per_response": self.settings.default_max_chars_per_response,
            "max_chars_per_peek": self.settings.default_max_chars_per_peek,
        }
        try:
            return SessionConfig.model_validate({**defaults, **(given or {})}).model_dump()
        except ValidationError as error:
            raise UsageError(f"Bad session config: {explain(error)}.") from None


def _check_name(name: str) -> None:
    if not name.strip() or len(name) > _LONGEST_NAME:
        raise UsageError(f"A session's name must have 1 to {_LONGEST_NAME} characters, not all of them spaces.")


def _spare(name: str, waiting_runs: Iterable[str]) -> None:
    for run_id in waiting_runs:
        raise RLMError(
            f"Run {run_id} needs {name} for a batch that is paid for. Collect it first with: rlm resume {run_id}\n"
            "To delete it anyway and lose the results, add --force. That does not cancel the batch."
        )
