"""What macOS and Windows do differently, as far as Linux can be made to do it."""

import asyncio
import builtins
import errno
import importlib
import json
import ntpath
import os
import shutil
import subprocess
import sys
import threading
import time
import types
import unicodedata
from pathlib import Path

import pytest

import rlm
from rlm.api.blocking import CallingThread
from rlm.cli import output
from rlm.digest import files as listings
from rlm.digest.kinds import classify
from rlm.digest.summary import summarize
from rlm.errors import StoreError, UsageError
from rlm.hooks import console
from rlm.ingest import names, paths, pipes, roots
from rlm.report import text as report_text
from rlm.search import patterns
from rlm.store import files
from rlm.world.expiry import collect
from rlm.world.load.loader import Loader
from tests.scripts import mapping, root
from tests.systems import needs_linux

pytestmark = needs_linux

CHECKOUT = Path(__file__).parent.parent
LINUX_BACKENDS = ("rlm_sandbox.linux", "rlm_sandbox.warden", "rlm_sandbox.start")
POSIX_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
POSIX_NAMES = {
    "os": "O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_PATH WNOHANG chown fchmod fork getegid geteuid getgid getpgid "
    "getuid killpg memfd_create mkfifo nice pidfd_open pread pwrite sched_getaffinity setsid sysconf uname wait4",
    "select": "epoll poll PIPE_BUF POLLIN",
    "signal": "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGSYS SIGUSR1 SIGXCPU SIGXFSZ alarm "
    "pthread_kill pthread_sigmask setitimer",
    "socket": "AF_UNIX CMSG_SPACE SCM_RIGHTS recv_fds send_fds",
}
LARGE = "a line with a needle in it\n" * 3000


def altered(module, without=(), **changes):
    kept = {name: value for name, value in vars(module).items() if name not in without}
    return types.SimpleNamespace(**kept | changes)


WINDOWS_OS = altered(os, path=ntpath, sep="\\")
WINDOWS_SYS = altered(sys, platform="win32")


def sharing_violation():
    error = PermissionError(errno.EACCES, "The file is being used by another process")
    error.winerror = 32
    return error


def test_every_module_outside_the_linux_backends_loads_without_posix():
    """Each is run afresh with an import of its own, as the libraries here do need POSIX."""
    stand_ins = {name: altered(__import__(name), gone.split()) for name, gone in POSIX_NAMES.items()}
    stand_ins["sys"] = WINDOWS_SYS

    def without_posix(name, *rest):
        assert name not in POSIX_MODULES and not name.startswith(LINUX_BACKENDS), f"it imports {name}"
        return stand_ins.get(name) or __import__(name, *rest)

    loaded = []
    for base, package in ((CHECKOUT, "rlm"), (CHECKOUT / "sandbox", "rlm_sandbox")):
        for path in sorted((base / package).rglob("*.py")):
            name = ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
            if name.startswith(LINUX_BACKENDS):
                continue
            try:
                spec = importlib.import_module(name).__spec__
            except ModuleNotFoundError as error:
                assert not error.name.startswith("rlm")  # An extra is not installed.
                continue
            module = importlib.util.module_from_spec(spec)
            module.__builtins__ = vars(builtins) | {"__import__": without_posix}
            spec.loader.exec_module(module)
            loaded.append(name)
    assert {"rlm.server.app", "rlm.hooks.command", "rlm.repl.process", "rlm_sandbox.namespace"} <= set(loaded)


FLOWS = """
import json, sys, warnings
warnings.filterwarnings("error", "'encoding' argument", EncodingWarning)
from rlm.__main__ import main
# As Python sets a pipe up on Windows.
sys.stdout.reconfigure(encoding="cp1252", newline="\\r\\n")
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as end:
        assert not end.code, sys.argv
"""


