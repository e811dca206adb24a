"""Gives the plugin an interpreter that has rlm's dependencies, building one environment if it must."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from rlm.errors import RLMError
from rlm.install import requirements

LAUNCH = ["-E", "-P", str(Path(__file__).parents[2] / "launcher" / "launch.py")]

_POLL_SECONDS = 0.1
# A conversation that began before an upgrade may still be running in the old environment.
_KEPT_SECONDS = 14 * 86400


class Environment:
    """The plugin's virtual environment.

    Named for the requirements and the base interpreter, so an upgrade that changes neither reuses it.
    """

    def __init__(self, data: Path) -> None:
        self.data = data
        self.base = os.path.realpath(sys.executable)
        key = repr((requirements.declared(), sys.version_info[:2], sys.base_prefix))
        self.folder = data / f"env-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
        self.python = str(self.folder / "bin" / "python")
        self.log = data / "install.log"
        self._ready = self.folder / "ready"
        self._failed = data / "failed"

    def interpreter(self) -> str | None:
        """An interpreter that is usable now, or None. It is remembered for the hooks, which have no time to look."""
        if chosen := os.environ.get("RLM_PYTHON"):
            if lacking := requirements.missing():
                raise RLMError(
                    f"RLM_PYTHON names {chosen}, which lacks {', '.join(lacking)}. Install them there, or unset it."
                )
            return sys.executable
        found = None
        if self._is_ready():
            self._ready.touch()
            found = self.python
        elif sys.executable != self.python and not requirements.missing():
            found = sys.executable
        self._remember(found or (self.base if sys.executable == self.python else sys.executable))
        return found

    def _is_ready(self) -> bool:
        if not (self._ready.exists() and os.path.exists(self.python)):
            return False
        return sys.executable != self.python or not requirements.missing()

    def _remember(self, python: str) -> None:
        self.data.mkdir(parents=True, exist_ok=True)
        draft = self.data / f"python.{os.getpid()}"
        draft.write_bytes(os.fsencode(python) + b"\n")
        draft.replace(self.data / "python")

    def failure(self) -> str | None:
        """Why the last build failed."""
        try:
            cause = self._failed.read_text("utf-8")
        except FileNotFoundError:
            return None
        return (
            f"rlm could not install its dependencies: {cause} (see {self.log}). Each start tries again. "
            "With no network, set RLM_PYTHON to an interpreter that has them."
        )

    def start(self) -> None:
        """Starts a build, unless one is running."""
        with open(self.data / "lock", "wb") as lock:
            if _take(lock) and not self._is_ready():
                self._ready.unlink(missing_ok=True)
                with open(self.log, "wb") as log:
                    # The build inherits the lock and is orphaned, so it outlives a host that tires of waiting.
                    command = ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, *LAUNCH, "plugin-build"]
                    subprocess.run(
                        command,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        cwd=self.data,
                        pass_fds=[lock.fileno()],
                        start_new_session=True,
                    )

    def wait(self, seconds: float) -> str | None:
        """The interpreter that was built, or None if the build is still running."""
        deadline = time.monotonic() + seconds
        with open(self.data / "lock", "wb") as lock:
            while not _take(lock):
                if time.monotonic() >= deadline:
                    return None
                time.sleep(_POLL_SECONDS)
        if not self._ready.exists():
            raise RLMError(
                self.failure() or f"Installing rlm's dependencies was cut short (see {self.log}). Try again."
            )
        return self.python

    def build(self) -> None:
        """Builds the environment. The caller holds the lock."""
        shutil.rmtree(self.folder, ignore_errors=True)
        try:
            # Debian's venv module cannot add pip, so an outside pip fills the environment where there is one.
            outside = next(filter(_has_pip, (self.base, sys.executable, shutil.which("python3"))), None)
            _call(self.base, "-m", "venv", *(["--without-pip"] if outside else []), str(self.folder))
            pip = [outside, "-m", "pip", "--python", self.python] if outside else [self.python, "-m", "pip"]
            # Compiling every module would take most of the time that a host gives a server to start.
            options = ["--no-compile", "--no-input", "--no-user", "--disable-pip-version-check", "--retries", "2"]
            _call(*pip, "install", *options, *requirements.declared())
        except (OSError, subprocess.CalledProcessError) as error:
            said = self.log.read_text("utf-8", "replace").strip().splitlines()
            self._failed.write_text((said[-1] if said else str(error))[:300], "utf-8")
            shutil.rmtree(self.folder, ignore_errors=True)
            return
        self._ready.touch()
        self._failed.unlink(missing_ok=True)
        self._remember(self.python)
        for other in self.data.glob("env-*"):
            with suppress(OSError):
                used = other / "ready"
                if not used.exists() or time.time() - used.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(other)


def _take(lock: IO[bytes]) -> bool:
    if sys.platform == "win32":
        raise RLMError("The plugin needs a POSIX system. On Windows, run Claude Code under WSL.")
    import fcntl

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _has_pip(python: str | None) -> bool:
    if python is None or not os.path.exists(python):
        return False
    return subprocess.run([python, "-E", "-P", "-c", "import pip"], stderr=subprocess.DEVNULL).returncode == 0


def _call(python: str, *arguments: str) -> None:
    subprocess.run([python, "-E", "-P", *arguments], check=True)
