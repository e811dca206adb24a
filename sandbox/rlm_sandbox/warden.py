"""Starts one program in confinement, and ends it and its children when the host says so or dies.

The warden runs no untrusted code. Under bubblewrap it is process 1 of the sandbox; otherwise it is outside.
"""

import contextlib
import os
import resource
import select
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rlm_sandbox.policy import INTERRUPT, KILL, OVERCROWDED, PAUSE, RESUME, Policy

assert sys.platform != "win32", "The warden needs fork and signals."

if TYPE_CHECKING:
    from rlm_sandbox.linux.jail import Jail

_SIGNALS = {INTERRUPT[0]: signal.SIGUSR1, PAUSE[0]: signal.SIGSTOP, RESUME[0]: signal.SIGCONT}
_COUNT_EVERY_MS = 20
# Paused code could have set a timer to wake itself, so the counting slows but never stops.
_COUNT_WHEN_PAUSED_MS = 200
# Node reserves 10 GB for each WebAssembly memory without using it, and ripgrep maps whole files.
_RESERVABLE_BYTES = 64 * 2**30


def supervise(policy: Policy, program: Callable[[], object], lifelines: Sequence[int], owned: Sequence[int]) -> int:
    """Runs `program` in a confined child, where it may also exec, and returns the exit status.

    Orders arrive on the first lifeline; any other becomes readable only when the host has died.
    `owned` are the descriptors that belong to the program.
    """
    jail = None
    if policy["backend"] != "none":
        if sys.platform != "linux":
            raise OSError(f"{policy['backend']} needs Linux")
        from rlm_sandbox.linux.jail import Jail

        jail = Jail(policy)

    child = os.fork()
    if child == 0:
        _become(program, policy, lifelines, jail)
    try:
        # Both sides set the group, so that it exists whichever runs first.
        with contextlib.suppress(OSError):
            os.setpgid(child, child)
        for descriptor in owned:
            os.close(descriptor)
        return _watch(child, lifelines, jail)
    finally:
        _signal_group(child, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        if policy["backend"] != "bubblewrap":
            _remove(policy["scratch"])


def _become(program: Callable[[], object], policy: Policy, lifelines: Sequence[int], jail: "Jail | None") -> None:
    try:
        os.setpgid(0, 0)
        for descriptor in lifelines:
            os.close(descriptor)
        os.chdir(policy["scratch"])
        _lower(resource.RLIMIT_CORE, 0)
        _lower(resource.RLIMIT_FSIZE, policy["file_mb"] * 2**20)
        if sys.platform == "linux":
            memory = policy["memory_mb"] * 2**20
            _lower(resource.RLIMIT_DATA, memory)
            _lower(resource.RLIMIT_AS, memory + (_RESERVABLE_BYTES if policy["program"] else 0))
        if jail:
            _lower(resource.RLIMIT_NPROC, jail.task_ceiling())
            jail.enter()
        program()
        os._exit(0)
    except BaseException as error:  # noqa: BLE001 - the child must never return into the warden's code
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _lower(kind: int, limit: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    if ceiling != resource.RLIM_INFINITY:
        limit = min(limit, ceiling)
    resource.setrlimit(kind, (limit, limit))


def _watch(child: int, lifelines: Sequence[int], jail: "Jail | None") -> int:
    signalled, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    poller = select.poll()
    for descriptor in (signalled, *lifelines):
        poller.register(descriptor, select.POLLIN)

    killed = 128 + signal.SIGKILL
    interval = _COUNT_EVERY_MS
    while (status := _reap(child)) is None:
        if jail and jail.overcrowded(child):
            return OVERCROWDED
        for descriptor, _ in poller.poll(interval if jail else None):
            if descriptor == signalled:
                if set(os.read(signalled, 4096)) != {signal.SIGCHLD}:
                    return killed
                continue
            orders = os.read(descriptor, 4096) if descriptor == lifelines[0] else b""
            if not orders or KILL in orders:
                return killed
            for order in orders:
                (os.kill if order == INTERRUPT[0] else _signal_group)(child, _SIGNALS[order])
            interval = _COUNT_WHEN_PAUSED_MS if orders.endswith(PAUSE) else _COUNT_EVERY_MS
    return status


def _reap(child: int) -> int | None:
    """Collects every process that has ended; the child's status, as a shell gives it, if it is among them."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == 0:
            return None
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _remove(scratch: str) -> None:
    """Removes the scratch folder.

    Unlike shutil.rmtree, copes with unreadable folders and any depth, by moving each folder to the top first.
    """
    pending = [scratch]
    while pending:
        folder = pending.pop()
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                pending.append(os.path.join(scratch, os.urandom(12).hex()))
                os.rename(entry.path, pending[-1])
            else:
                os.unlink(entry.path)
        if folder != scratch:
            os.rmdir(folder)
    os.rmdir(scratch)
