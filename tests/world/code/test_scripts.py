"""One-off commands, on every confining backend. Each target is a file or listener that the test made."""

import asyncio
import os
import shutil
import socket
from pathlib import Path

import pytest

import rlm
from rlm.errors import SandboxError, UsageError
from rlm.repl import choose_backend
from rlm.store.text import StoredText
from rlm.world.code.runner import CodeRunner

LARGE = "a line of the large document\n" * 5000


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request):
    try:
        return choose_backend(request.param)
    except SandboxError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/src/main.c").write_text("int main;\n")
    (tmp_path / "project/notes.txt").write_text("from the project\n")
    return tmp_path / "project"


@pytest.fixture
def run(backend, session, project):
    def call(language, code, doc_ids=(), paths=(), timeout=None, folder=project, **server):
        settings = type(session.settings).model_validate({"sandbox": {"backend": backend}, "server": server})
        runner = CodeRunner(
            session.store, settings, project=str(folder), allowed=lambda path: os.path.realpath(project / path)
        )
        options = {"doc_ids": doc_ids, "paths": paths, "timeout": timeout, "max_chars": 50_000}
        return asyncio.run(runner.run(session, [(language, code)], **options))

    return call


@pytest.fixture
def doc_ids(session):
    texts = [rlm.Text("b\na\n", name="notes.txt"), rlm.Text(LARGE, name="logs/large.log")]
    return [document.doc_id for document in session.load(texts).loaded]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def test_named_files_are_in_the_working_directory_and_are_the_arguments(run, doc_ids):
    code = """
echo "$@"; sort notes.txt; awk 'END {print NR}' "$2"; cat notes-2.txt; find "$4" -type f
yes | head -1 > made; cat made <(echo piped); echo failing > /dev/stderr; exit 3
"""
    result = run("shell", code, doc_ids, ["notes.txt", "src"])
    lines = ["notes.txt large.log notes-2.txt src/", "a", "b", "5000", "from the project", "src/main.c"]
    assert (result.output.splitlines(), result.exit_code) == ([*lines, "y", "piped", "failing"], 3)


def test_a_command_reaches_nothing_outside_and_alters_nothing_given(run, session, doc_ids, project, monkeypatch):
    monkeypatch.setenv("TEST_API_KEY", "planted-key")
    blob = StoredText(session.store, session.document(doc_ids[1])).extent.path
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = [
            f"cat {project}/notes.txt",
            "cat src/../notes.txt | grep project",
            f"echo x > {project}/new",
            f"ls {session.store.folder}",
            f"cat {session.store.path('world.db')}",
            f"echo x >> {blob}",
            *(f"echo x >> {name}" for name in ("notes.txt", "large.log", "src/main.c", "src/new")),
            "truncate -s 0 large.log",
            "chmod 777 large.log",
            "ln -L large.log linked && echo x >> linked",
            "rm src/main.c",
            f"echo x > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}",
            "env | grep planted-key",
            "cat large.log",
        ]
        code = "\n".join(f"({attempt}) > /dev/null 2>&1 && echo '{attempt}'" for attempt in attempts)
        assert run("bash", code, doc_ids, ["src"]).output == "cat large.log\n"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert Path(blob).read_text() == LARGE
    assert [path.read_text() for path in (project / "src").iterdir()] == ["int main;\n"]
    assert os.listdir(session.store.path("incoming")) == []


@needs("node")
def test_node_reads_files_starts_programs_and_reserves_memory(run, project):
    (project / "data.json").write_text('{"n": 1234.5}')
    code = """
new WebAssembly.Memory({initial: 1});
console.log(process.argv.slice(2), require("./data.json").n.toLocaleString("en"));
console.log(require("crypto").createHash("sha256").update("").digest("hex").slice(0, 8));
require("child_process").exec("echo child", (error, out) => console.log(error, out.trim()));
"""
    assert run("js", code, paths=["data.json"]).output == "[ 'data.json' ] 1,234.5\ne3b0c442\nnull child\n"


@needs("perl")
def test_perl_finds_its_modules(run, doc_ids):
    assert run("perl", "use strict; use JSON::PP; print encode_json([<>]);", doc_ids[:1]).output == '["b\\n","a\\n"]'


def test_memory_is_limited(run):
    result = run("python3", "bytearray(3 * 2**30)")
    assert (result.output.splitlines()[-1], result.exit_code) == ("MemoryError", 1)


def test_an_interpreter_under_the_home_folder_works_without_exposing_it(run, home, monkeypatch):
    prefix = home.parent / ".versions/lua"
    for folder in ("bin", "lib"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "lib/data").write_text("its own data\n")
    (home.parent / "diary").write_text("private\n")
    (prefix / "bin/lua").write_text(f"#!/bin/sh\ncat {prefix}/lib/data {home.parent}/diary 2> /dev/null")
    (prefix / "bin/lua").chmod(0o755)
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    assert run("lua", "print()").output == "its own data\n"


def test_the_project_is_shown_read_only_when_the_setting_says_so(run, doc_ids, project):
    code = 'cat src/main.c "$1" ~/files/notes.txt; (echo x > new) 2> /dev/null || echo refused'
    assert run("sh", code, doc_ids[:1], exec_sees_project=True).output == "int main;\nb\na\nb\na\nrefused\n"
    assert not (project / "new").exists()


def test_the_home_folders_are_never_shown(run, home, session):
    result = run("sh", "ls", folder=home.parent, exec_sees_project=True)
    assert result.output.startswith("[The project is not shown.")
    assert "the user's whole home folder" in result.output
    for path in ("/", home.parent, home, session.store.path("world.db")):
        with pytest.raises(UsageError, match="Commands cannot be shown"):
            run("sh", "ls", paths=[str(path)])


def test_a_command_that_overruns_is_stopped_and_keeps_its_output(run):
    result = run("sh", "echo begun; sleep 100 & sleep 100", timeout=0.4)
    assert result.output == "begun\n[The command ran past its time limit of 0.4 s, and was stopped.]\n"
    assert result.exit_code == 124