@pytest.mark.slow
def test_the_main_flows_depend_on_no_default_encoding_or_line_end(provider, tmp_path):
    (tmp_path / "a.csv").write_bytes("id,text\r\n1,café 日本\r\n".encode("utf-16"))
    provider.script = root("FINAL('日本')", sub=mapping(lambda text: "日本"))
    flows = [
        ["load", "a.csv", "-s", "s"],
        ["search", "café", "-s", "s"],
        ["map", "Name the country.", "a.csv", "--out", "out.csv"],
        ["run", "Which country?", "-s", "s", "--sandbox", "none"],
        ["show", "last", "--html", "run.html"],
        ["hook", "claude-code", "sessionstart"],
        ["capture", "--", "echo", "é"],
        ["export", "s", "exported"],
        ["delete", "s"],
        ["gc"],
    ]
    done = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", "-c", FLOWS, json.dumps(flows)],
        input=b'{"session_id": "c", "cwd": ".", "source": "startup"}',
        capture_output=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr.decode()
    assert "a.csv:2: 1,café 日本\n" in done.stdout.decode()
    assert b"\r" not in done.stdout and b"not working" not in done.stdout


@pytest.fixture
def held(monkeypatch):
    """Paths under which, as on Windows while they are open, nothing can be replaced, renamed or removed."""
    prefixes = []

    def guard(change):
        def guarded(*places, **options):
            if any(str(place).startswith(tuple(prefixes)) for place in places):
                if options.get("ignore_errors"):
                    return None
                raise sharing_violation()
            return change(*places, **options)

        return guarded

    for module, name in ((os, "replace"), (os, "rename"), (os, "unlink"), (shutil, "rmtree")):
        monkeypatch.setattr(module, name, guard(getattr(module, name)))
    monkeypatch.setattr(files, "_PAUSES", (0, 0))
    return prefixes


def stored_files(home, folder):
    return [path for path in (home / "world" / folder).rglob("*") if path.is_file()]


def test_text_that_is_being_read_can_be_loaded_again(world, home, held):
    world.session("one").load(rlm.Text(LARGE))
    held.append(str(home / "world" / "blobs"))
    assert world.session("two").load(rlm.Text(LARGE)).total_chars == len(LARGE)
    assert not stored_files(home, "incoming")


def test_text_that_a_deletion_had_to_leave_is_named_and_later_swept(world, session, home, held):
    session.load(rlm.Text(LARGE))
    session.search("needle")
    held += [str(home / "world" / "blobs"), str(home / "world" / "indexes")]
    with pytest.raises(StoreError, match=r"deleted, but text of theirs is still in .* then run rlm gc"):
        world.delete("test")
    assert collect(world, days=1, max_mb=100, spare_recent=False, dry_run=False).freed_bytes == 0
    held.clear()
    collect(world, days=1, max_mb=100, spare_recent=False, dry_run=False)
    assert not stored_files(home, "blobs") + stored_files(home, "indexes")


def test_an_index_that_cannot_be_removed_is_never_used_again(world, session, home, held):
    gone, _ = session.load([rlm.Text("secret needle", "a"), rlm.Text("plain needle", "b")]).loaded
    session.search("needle")
    (old,) = (home / "world" / "indexes" / session.id).glob("g*")
    held.append(str(old))
    world.delete(gone.doc_id)
    found = session.search("needle")
    assert found.index_built_this_call and [match.source for match in found.matches] == ["b"]
    held.clear()
    collect(world, days=1, max_mb=100, spare_recent=False, dry_run=False)
    assert not old.exists()
    assert not session.search("plain").index_built_this_call


def test_a_reader_that_lets_go_does_not_cost_the_index(session, home, held, monkeypatch):
    session.load(rlm.Text("a needle"))
    held.append(str(home / "world" / "indexes" / session.id / "state.json"))
    monkeypatch.setattr(files, "time", altered(time, sleep=lambda _: held.clear()))
    assert session.search("needle").total_matches == 1


def test_a_hook_has_its_settings_while_another_reads_the_copy(home, configure, held):
    from rlm.config.snapshot import hook_settings

    configure(hooks={"other_kb": 7})
    copy = home / "config.copy.json"
    held.append(str(copy))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "unlink", os.remove)
        assert hook_settings(str(home))["other_kb"] == 7
    assert not list(home.glob("config.copy*"))


