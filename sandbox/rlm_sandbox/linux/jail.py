"""Applies a policy to the warden's child, and counts the processes and threads that it starts."""

import contextlib
import os
import signal
import sys

from rlm_sandbox.linux import kernel, landlock, seccomp
from rlm_sandbox.policy import Policy

_FULL_COUNT_EVERY = 25


class Jail:
    """Confines the warden's child, and counts its tasks.

    Made before the fork; then the child calls `enter`, and the warden calls `overcrowded` many times a second.

    RLIMIT_NPROC does not bind root. Having seccomp ask the warden before each fork would, but a signal then makes fork
    fail with EINTR, which breaks the pipelines of dash. So the warden counts.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._looks = 0
        self._newest_pid = 0
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        # Closes the warden's memory and descriptors to the child, which has the same user id.
        kernel.prctl(kernel.PR_SET_DUMPABLE, 0)

    def task_ceiling(self) -> int:
        """A backstop for RLIMIT_NPROC, which counts all of a user's tasks and so must leave room for the others."""
        return 2 * _load()[0] + 2 * self._policy["threads"]

    def enter(self) -> None:
        if sys.platform != "linux":
            raise OSError("confinement needs Linux")
        kernel.drop_privileges()
        kernel.prctl(kernel.PR_SET_DUMPABLE, 1)
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        # bubblewrap's namespaces already hide other files and processes.
        hidden = self._policy["backend"] == "bubblewrap"
        readable = [*self._policy["readable"], *self._policy["given"].values()]
        seccomp.install(signals_confined=hidden or landlock.restrict(self._policy["scratch"], readable))

    def overcrowded(self, group: int) -> bool:
        self._looks += 1
        previous, self._newest_pid = self._newest_pid, _load()[1]
        # An unchanged newest pid saves the count, but not for ever: some containers fake that figure.
        if previous == self._newest_pid and self._looks % _FULL_COUNT_EVERY:
            return False
        processes = threads = 0
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                # The filter refuses setsid and setpgid, so the group holds every descendant.
                if sys.platform == "linux" and os.getpgid(int(name)) == group:
                    processes += 1
                    threads += len(os.listdir(f"/proc/{name}/task"))
            if processes > self._policy["processes"] or threads > self._policy["threads"]:
                return True
        return False


def _load() -> tuple[int, int]:
    """The number of tasks on the machine, and the newest pid."""
    with open("/proc/loadavg", "rb") as file:
        *_, tasks, newest = file.read().split()
    return int(tasks.partition(b"/")[2]), int(newest)
