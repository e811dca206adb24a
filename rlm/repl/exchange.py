"""Sees one cell through: answers its calls, gathers its output and keeps its time."""

import asyncio
import contextvars
from collections import Counter
from dataclasses import dataclass
from typing import Any

from rlm.repl import clock, wire
from rlm.repl.calls import Calls
from rlm.repl.cell import Limits
from rlm.repl.output import Mask, Output, Sink
from rlm.repl.worker import Worker
from rlm_sandbox.policy import INTERRUPT, MAX_MESSAGE_BYTES, PAUSE, RESUME

_MAX_CALLS_AT_ONCE = 512
_MAX_NOTES = 20
# Or a clock that was paused with next to no time left would be polled without rest.
_LEAST_WAIT_SECONDS = 0.01


@dataclass(frozen=True)
class _Call:
    id: int
    size: int
    stops_clock: bool


class Exchange:
    def __init__(self, process: Worker, calls: Calls, limits: Limits, mask: Mask, sink: Sink | None = None) -> None:
        self.output = Output(limits.output_chars, mask)
        self.timed_out = self.garbled = False
        self.flooded = False
        """Whether it was a full sink that ended the cell's time."""
        self._sink, self._print = sink, (sink or self.output).write
        self._process, self._calls, self.limits, self._mask = process, calls, limits, mask
        self._running: dict[asyncio.Task[tuple[dict[str, Any], str | None]], _Call] = {}
        self._notes: Counter[str] = Counter()
        self._seconds_left = limits.cell_seconds
        self._clock = clock.CellClock()
        self._done: dict[str, Any] | None = None

    async def run(self, code: str, number: int) -> dict[str, Any] | None:
        """The worker's report, or None if the worker must be replaced."""
        line = wire.encode({"code": code, "number": number})
        self._mask.spare(line)
        self._process.order(RESUME)
        self._process.send(line)
        try:
            await self._until_done()
        except wire.GarbledError:
            self.garbled = True
        finally:
            await self._abandon_calls()
        # Whatever the cell left running would otherwise go on with no clock.
        self._process.order(PAUSE)
        self._process.drain(self._print)
        return self._done

    def notes(self) -> list[str]:
        """The notes on the cell's calls.

        They are sorted, because concurrent calls end in a different order on each run.
        """
        notes = [note if count == 1 else f"{note} ({count:,} times)" for note, count in sorted(self._notes.items())]
        return notes[:_MAX_NOTES] + ([f"[{len(notes) - _MAX_NOTES:,} more notes]"] if len(notes) > _MAX_NOTES else [])

    async def _until_done(self) -> None:
        while True:
            self._reply_to_finished_calls()
            while self._has_room() and (received := self._process.receive()):
                self._handle(*received)
            # Calls that a cell's threads left in flight are seen through, since they may already be paid for.
            if self._process.ended or (self._done and (self._done["final"] or self.timed_out or not self._running)):
                return
            if self._sink and self._sink.full and not self.timed_out:
                self.flooded, self._seconds_left = True, 0
            if self._seconds_left <= 0:
                if self.timed_out or self._done:
                    return
                self.timed_out, self._seconds_left = True, self.limits.grace_seconds
                self._process.order(INTERRUPT)
            stopped = not self.timed_out and any(call.stops_clock for call in self._running.values())
            began = self._clock.now()
            seconds = None if stopped else max(self._seconds_left, _LEAST_WAIT_SECONDS)
            await self._process.pump(self._print, seconds, self._running, listen=self._has_room())
            if not stopped:
                self._seconds_left -= self._clock.now() - began

    def _has_room(self) -> bool:
        """Whether to read more calls from the worker.

        Not reading is what keeps a flood of calls from filling the host's memory.
        """
        held = self._process.unsent + sum(call.size for call in self._running.values())
        return self._done is None and len(self._running) < _MAX_CALLS_AT_ONCE and held < MAX_MESSAGE_BYTES

    def _handle(self, message: dict[str, Any], size: int) -> None:
        if message["kind"] == "done":
            self._done = message
        elif message["kind"] != "call":
            raise wire.GarbledError
        elif self.timed_out:
            self._process.send(wire.encode({"id": message["id"], "error": "The cell is out of time."}))
        else:
            context = contextvars.copy_context()
            context.run(clock.current.set, self._clock)
            task = asyncio.create_task(self._calls.answer(message["function"], message["arguments"]), context=context)
            self._running[task] = _Call(message["id"], size, self._calls.stops_clock(message["function"]))

    def _reply_to_finished_calls(self) -> None:
        for task in [task for task in self._running if task.done()]:
            call = self._running.pop(task)
            reply, note = task.result()
            if note:
                self._notes[note] += 1
            line = wire.encode({"id": call.id, **reply})
            self._mask.spare(line)
            self._process.send(line)

    async def _abandon_calls(self) -> None:
        for task, call in self._running.items():
            task.cancel()
            self._process.send(wire.encode({"id": call.id, "error": "The cell ended before this call did."}))
        await asyncio.gather(*self._running, return_exceptions=True)
