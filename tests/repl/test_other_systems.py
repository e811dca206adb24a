"""macOS and Windows, as far as Linux can imitate them."""

import subprocess
import sys

import pytest

from rlm.errors import SandboxError
from rlm.repl import choose_backend
from rlm.repl.backends import choose_script_backend
from tests.systems import needs_linux

pytestmark = needs_linux

WINDOWS = """
import asyncio, importlib, os, pkgutil, select, signal, sys, tempfile
import pydantic_monty, rlm.errors
for name in ("fcntl", "resource", "pwd", "grp", "termios"):
    sys.modules[name] = None
for module, names in {
    os: "fork killpg setpgid getpgid pidfd_open set_blocking uname getuid wait WNOHANG",
    signal: "SIGKILL SIGUSR1 SIGSTOP SIGCONT SIGCHLD SIGHUP SIGPIPE SIGXFSZ pthread_sigmask",
    select: "poll",
}.items():
    for name in names.split():
        delattr(module, name)
pydantic_monty._binary.find_monty_binary()
sys.platform = "win32"

import rlm.repl, rlm_sandbox
for package in (rlm.repl, rlm_sandbox):
    for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not found.name.startswith(("rlm_sandbox.linux", "rlm_sandbox.warden")):
            importlib.import_module(found.name)

async def main():
    async with rlm.repl.Repl("auto", {}, rlm.repl.Limits(grace_seconds=0.05)) as repl:
        print((await repl.run("x = 6 * 7; x")).output, (await repl.run("sum(range(10**12))", seconds=0.05)).output)
asyncio.run(main())
"""


def test_cells_run_and_are_stopped_without_what_windows_lacks():
    done = subprocess.run([sys.executable, "-c", WINDOWS], capture_output=True, text=True, check=False)
    assert done.stderr == ""
    assert done.stdout.startswith("42\n")
    assert "variables are gone: x." in done.stdout


@pytest.mark.parametrize(
    ("system", "choose", "name", "outcome"),
    [
        ("darwin", choose_backend, "auto", "monty"),
        ("darwin", choose_backend, "none", "none"),
        ("darwin", choose_backend, "landlock", "needs Linux"),
        ("darwin", choose_script_backend, "auto", "cannot be confined here, so nothing was run"),
        ("darwin", choose_script_backend, "none", "none"),
        ("win32", choose_backend, "auto", "monty"),
        ("win32", choose_backend, "none", "cannot run unconfined on Windows"),
        ("win32", choose_script_backend, "auto", "cannot run on Windows"),
        ("win32", choose_script_backend, "none", "cannot run on Windows"),
    ],
)
def test_each_system_gets_a_backend_or_a_reason(monkeypatch, system, choose, name, outcome):
    choose_backend("monty")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        if " " in outcome:
            with pytest.raises(SandboxError, match=outcome):
                choose(name)
        else:
            assert choose(name) == outcome