def test_a_file_just_rewritten_is_read_again_where_ctime_is_its_creation(world, session):
    loader = Loader(world.store, world.settings, session.id, None, print)
    soon = (time.time_ns() // 10**9 + 1) * 10**9
    status = types.SimpleNamespace(st_mode=0o100644, st_size=1, st_ino=1, st_mtime_ns=soon, st_ctime_ns=1)
    assert loader._stamp(status) != loader._stamp(status)


@pytest.fixture
def caseless(monkeypatch):
    monkeypatch.setattr(names, "CASELESS", True)
    monkeypatch.setattr(names, "BACKSLASHES", True)


def test_one_file_is_one_source_however_it_is_spelled(caseless, tmp_path, monkeypatch):
    listed = tmp_path / "Docs" / unicodedata.normalize("NFD", "Café.txt")
    listed.parent.mkdir()
    listed.touch()
    other = tmp_path / "docs" / "CAFÉ.TXT"
    assert names.as_listed(str(other)) == str(other)
    monkeypatch.setattr(os.path, "lexists", lambda path: True)
    assert paths.locate(other) == str(listed)
    assert roots.Roots([listed.parent]).holds(str(other))


def test_filters_and_names_take_backslashes_any_case_and_either_accent(caseless, session, tmp_path):
    (tmp_path / "Sub").mkdir()
    (tmp_path / ".gitignore").write_bytes(b"Ignored.log\r\n")
    accented = unicodedata.normalize("NFD", "Café.LOG")
    for name in (accented, "old.log", "IGNORED.log", "other.txt"):
        (tmp_path / "Sub" / name).write_bytes(b"needle")
    (document,) = session.load(tmp_path, include=["sub\\*.log"], exclude=["OLD.*"]).loaded
    assert document.source == str(tmp_path / "Sub" / accented)
    for path in ("sub\\café", "SUB\\*é.log"):
        assert session.search("needle", method="literal", path=path).total_matches == 1
    assert session.corpus().document("sub\\café.log").id == document.doc_id


def test_a_glob_under_a_drive_starts_at_its_top(monkeypatch):
    asked = []
    monkeypatch.setattr(paths, "os", WINDOWS_OS)
    monkeypatch.setattr(paths, "glob", types.SimpleNamespace(iglob=lambda pattern: asked.append(pattern) or ()))
    assert not [*paths._expand("D:\\**\\*.log"), *paths._expand("D:\\logs\\**")]
    assert asked == ["D:\\", "D:\\logs"]


def test_a_share_outside_the_roots_is_refused_before_it_is_looked_up(monkeypatch):
    resolved = []
    path = altered(ntpath, isdir=bool, realpath=lambda path: resolved.append(path) or path)
    monkeypatch.setattr(roots, "os", altered(os, path=path))
    confined = roots.Roots(["\\\\files\\team"])
    assert confined.check("a.txt") == "\\\\files\\team\\a.txt"
    with pytest.raises(UsageError, match="outside the server's roots"):
        confined.check("\\\\other\\share\\a.txt")
    assert not any("other" in path for path in resolved)


def test_sources_are_shown_across_drives_and_within_archives(monkeypatch):
    monkeypatch.setattr(report_text, "os", WINDOWS_OS)
    assert report_text.Names(["C:\\a\\x.txt", "D:\\b\\y.txt"])("D:\\b\\y.txt") == "D:\\b\\y.txt"
    path = altered(ntpath, relpath=lambda path: ntpath.relpath(path, "C:\\a"))
    monkeypatch.setattr(output, "os", altered(os, path=path))
    assert output.relative("C:\\a\\b\\z.zip!/in/m.txt") == "b\\z.zip!/in/m.txt"
    assert output.relative("D:\\y.txt") == "D:\\y.txt"


def test_a_windows_listing_is_digested_by_folder(monkeypatch):
    monkeypatch.setattr(listings, "os", WINDOWS_OS)
    listing = "".join(f"C:\\app\\part{number % 3}\\file{number}.txt\r\n" for number in range(300))
    assert "300 names in 3 folders" in summarize([listing], classify(listing, command="dir /s /b"), 1000)


def test_a_printed_command_suits_cmd_and_powershell(monkeypatch):
    monkeypatch.setattr(output, "sys", WINDOWS_SYS)
    words = ["rlm", "eval", "C:\\my tasks\\a.jsonl", "--out", "C:\\b.json", "--plans", "repl,scan"]
    assert output.command_line(words) == 'rlm eval "C:\\my tasks\\a.jsonl" --out C:\\b.json --plans "repl,scan"'


def test_a_reader_that_has_gone_is_no_fault_on_windows(monkeypatch):
    closed = OSError(errno.EINVAL, "Invalid argument")
    assert not pipes.is_broken(closed)
    monkeypatch.setattr(pipes, "sys", WINDOWS_SYS)
    assert pipes.is_broken(closed)
    assert not pipes.is_broken(OSError(errno.EINVAL, "Invalid argument", "a?.txt"))


@pytest.mark.parametrize(
    ("encoding", "code_page"), [("utf-16", None), ("utf-16", "cp850"), ("cp850", "cp850"), ("utf-8", "cp850")]
)
def test_a_capture_reads_what_powershell_and_cmd_print(encoding, code_page, monkeypatch):
    monkeypatch.setattr(console, "CODE_PAGE", code_page)
    text = "plain\r\nGröße: 3\r\n"
    data = text.encode(encoding)
    for cut in range(2, len(data)):
        assert b"".join(console.as_utf8([data[:cut], data[cut:]])) == text.encode()


def test_the_event_loop_is_not_made_in_the_main_thread(monkeypatch):
    makers, make = [], asyncio.new_event_loop
    monkeypatch.setattr(asyncio, "new_event_loop", lambda: makers.append(threading.current_thread()) or make())
    assert CallingThread().wait_for(asyncio.sleep(0, "done")) == "done"
    assert makers and threading.main_thread() not in makers


@pytest.mark.skipif(sys.platform == "win32", reason="passes a pipe")
@pytest.mark.parametrize("orphaned", [True, False])
def test_on_macos_a_worker_ends_itself_when_its_parent_has_gone_or_its_memory_is_used_up(orphaned):
    code = "import sys; from rlm.ingest import workers; sys.platform = 'darwin'; workers.serve()"
    theirs, ours = os.pipe()
    call = f'["time:sleep", [60], [{2**30 if orphaned else -1}, null]]\n'.encode()
    with open(theirs), open(ours, "w") as lifeline:
        if orphaned:
            lifeline.close()
        command = [sys.executable, "-c", code, str(theirs)]
        done = subprocess.run(command, input=call, capture_output=True, pass_fds=[theirs], timeout=50)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"")


