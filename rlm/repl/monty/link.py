"""What the event loop and the thread that drives Monty share: messages, output, and the orders to stop."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from rlm_sandbox.channel import encode
from rlm_sandbox.policy import MAX_MESSAGE_BYTES

_HELD_BYTES = 2**20
_READS = ("read", "read_context", "read_lines", "rows")


class Ended(BaseException):
    """The sandbox was told to stop."""


class Link:
    """The state that the event loop and Monty's thread share. The thread's side is `rlm.repl.monty.cells.Link`."""

    def __init__(self) -> None:
        self.inbox: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        self.outbox: deque[bytes] = deque()
        self.interrupted = threading.Event()
        self.wake: Callable[[], object] = lambda: None
        self.closed = False
        self._output = bytearray()
        self._room = threading.Condition()
        self._ids = itertools.count(1)
        self._fetched = 0

    @property
    def has_output(self) -> bool:
        return bool(self._output)

    def take_output(self) -> bytes:
        with self._room:
            output, self._output = self._output, bytearray()
            self._room.notify()
        return bytes(output)

    def close(self) -> None:
        with self._room:
            self.closed = True
            self._room.notify()
        self.interrupted.set()
        self.inbox.put(None)

    def next_order(self) -> dict[str, Any]:
        if self.closed or (order := self.inbox.get()) is None:
            raise Ended
        return order

    def send(self, message: dict[str, Any]) -> None:
        self.outbox.append(encode(message))
        self.wake()

    def write(self, text: str) -> None:
        with self._room:
            self._room.wait_for(lambda: self.closed or len(self._output) < _HELD_BYTES)
            if not self.closed:
                self._output += text.encode(errors="backslashreplace")
        self.wake()

    def sleep(self, seconds: float) -> None:
        self.interrupted.wait(min(seconds, threading.TIMEOUT_MAX))
        self.begin_request()

    def begin_request(self) -> None:
        self._fetched = 0
        if self.interrupted.is_set():
            raise KeyboardInterrupt

    def call(self, function: str, /, **arguments: Any) -> Any:
        _require_room(_weight(arguments))
        number = next(self._ids)
        self.send({"kind": "call", "id": number, "function": function, "arguments": arguments})
        while (reply := self.next_order()).get("id") != number:
            if self.interrupted.is_set():
                raise KeyboardInterrupt
        if "error" in reply:
            self.begin_request()
            raise RuntimeError(reply["error"])
        self.fetched(reply["size"] if function in _READS else None)
        return reply["value"]

    def fetched(self, size: int | None) -> None:
        """Counts fetched data against a limit, or with None resets the count.

        Monty's memory limit does not cover what the names gather here, between one use of it and the next.
        """
        self._fetched = 0 if size is None else self._fetched + size
        _require_room(self._fetched // 2)


def _weight(value: object) -> int:
    """A lower bound on the size of a value's JSON, which can be far larger than the value."""
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_weight, value)) if isinstance(value, list | tuple) else len(value) if isinstance(value, str) else 0


def _require_room(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise ValueError("This is too large to pass at once. Take it in parts, or loop over it.")
