"""Marks for tests that cannot run on every system."""

import signal
import sys

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")

BACKEND_NEEDS = {"bubblewrap": needs_linux, "landlock": needs_linux, "none": needs_posix}

SIGKILL = getattr(signal, "SIGKILL", None)
"""For parameters, which are evaluated on Windows too."""
