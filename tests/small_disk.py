"""A disk of a few megabytes that can really be filled: a tmpfs in a mount namespace of its own."""

import contextlib
import subprocess
import sys

import pytest


def mounting(folder, megabytes):
    """A command that runs the rest of its arguments with such a disk at `folder`. Skips where there can be none."""
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && exec "$@"'
    wrapper = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder))
    if sys.platform != "linux" or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux with user namespaces")
    return wrapper


def fill(path, leaving=0):
    """Grows this file until just so many bytes of its disk are free."""
    with open(path, "ab", buffering=0) as file:
        with contextlib.suppress(OSError):
            while True:
                file.write(bytes(2**20))
        file.truncate(max(0, file.tell() - leaving))
