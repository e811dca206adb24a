"""Tells whether the process that started this one is still there."""

import os
import sys
from collections.abc import Callable


def watch_parent() -> Callable[[], bool]:
    """Returns a function that says whether the parent process is still there."""
    parent = os.getppid()
    if sys.platform == "win32":
        import _winapi

        # There, an orphan keeps its parent's id.
        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        except OSError:
            return lambda: True
        return lambda: _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
    else:
        return lambda: os.getppid() == parent
