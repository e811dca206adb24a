"""The policy, command line and environment with which each backend starts a sandbox."""

import compileall
import functools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import rlm_sandbox
from rlm.errors import SandboxError
from rlm.repl import libraries
from rlm.repl.cell import Limits
from rlm_sandbox.policy import FILES, Policy

_PACKAGE = os.path.dirname(os.path.realpath(rlm_sandbox.__file__))
# A virtual environment's interpreter would need the environment, which often lies inside the user's project.
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv[1]); import rlm_sandbox; del sys.path[0]; "
    "from rlm_sandbox.start import main; main(sys.argv[2])"
)
# Not all of /usr: container images keep projects in /usr/src.
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec"),
    *("/usr/share/zoneinfo", "/etc/ld.so.cache", "/etc/alternatives"),
)
PACKAGE_STORES = ("/nix/store/", "/gnu/store/", "/home/linuxbrew/.linuxbrew/")


@dataclass(frozen=True)
class Access:
    """What a program may read beyond what the Python worker may."""

    in_place: Sequence[str]
    given: Mapping[str, str]


def new_policy(backend: str, limits: Limits, program: Access | None = None) -> Policy:
    """Builds the policy for a new sandbox.

    Outside bubblewrap, this makes the scratch folder, which the warden removes.
    """
    return Policy(
        backend=backend,
        scratch="/scratch" if backend == "bubblewrap" else os.path.realpath(tempfile.mkdtemp(prefix="rlm-scratch-")),
        readable=_readable(program.in_place if program else libraries.paths().values()),
        given=dict(program.given) if program else {},
        program=program is not None,
        memory_mb=limits.memory_mb,
        file_mb=limits.file_mb,
        processes=limits.processes,
        threads=limits.threads,
    )


def command(policy: Policy, lifelines: Sequence[int], channel: Sequence[int]) -> list[str]:
    _cache_bytecode()
    plan = json.dumps({"policy": policy, "lifelines": lifelines, "channel": channel})
    # Not -I, which would ignore the hash seed.
    python = [PYTHON, "-S", "-P", "-B", "-c", _BOOT, os.path.dirname(_PACKAGE), plan]
    return [*_bubblewrap(policy), *python] if policy["backend"] == "bubblewrap" else python


def environment(policy: Policy) -> dict[str, str]:
    variables = {
        "PATH": "/usr/bin:/bin",
        "HOME": policy["scratch"],
        "TMPDIR": policy["scratch"],
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TZ": "UTC",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        # Each further arena reserves 64 MB, which the memory limit would count.
        "MALLOC_ARENA_MAX": "1",
        # As would numpy's buffers for each core.
        "OPENBLAS_NUM_THREADS": "1",
        "MPLBACKEND": "Agg",
        "MPL_IGNORE_SYSTEM_FONTS": "1",
    }
    if "LD_LIBRARY_PATH" in os.environ:
        # A relocated Python finds libpython no other way.
        variables["LD_LIBRARY_PATH"] = os.path.join(os.path.realpath(sys.base_prefix), "lib")
    return variables


def _readable(further: Iterable[str]) -> list[str]:
    prefixes = (sys.base_prefix, sys.base_exec_prefix)
    folders = [os.path.join(prefix, name) for prefix in prefixes for name in ("lib", sys.platlibdir)]
    folders.append(sysconfig.get_path("stdlib"))
    stores = [store.rstrip("/") for store in PACKAGE_STORES if PYTHON.startswith(store)]
    paths = {*_SYSTEM, *stores, *folders, *map(os.path.realpath, folders), PYTHON, _PACKAGE, *further}
    present = sorted(filter(os.path.exists, paths))
    return [path for path in present if not any(path.startswith(outer + "/") for outer in present)]


def _bubblewrap(policy: Policy) -> list[str]:
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxError("bwrap is not installed")
    # No --die-with-parent: it fires when the starting thread ends. The warden watches the whole host instead.
    arguments = [program, "--unshare-all", "--new-session", "--as-pid-1", "--cap-drop", "ALL", "--hostname", "sandbox"]
    arguments += ["--proc", "/proc", "--dev", "/dev"]
    if _can_size_tmpfs(program):
        arguments += ["--size", str(2 * policy["file_mb"] * 2**20)]
    arguments += ["--tmpfs", policy["scratch"]]
    for path in policy["readable"]:
        arguments += ["--ro-bind", path, path]
    for name, path in policy["given"].items():
        arguments += ["--ro-bind", path, os.path.join(policy["scratch"], FILES, name)]
    for path in ("/proc", "/dev", "/"):
        arguments += ["--remount-ro", path]
    return [*arguments, "--"]


@functools.cache
def _can_size_tmpfs(program: str) -> bool:
    usage = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, env={}, check=False)
    return b"--size" in usage.stdout


@functools.cache
def _cache_bytecode() -> None:
    """Compiles the worker's package to bytecode.

    The worker cannot write bytecode, and would compile itself at every start.
    """
    if not sys.dont_write_bytecode and os.access(_PACKAGE, os.W_OK):
        compileall.compile_dir(_PACKAGE, quiet=2)
