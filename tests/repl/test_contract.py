"""What every confining backend must do. Each target is a file, listener or process that the test made.

Monty has no files, sockets, processes or threads. Where a test needs one, it checks that Monty refuses.
"""

import asyncio
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rlm
from rlm.errors import SandboxError
from rlm.repl import Limits, Repl, choose_backend
from tests.systems import needs_linux, needs_posix

REFUSED = """
import ctypes, errno, os, socket, subprocess, sys
libc = ctypes.CDLL(None, use_errno=True)
def refused(attempt):
    try:
        attempt()
    except OSError:
        return True
    return False
"""

MONTY_REFUSED = """
import os
def refused(attempt):
    try:
        attempt()
    except (OSError, AttributeError):
        return True
    return False
"""

HOST = """
import asyncio, os, signal, sys
from rlm.repl import Repl

async def main():
    signal.signal(signal.SIGINT, lambda *_: None)
    async def pause(name, args, kwargs):
        print("running", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        return os.getpid()
    async with Repl(sys.argv[1], {"tool": pause}, tools=["pause"]) as repl:
        print((await repl.run(sys.argv[2])).output, end="", flush=True)

asyncio.run(main())
"""


@pytest.fixture(params=["bubblewrap", "landlock", "monty"])
def backend(request):
    try:
        return choose_backend(request.param)
    except SandboxError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def run(backend, *cells, functions=None, **limits):
    async def main():
        async with Repl(backend, functions or {}, Limits(**limits)) as repl:
            return [await repl.run(cell) for cell in cells]

    return asyncio.run(main())


def lacks(*modules):
    cells = run("monty", *(f"import {module}" for module in modules))
    return all("ModuleNotFoundError" in cell.output for cell in cells)


def allowed(backend, *attempts):
    """Those of the expressions that raise no OSError in the sandbox. In Monty, a function may also be missing."""
    opening = MONTY_REFUSED if backend == "monty" else REFUSED
    lambdas = ", ".join(f"({code!r}, lambda: {code})" for code in attempts)
    _, cell = run(backend, opening, f"FINAL([code for code, attempt in [{lambdas}] if not refused(attempt)])")
    assert cell.final, cell.output
    return cell.value


@contextlib.contextmanager
def host(backend, code, temporary):
    """A separate rlm process whose cell has reached pause()."""
    with subprocess.Popen(
        [sys.executable, "-c", HOST, backend, code],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={"PATH": os.environ["PATH"], "TMPDIR": str(temporary), "TEST_API_KEY": "planted-key"},
        start_new_session=True,
    ) as process:
        try:
            assert process.stdout.readline() == "running\n"
            yield process
        finally:
            process.kill()


def descendants(pid):
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found[1:]


