"""Runs a command, or reads stdin, so that an interruption ends the output and loses none of it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from rlm.errors import UsageError
from rlm.ingest.pipes import is_ready

_BLOCK = 2**20
_POLL_SECONDS = 0.1
_LAST_WORDS_SECONDS = 0.5
_SHELL_MARKS = frozenset(" |&;<>()$`*?")


class NotRunnable(UsageError):
    exit_status = 127


class Running:
    """Streams the output of a command, or stdin.

    Nothing starts until the first block of `output` is asked for. After the last, `exit_code` is known.
    """

    def __init__(self, command: Sequence[str]) -> None:
        if not command and (sys.stdin is None or sys.stdin.isatty()):
            raise UsageError("There is nothing to capture. Pipe text in, or give a command: rlm capture -- COMMAND")
        # One word that is no program but has spaces or pipes in it is a line for the shell.
        shell = len(command) == 1 and bool(_SHELL_MARKS.intersection(command[0])) and not os.path.exists(command[0])
        self.line = command[0] if shell else shlex.join(command)
        """Empty for stdin."""
        self.output = self._run(self.line if shell else command) if command else self._piped()
        self.exit_code = 0

    def _piped(self) -> Iterator[bytes]:
        signals = _catch_signals(lambda _: None)
        yield from _read(sys.stdin.buffer, lambda: bool(signals))
        self.exit_code = 128 + signals[0] if signals else 0

    def _run(self, command: Sequence[str] | str) -> Iterator[bytes]:
        environment = None
        if sys.platform == "win32":
            # Python would write the ANSI code page, which cannot be told from cmd's.
            environment = {"PYTHONIOENCODING": "utf-8", **os.environ}
            if not isinstance(command, str):
                # By itself, Windows would look only for npm.exe, and not for npm.cmd.
                command = [shutil.which(command[0]) or command[0], *command[1:]]
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
            )
        except OSError as error:
            raise NotRunnable(f"Cannot run {command[0]}: {error.strerror}. Check its name and PATH.") from None
        output = process.stdout
        assert output is not None
        # Windows can pass no Ctrl-C on, but gives it to every process of the console itself.
        signals = _catch_signals((lambda _: None) if sys.platform == "win32" else process.send_signal)
        with process:
            # The command's own children may hold the pipe open long after it has been ended.
            yield from _read(output, lambda: bool(signals) and process.poll() is not None)
        self.exit_code = process.returncode if process.returncode >= 0 else 128 - process.returncode


def _catch_signals(forward: Callable[[int], None]) -> list[int]:
    """Catches and forwards SIGINT and SIGTERM, and returns the list of those received.

    Ctrl-C and a host's time-out end the output, and what came until then is still kept. The list gets each.
    """
    received: list[int] = []

    def catch(number: int, _: object) -> None:
        received.append(number)
        forward(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, catch)
    return received


def _read(pipe: IO[bytes], stopped: Callable[[], bool]) -> Iterator[bytes]:
    """Yields blocks up to the pipe's end, or until shortly after `stopped` first says so."""
    try:
        descriptor = pipe.fileno()
        is_ready(descriptor, 0)
    except (OSError, ValueError):
        # It is in memory.
        yield from iter(lambda: pipe.read(_BLOCK), b"")
        return
    deadline = None
    while deadline is None or time.monotonic() < deadline:
        if is_ready(descriptor, _POLL_SECONDS):
            if not (block := os.read(descriptor, _BLOCK)):
                return
            yield block
        if deadline is None and stopped():
            deadline = time.monotonic() + _LAST_WORDS_SECONDS
