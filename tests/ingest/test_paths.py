import os
import threading

import pytest

import rlm
from tests.systems import needs_linux, needs_posix


@pytest.fixture
def tree(tmp_path):
    files = {
        ".gitignore": "*.tmp\nbuild/\n",
        "a.log": "a",
        "note.md": "note",
        "x.tmp": "ignored",
        "build/out.log": "ignored",
        "sub/.gitignore": "!keep.tmp\n",
        "sub/keep.tmp": "kept",
        "sub/b.log": "b",
        ".git/HEAD": "ref",
        ".env": "KEY=1",
        "picture.png": "\x00\x01\x02\x03" * 9,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def names(result, root):
    return [os.path.relpath(document.source, root) for document in result.loaded]


@needs_posix
def test_a_folder_gives_its_text_and_a_reason_for_all_else(session, tree):
    os.mkfifo(tree / "pipe")
    (tree / "loop").symlink_to(tree)
    result = session.load(tree)
    assert names(result, tree) == [".gitignore", "a.log", "note.md", "sub/.gitignore", "sub/b.log", "sub/keep.tmp"]
    assert {os.path.basename(skip.source): skip.kind for skip in result.skipped} == {
        **dict.fromkeys([".git", "build", "x.tmp"], "ignored"),
        **dict.fromkeys(["pipe", "loop"], "special"),
        ".env": "secret",
        "picture.png": "binary",
    }
    assert result.errors == [f"{tree}/picture.png: not text"]


def test_what_is_named_is_loaded_despite_the_rules(session, tree):
    assert names(session.load([tree / ".env", tree / "build"]), tree) == [".env", "build/out.log"]


def test_filters_and_globs(session, tree):
    assert names(session.load(tree, include=["*.log"]), tree) == ["a.log", "sub/b.log"]
    assert names(session.load(tree, include=["*.log"], exclude=["sub"], no_ignore=True), tree) == [
        "a.log",
        "build/out.log",
    ]
    for name in ("loop", "again"):
        (tree / name).symlink_to(tree)
    assert names(session.load(f"{tree}/**/b.log"), tree) == ["sub/b.log"]


@needs_linux
def test_a_name_with_glob_marks_or_bad_bytes_loads(session, tmp_path):
    (tmp_path / "app[1].log").write_text("one")
    (tmp_path / os.fsdecode(b"caf\xe9.log")).write_text("two")
    assert names(session.load(tmp_path / "app[1].log"), tmp_path) == ["app[1].log"]
    assert "caf\\\\xe9.log" in session.load(tmp_path).model_dump_json()


def test_one_missing_path_stores_nothing(session, tree):
    with pytest.raises(rlm.RLMError, match=r'File not found.*Did you mean "note\.md"'):
        session.load([tree / "a.log", tree / "notes.md"])
    assert session.info().document_count == 0


def test_a_named_binary_or_oversized_file_is_an_error(configure, tree):
    configure(max_file_size_mb=0.001)
    (tree / "big.txt").write_text("x" * 2000)
    with rlm.World() as world:
        errors = world.session("s").load([tree / "picture.png", tree / "big.txt"]).errors
    assert ["not text" in errors[0], "File too large" in errors[1]] == [True, True]


@needs_posix
def test_a_named_pipe_is_read_to_its_end(session, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Timer(0.05, (tmp_path / "pipe").write_text, ["line\n" * 300_000])
    writer.start()
    assert session.load(tmp_path / "pipe").loaded[0].lines == 300_000


@needs_posix
def test_what_comes_through_one_pipe_twice_is_kept_twice(session, tmp_path):
    # A shell gives every <(COMMAND) the same name.
    os.mkfifo(tmp_path / "63")
    for text in ("api", "database"):
        threading.Thread(target=(tmp_path / "63").write_text, args=[text]).start()
        session.load(tmp_path / "63")
    assert session.info().document_count == 2


def test_a_glob_reports_a_folder_that_it_cannot_enter(session, tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if path == str(tmp_path / "locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (tmp_path / "locked").mkdir()
    (tmp_path / "a.log").write_text("text")
    # Permissions would not stop root.
    monkeypatch.setattr(os, "scandir", scandir)
    result = session.load(f"{tmp_path}/**/*.log")
    assert (result.total_loaded, result.errors) == (1, [f"{tmp_path}/locked: cannot be read: Permission denied"])