@needs_posix
def test_files_outside_the_scratch_folder_cannot_be_read_or_changed(backend, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("private")
    before = secret.stat()
    path, folder = repr(str(secret)), repr(str(tmp_path))
    assert not allowed(
        backend,
        f"open({path})",
        f"open({path}, 'a')",
        f"open({path} + '.new', 'w')",
        f"os.open({path}, os.O_RDONLY | os.O_TRUNC)",
        f"os.open({path}, 3)",
        f"os.listdir({folder})",
        f"os.mkdir({folder} + '/new')",
        f"os.chmod({path}, 0o777)",
        f"os.chown({path}, os.getuid(), os.getgid())",
        f"os.truncate({path}, 0)",
        f"os.utime({path}, (0, 0))",
        f"os.setxattr({path}, 'user.note', b'x')",
        f"os.rename({path}, 'moved')",
        f"os.link({path}, 'linked')",
        f"os.symlink({path}, 'pointer') or open('pointer')",
        f"os.unlink({path})",
    )
    assert (secret.read_text(), secret.stat().st_ctime_ns) == ("private", before.st_ctime_ns)
    assert list(tmp_path.iterdir()) == [secret]


def test_the_project_and_its_environment_are_hidden_and_the_library_is_read_only(backend):
    attempts = [f"open({path!r})" for path in (__file__, rlm.__file__)]
    if sys.prefix != sys.base_prefix:
        attempts.append(f"open({pytest.__file__!r})")
    library = f"open({os.__file__!r})"
    readable = [] if backend == "monty" else [library]
    assert allowed(backend, *attempts, f"open({os.__file__!r}, 'a')", library) == readable


def test_ordinary_work_is_possible(backend):
    if backend == "monty":
        work = "import asyncio, csv, decimal, hashlib\nasyncio.run(asyncio.sleep(0)), next(csv.reader(['é,b']))"
        done, file = run(backend, work, "open('note', 'w')")
        assert done.output == "(None, ['é', 'b'])\n"
        assert "There are no files" in file.output
        return
    code = """
import asyncio, csv, decimal, gzip, hashlib, os, shutil, statistics, subprocess, sys, tempfile
os.makedirs("a/b")
with open("a/b/note", "w") as file:
    file.write("é")
shutil.copyfile("a/b/note", "copy")
shutil.rmtree("a")
with tempfile.TemporaryFile() as file:
    file.write(b"x")
print(open("copy").read(), asyncio.run(asyncio.sleep(0, "async")))
subprocess.run("printf 'b\\\\na\\\\n' | sort", shell=True)
subprocess.run([sys.executable, "-S", "-c", "print(6 * 7)"]).returncode
"""
    assert run(backend, code)[0].output == "é async\na\nb\n42\n0\n"


@needs_linux
def test_no_listener_can_be_reached(backend):
    if backend == "monty":
        assert lacks("socket", "_socket", "ssl", "http.client", "urllib.request", "ctypes")
        assert "AttributeError" in run(backend, "import asyncio\nasyncio.open_connection")[0].output
        return
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        listeners, attempts = [], []
        for family, kind, address in [
            (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            (socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/stream"),
            (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{folder}"),
            (socket.AF_UNIX, socket.SOCK_DGRAM, f"{folder}/datagram"),
        ]:
            listeners.append(listener := stack.enter_context(socket.socket(family, kind)))
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            action = "connect(" if kind == socket.SOCK_STREAM else "sendto(b'x', "
            attempts.append(f"socket.socket({family:d}, {kind:d}).{action}{listener.getsockname()!r})")
        attempts.append(f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{folder}/datagram')")
        assert not allowed(backend, *attempts)
        assert select.select(listeners, [], [], 0)[0] == []


@needs_linux
def test_the_host_and_its_key_are_out_of_reach_and_ctrl_c_stays_with_it(backend, tmp_path):
    code = f"""{REFUSED}
import resource
pid = pause()
print("planted-key" in repr(os.environ))
print(refused(lambda: open(f"/proc/{{pid}}/environ").read()), refused(lambda: open(f"/proc/{{pid}}/mem", "rb")))
print(refused(lambda: os.kill(pid, 0)), refused(lambda: resource.prlimit(pid, resource.RLIMIT_CORE)))
print(libc.ptrace(0x4206, pid, 0, 0), libc.process_vm_readv(pid, None, 0, None, 0, 0))
print(refused(lambda: open(f"/proc/{{os.getppid()}}/environ").read()))
"""
    expected = "False\nTrue True\nTrue True\n-1 -1\nTrue\n"
    if backend == "monty":
        code = (
            MONTY_REFUSED
            + "pid = pause()\nos.environ, refused(lambda: open(f'/proc/{pid}/environ')), refused(lambda: os.kill)"
        )
        expected = "({}, True, True)\n"
    with host(backend, code, tmp_path) as process:
        if backend == "monty":
            assert [Path(f"/proc/{pid}/environ").read_bytes() for pid in descendants(process.pid)] == [b""]
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate("\n")
    assert output == expected
    assert list(tmp_path.iterdir()) == []


@needs_linux
def test_even_root_has_no_capabilities(backend):
    if backend == "monty":
        # The worker keeps the user's rights, and its interpreter offers no way to use them.
        assert not allowed(backend, "os.setuid", "os.system", "os.fork", "os.execv", "os.chown", "os.listdir('/')")
        return

    async def main():
        before = set(descendants(os.getpid()))
        async with Repl(backend, {}) as repl:
            await repl.run("import subprocess\nchild = subprocess.Popen(['sleep', '60'])")
            statuses = [Path(f"/proc/{pid}/status").read_text() for pid in set(descendants(os.getpid())) - before]
        return [status for status in statuses if "Name:\tsleep" in status]

    (status,) = asyncio.run(main())
    assert "CapPrm:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


@needs_linux
def test_every_process_and_the_scratch_folder_go_when_the_host_is_killed(backend, tmp_path):
    code = f"""{REFUSED}
os.mkdir("locked", 0)
subprocess.Popen(["sleep", "60"])
refused(lambda: subprocess.Popen(["sleep", "60"], start_new_session=True))
pause()
"""
    with host(backend, "pause()" if backend == "monty" else code, tmp_path) as process:
        watched = [os.pidfd_open(pid) for pid in descendants(process.pid)]
        assert len(watched) >= (1 if backend == "monty" else 3)
        process.kill()
        for descriptor in watched:
            assert select.select([descriptor], [], [], 30)[0]
            os.close(descriptor)
    assert list(tmp_path.iterdir()) == []


@needs_linux
def test_a_busy_worker_goes_when_the_host_is_killed(backend, tmp_path):
    with host(backend, "pause()\nwhile True: pass", tmp_path) as process:
        watched = [os.pidfd_open(pid) for pid in descendants(process.pid)]
        process.stdin.write("\n")
        process.stdin.flush()
        time.sleep(0.1)
        process.kill()
        for descriptor in watched:
            assert select.select([descriptor], [], [], 30)[0]
            os.close(descriptor)


def test_the_worker_outlives_the_thread_that_started_it(backend):
    repl = Repl(backend, {})
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, repl.run("x = 5")).result()
    assert asyncio.run(repl.run("x")).output == "5\n"
    asyncio.run(repl.aclose())


def test_processes_threads_and_file_size_are_limited(backend):
    if backend == "monty":
        assert lacks("subprocess", "multiprocessing", "threading", "_thread", "tempfile")
        return
    processes = "import subprocess\n[subprocess.Popen(['sleep', '20']) for _ in range(8)][0].wait()"
    threads = "from threading import Timer\nfor _ in range(20): (timer := Timer(20, int)).start()\ntimer.join()"
    file = "with open('big', 'wb') as file: file.write(bytes(2**21))"
    cells = run(backend, processes, threads, file, processes=4, threads=12, file_mb=1)
    assert all("started over 4 processes or 12 threads" in cell.output for cell in cells[:2])
    assert "File too large" in cells[2].output


def test_a_slow_cell_is_interrupted_and_keeps_its_variables(backend):
    endless = "while True:\n    try:\n        sum(range(1000))\n    except:\n        pass"
    slow, after = run(backend, f"kept = 1\n{endless}", "kept", cell_seconds=0.3, grace_seconds=30)
    assert slow.failed
    assert "time limit of 0.3 s. It was interrupted, and the variables are kept." in slow.output
    assert after.output == "1\n"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os._exit(3)", "exited with status 3"),
        ("import ctypes; ctypes.string_at(0)", "killed by SIGSEGV"),
        ("hoard = [bytes(10**7) for _ in range(100)]", "out of memory (the limit is 200 MB)"),
        ("sum(range(10**12))", "time limit of 0.4 s"),
        ("import os; os.write(FINAL.__self__._host._outgoing, b'junk\\n')", "corrupted"),
    ],
)
def test_a_broken_worker_is_replaced_and_the_lost_variables_are_named(backend, code, cause):
    limits = {"memory_mb": 200} | ({"cell_seconds": 0.4, "grace_seconds": 0.1} if "time" in cause else {})
    _, broken, after = run(backend, "a = b = 1", f"print('before')\n{code}", "print('a' in dir())", **limits)
    if backend == "monty" and code.startswith("import"):
        assert (broken.failed, broken.variables, after.output) == (True, ("a: int", "b: int"), "True\n")
        return
    assert (broken.failed, broken.variables) == (True, ())
    assert broken.output.startswith("before\n")
    assert cause in broken.output
    assert "variables are gone: a, b." in broken.output
    assert after.output == "False\n"


def test_output_stdin_and_forks_leave_the_protocol_alone(backend):
    code = """
import os, subprocess, sys
print('{"kind": "done"}')
os.write(1, b"one \\xff\\n")
print("two", file=sys.stderr)
subprocess.run("cat; echo three >&2", shell=True)
print(repr(sys.stdin.read()))
if os.fork():
    os.wait()
    sys.stdout.close()
    os.close(1)
"""
    expected = '{"kind": "done"}\none \ufffd\ntwo\nthree\n\'\'\n'
    if backend == "monty":
        code = """import sys\nprint('{"kind": "done"}')\nprint("two", file=sys.stderr)"""
        expected = '{"kind": "done"}\ntwo\n'
    first, second = run(backend, code, "print('still here')")
    assert first.output == expected
    assert second.output == "still here\n"


def test_the_same_cells_print_the_same_output(backend):
    code = "import os, random\ndef f(): pass\nprint(set('abcdefgh'), random.random(), object(), f, os.getcwd())\n1 / 0"
    expected = "0.8444218515250481 <object object at 0x...> <function f at 0x...>"
    if backend == "monty":
        # Its addresses are places in its own heap, which repeat.
        code, expected = "class A: pass\n" + code.replace("object()", "A()"), "0.8444218515250481 <A object at 0x"
    first, second = run(backend, code), run(backend, code)
    assert first == second
    assert expected in first[0].output


def test_calls_from_threads_run_at_the_same_time(backend):
    if backend == "monty":
        assert "use llm_query_batched()" in run(backend, "from concurrent.futures import ThreadPoolExecutor")[0].output
        return
    everyone = asyncio.Barrier(24)

    async def llm_query(prompt, model):
        await everyone.wait()
        return prompt * 2

    code = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(24) as pool:
    FINAL(pool.map(llm_query, map(str, range(24))))
"""
    assert run(backend, code, functions={"llm_query": llm_query})[0].value == [str(n) * 2 for n in range(24)]


@needs_linux
def test_what_a_cell_leaves_running_is_paused_until_the_next(backend):
    if backend == "monty":
        cells = run(backend, "async def later(): print('ran')\npending = later()", "pass")
        assert [cell.output for cell in cells] == ["", ""]
        return

    async def main():
        before = set(descendants(os.getpid()))
        async with Repl(backend, {}) as repl:
            await repl.run("import subprocess\nchild = subprocess.Popen(['sleep', '60'])")
            files = [Path(f"/proc/{pid}/stat") for pid in set(descendants(os.getpid())) - before]
            while not any("(sleep) T" in file.read_text() for file in files):
                time.sleep(0.01)
            return await repl.run("child.poll() is None")

    assert asyncio.run(main()).output == "True\n"
