"""Choosing a backend, and the filter that older kernels get."""

import os
import subprocess
import sys

import pytest

from rlm.errors import SandboxError, UsageError
from rlm.repl import choose_backend
from tests.systems import needs_linux


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment, check=False)
    return done.stdout + done.stderr


def require_landlock():
    try:
        choose_backend("landlock")
    except SandboxError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def test_a_backend_that_does_not_exist_is_refused():
    with pytest.raises(UsageError, match='Did you mean "landlock"'):
        choose_backend("landlok")


@needs_linux
def test_auto_passes_over_a_bwrap_that_does_not_confine(tmp_path):
    require_landlock()
    bwrap = tmp_path / "bwrap"
    # It runs the command with no namespaces, in a folder of the test's.
    bwrap.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        "command = sys.argv[sys.argv.index('--') + 1 :]\n"
        f"os.execv(command[0], [word.replace('/scratch', {str(tmp_path)!r}) for word in command])"
    )
    bwrap.chmod(0o755)
    code = "from rlm.repl import choose_backend\nprint(choose_backend('auto'))\nchoose_backend('bubblewrap')"
    said = python(code, PATH=str(tmp_path))
    assert said.startswith("landlock\n")
    assert "bubblewrap: code could still read a file, write a file" in said


@needs_linux
def test_auto_falls_to_monty_and_never_runs_unconfined(tmp_path):
    # A filter makes the kernel look as if it had no Landlock.
    code = """
from rlm.repl import backends, choose_backend
from rlm_sandbox.linux import kernel, seccomp
import os, sys
kernel.prctl(kernel._PR_SET_NO_NEW_PRIVS, 1)
no_landlock = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), *seccomp._UNKNOWN, *seccomp._ALLOW]
seccomp._load(os.uname().machine, no_landlock)
print(choose_backend("auto"))
try:
    backends.choose_script_backend("auto")
except Exception as error:
    print(error)
backends._fault.cache_clear()
sys.modules["pydantic_monty"] = None
choose_backend("auto")
"""
    chosen, commands, *_, said = python(code, PATH=str(tmp_path)).splitlines()
    assert chosen == "monty"
    assert "cannot be confined here, so nothing was run" in commands
    assert "monty: pydantic-monty is not installed; pip install 'rlm-world[monty]' adds it" in said
    assert "bubblewrap: bwrap is not installed; landlock: OSError: this kernel offers no Landlock" in said
    assert "--sandbox none" in said


@needs_linux
def test_the_filter_alone_guards_signals_and_truncation_on_older_kernels(tmp_path):
    file = tmp_path / "kept"
    file.write_text("kept")
    code = f"""
import os
from rlm_sandbox.linux import kernel, seccomp
kernel.drop_privileges()
seccomp.install(signals_confined=False)
for attempt in (
    lambda: os.kill(os.getpid(), 0),
    lambda: os.kill(os.getppid(), 0),
    lambda: os.open({str(file)!r}, os.O_RDONLY | os.O_TRUNC),
):
    try:
        attempt()
        print("allowed")
    except PermissionError:
        print("refused")
"""
    assert python(code).split() == ["allowed", "refused", "refused"]
    assert file.read_text() == "kept"