PATTERNS = (
    r"i İ ı ß k σ [a-z]+ [^a-z] \w+ \W \s \S+ \d \bi \B . ^ a$ \Z [[:alpha:]]+ [[:^alpha:]] [[:punct:]] \p{Lu} \pL "
    r"\p{Greek} (?-m)a$ (?i)i (?s). a{2} a{,2} (a|ab)* x{e} a{i<=1} [{]e} \{e\}"
)
TEXTS = ("aab I i a.\n\x0b\x1c \r\nk $x{e} a\n", "İstanbul ı", "é É ß SS ſ K σςΣ ٣ aé\n")


@pytest.mark.parametrize("ignore_case", [True, False])
def test_a_regex_finds_the_same_without_re2(ignore_case, monkeypatch):
    def found(pattern, text):
        subject, find = patterns.Pattern(pattern, ignore_case=ignore_case).over(text.encode())
        if isinstance(subject, str):
            return [find(at)[0] for at in range(len(text))]
        chars = {len(text[:at].encode()): at for at in range(len(text) + 1)}
        return [tuple(chars.get(edge, -1) for edge in find(at)[0]) for at in list(chars)[:-1]]

    pytest.importorskip("re2")
    fast = {(pattern, text): found(pattern, text) for pattern in PATTERNS.split() for text in TEXTS}
    monkeypatch.setattr(patterns, "re2", None)
    assert {case: found(*case) for case in fast} == fast
    assert patterns.Pattern("x{e}").occurs_in("x{e}") and not patterns.Pattern("x{e}").occurs_in("y")


def test_a_hooks_exclusions_hold_for_a_windows_spelling(monkeypatch):
    from rlm.hooks.exemptions import is_exempt
    from rlm.hosts.events import Event

    monkeypatch.setattr(names, "CASELESS", True)
    monkeypatch.setattr(names, "BACKSLASHES", True)
    settings = {"exclude_tools": [], "exclude_commands": [], "exclude_paths": ["fixtures/*"]}
    read, peek = Event("output", "s"), Event("output", "s")
    read.tool, read.path = "read", r"C:\Project\Fixtures\big.json"
    peek.tool, peek.subject = "shell", "rlm.exe peek d1"
    assert is_exempt(read, settings) and is_exempt(peek, settings)
    assert not is_exempt(read, settings | {"exclude_paths": ["other/*"]})
