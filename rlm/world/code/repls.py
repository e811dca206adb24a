"""Keeps one Python REPL for each session, and ends the sandboxes of those that are idle or too many."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from rlm.repl import Cell, Limits, Repl, host_functions
from rlm.repl.output import Sink
from rlm.world.corpus import Corpus
from rlm.world.functions import CorpusFunctions
from rlm.world.querying import QueryFunctions
from rlm.world.saving import ArtifactFiles

MOST_LIVE = 8
# A REPL without its sandbox is kept only to tell its next cell what was lost.
_MOST_REMEMBERED = 1000


class _Seat:
    def __init__(self, backend: str, limits: Limits) -> None:
        self.files = ArtifactFiles(self._corpus)
        reading = CorpusFunctions(self._corpus, points_elsewhere=True)
        functions = host_functions(reading, QueryFunctions(self._corpus, limits.memory_mb), self.files)
        self.repl = Repl(backend, functions, limits)
        self.turn = asyncio.Lock()
        self.corpus: Corpus | None = None
        self.callers = 0
        self.told_gaps = False
        self.timer: asyncio.TimerHandle | None = None
        """Set while the sandbox is live and idle."""

    def stop_timer(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = None

    def _corpus(self) -> Corpus:
        assert self.corpus is not None
        return self.corpus


class Repls:
    def __init__(self, backend: str, limits: Limits, idle_seconds: float) -> None:
        self._backend, self._limits, self._idle_seconds = backend, limits, idle_seconds
        self._seats: dict[str, _Seat] = {}
        """Least recently used first."""
        self._releasing: set[asyncio.Task[None]] = set()

    async def run(self, session_id: str, corpus: Callable[[], Corpus], code: str, seconds: float, sink: Sink) -> Cell:
        seat = self._seats.pop(session_id, None) or _Seat(self._backend, self._limits)
        self._seats[session_id] = seat
        seat.stop_timer()
        seat.callers += 1
        try:
            self._trim()
            async with seat.turn:
                # One cell sees one set of documents, whatever is loaded while it runs.
                seat.corpus = await asyncio.to_thread(corpus)
                seat.files.begin_cell()
                cell = await seat.repl.run(code, seconds=seconds, sink=sink)
                if seat.repl.gaps and not seat.told_gaps:
                    seat.told_gaps = True
                    return replace(cell, output=f"{cell.output}[{seat.repl.gaps}]\n")
                return cell
        finally:
            seat.callers -= 1
            if not seat.callers:
                seat.corpus = None
                if seat.repl.live:
                    reason = f"This REPL was idle for {self._idle_seconds:g} s."
                    seat.timer = asyncio.get_running_loop().call_later(self._idle_seconds, self._release, seat, reason)
                self._trim()

    async def close(self, session_id: str) -> None:
        if seat := self._seats.pop(session_id, None):
            seat.stop_timer()
            await seat.repl.aclose()

    async def aclose(self) -> None:
        await asyncio.gather(*map(self.close, list(self._seats)), *self._releasing)

    def _trim(self) -> None:
        """Ends idle REPLs that are over the limit.

        Busy REPLs may exceed the limit for a time, since no session is to wait for another.
        """
        idle = [seat for seat in self._seats.values() if seat.timer]
        excess = len(idle) + sum(seat.callers > 0 for seat in self._seats.values()) - MOST_LIVE
        for seat in idle[: max(0, excess)]:
            self._release(seat, f"This REPL made way for other sessions', as only {MOST_LIVE} are kept.")
        ended = [name for name, seat in self._seats.items() if not (seat.timer or seat.callers)]
        for name in ended[:-_MOST_REMEMBERED]:
            del self._seats[name]

    def _release(self, seat: _Seat, reason: str) -> None:
        seat.stop_timer()
        task = asyncio.create_task(seat.repl.release(reason))
        self._releasing.add(task)
        task.add_done_callback(self._releasing.discard)
