"""An MCP server with no tools, which holds the host's connection until the real one can take it over."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

import rlm
from rlm.errors import RLMError


class PlaceholderServer:
    def __init__(self, reason: str) -> None:
        self._refusal = {"error": {"code": -32601, "message": reason}}
        self._greeting: list[bytes] = []
        self._greeted = threading.Event()
        self._turn = threading.Lock()
        self._real: subprocess.Popen[bytes] | None = None

    def serve(self, successor: Callable[[], list[str]] | None = None) -> None:
        """Answers requests until stdin closes. `successor` blocks until it can give the real server's command."""
        if successor:
            threading.Thread(target=self._hand_over, args=[successor], daemon=True).start()
        for line in sys.stdin.buffer:
            with self._turn:
                if self._real:
                    _send(self._real.stdin, line)
                elif line.strip():
                    self._answer(line)
        if self._real and self._real.stdin:
            self._real.stdin.close()
            self._real.wait()
        # The other thread may hold stdout, which an orderly exit would wait for.
        os._exit(0)

    def _answer(self, line: bytes) -> None:
        request = json.loads(line)
        method = request.get("method")
        if method in ("initialize", "notifications/initialized"):
            self._greeting.append(line)
            if method != "initialize":
                self._greeted.set()
        results = {
            "initialize": {
                "protocolVersion": (request.get("params") or {}).get("protocolVersion"),
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "rlm", "version": rlm.__version__},
            },
            "ping": {},
            "tools/list": {"tools": []},
        }
        if method and "id" in request:
            _tell_host({"id": request["id"]} | ({"result": results[method]} if method in results else self._refusal))

    def _hand_over(self, successor: Callable[[], list[str]]) -> None:
        try:
            command = successor()
            self._greeted.wait()
            real = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert real.stdout
            _send(real.stdin, self._greeting[-2])
            # The host has had its answer to that already.
            real.stdout.readline()
            _send(real.stdin, self._greeting[-1])
            with self._turn:
                self._real = real
                _tell_host({"method": "notifications/tools/list_changed"})
            for line in real.stdout:
                _send(sys.stdout.buffer, line)
            os._exit(real.wait())
        except (RLMError, OSError) as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
        finally:
            os._exit(1)


def _tell_host(message: dict[str, Any]) -> None:
    _send(sys.stdout.buffer, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def _send(stream: Any, line: bytes) -> None:
    stream.write(line)
    stream.flush()
