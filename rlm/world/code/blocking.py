"""Runs code for callers that are not async. The REPLs live on an event loop in a thread of its own."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from anyio.from_thread import start_blocking_portal

from rlm.config.settings import Settings
from rlm.ingest.roots import Roots
from rlm.store.database import Store
from rlm.world.code.runner import CodeRunner
from rlm.world.results import ExecResult
from rlm.world.scope import Scope


class BlockingRunner:
    def __init__(self, store: Store, settings: Settings) -> None:
        roots, stack = Roots(), ExitStack()
        self._portal = stack.enter_context(start_blocking_portal())
        self._runner = CodeRunner(store, settings, project=roots.project, allowed=roots.check)
        stack.callback(self._portal.call, self._runner.aclose)
        # Also at exit, while the loop's thread can still answer.
        self.close = weakref.finalize(self, stack.close)

    def run(
        self,
        session: Scope,
        commands: Sequence[tuple[str, str]],
        *,
        doc_ids: Sequence[str],
        paths: Sequence[str],
        timeout: float | None,
        max_chars: int,
    ) -> ExecResult:
        run = partial(self._runner.run, doc_ids=doc_ids, paths=paths, timeout=timeout, max_chars=max_chars)
        outcome = self._portal.start_task_soon(run, session, commands)
        try:
            return outcome.result()
        finally:
            # After Ctrl-C, the code must not run on.
            outcome.cancel()
