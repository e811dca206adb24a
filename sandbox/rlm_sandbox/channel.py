"""The worker's end of the pipes to the host: one JSON object a line, usable from any thread."""

import itertools
import json
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Protocol

from rlm_sandbox.policy import MAX_MESSAGE_BYTES, OUT_OF_MEMORY


class Host(Protocol):
    def call(self, function: str, /, **arguments: Any) -> Any:
        """The result of one of the host's functions. Raises RuntimeError if the host refuses."""


class Channel:
    """Exchanges messages with the host.

    Threads of its own do the reading and writing, so that interrupting a cell cannot tear a message.
    """

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._pid = os.getpid()
        self._orders: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._waiting: dict[int, SimpleQueue[dict[str, Any]]] = {}
        self._ids = itertools.count(1)
        os.set_inheritable(incoming, False)
        os.set_inheritable(outgoing, False)
        for loop in (self._read, self._write):
            threading.Thread(target=_vital, args=(loop,), name="rlm", daemon=True).start()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def next_order(self) -> dict[str, Any]:
        return self._orders.get()

    def send(self, message: dict[str, Any]) -> None:
        self._outbox.put(encode(message))

    def call(self, function: str, /, **arguments: Any) -> Any:
        if self.forked:
            raise RuntimeError("The REPL's functions do not work in a child process. Use threads.")
        identifier = next(self._ids)
        self._waiting[identifier] = slot = SimpleQueue[dict[str, Any]]()
        try:
            self.send({"kind": "call", "id": identifier, "function": function, "arguments": arguments})
            reply = slot.get()
        finally:
            del self._waiting[identifier]
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["value"]

    def _read(self) -> None:
        with open(self._incoming, "rb", buffering=2**16) as lines:
            for message in map(json.loads, lines):
                if "id" not in message:
                    self._orders.put(message)
                elif slot := self._waiting.get(message["id"]):
                    slot.put(message)

    def _write(self) -> None:
        with open(self._outgoing, "wb") as pipe:
            while True:
                pipe.write(self._outbox.get())
                pipe.flush()


def encode(message: dict[str, Any]) -> bytes:
    line = json.dumps(message, ensure_ascii=False, allow_nan=False).encode(errors="replace") + b"\n"
    if len(line) > MAX_MESSAGE_BYTES:
        raise ValueError(f"This is over {MAX_MESSAGE_BYTES >> 20} MB, too large to leave the sandbox. Send less.")
    return line


def _vital(loop: Callable[[], None]) -> None:
    """Runs a pipe's loop, and exits the process when it ends.

    A worker that has lost either pipe can only hang, so it exits.
    """
    try:
        loop()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    finally:
        os._exit(1)
