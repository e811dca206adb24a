import zipfile

import pytest

import rlm
from rlm.errors import UsageError
from rlm.report.saving import save
from rlm.store import documents, runs
from tests.scripts import mapping


@pytest.fixture
def mapped(provider, tmp_path):
    (tmp_path / "in.html").write_text("<p>the valve burst</p>")
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("inner.txt", "all is well")
    provider.script = mapping(lambda item: "x")
    sources = [tmp_path / "in.html", tmp_path / "more.zip"]
    return rlm.map("Label", sources, labels=["x", "y"], out=tmp_path / "out.jsonl")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.slow
def test_the_command_writes_the_page_or_leaves_the_old_one(mapped, cli, tmp_path):
    done = cli("show", "last", "--html", "run.html")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "wrote run.html\n")
    before = contents(tmp_path)
    assert b"The results were written to" in before["run.html"]

    unknown = cli("show", "r0", "--html", "run.html")
    assert unknown.returncode == 2 and 'Run not found: "r0"' in unknown.stderr
    assert contents(tmp_path) == before
    assert cli("show", "last", "--html", "-").stdout.startswith("<!doctype html>")


def test_a_file_that_cannot_or_must_not_be_written_is_refused_untouched(mapped, world, tmp_path):
    (tmp_path / "link.html").symlink_to("in.html")
    (tmp_path / "twin.html").hardlink_to(tmp_path / "in.html")
    before = contents(tmp_path)
    causes = {
        "in.html": "is a source",
        "link.html": "is a source",
        "twin.html": "is a source",
        "more.zip": "is a source",
        "out.jsonl": "holds the results",
        "missing/run.html": "does not exist",
        "in.html/run.html": "Not a directory",
        "x" * 300: "too long",
        ".": "is a folder",
        world.store.path("world.db"): "own store",
    }
    for name, cause in causes.items():
        with pytest.raises(UsageError, match=cause):
            save(world.store, "last", str(tmp_path / name))

    documents.delete(world.store, mapped.session_id, runs.document_seqs(world.store, mapped.run_id))
    with pytest.raises(UsageError, match="deleted sources"):
        save(world.store, "last", str(tmp_path / "in.html"))
    assert contents(tmp_path) == before
    for _ in range(2):
        save(world.store, "last", str(tmp_path / "run.html"))
    assert contents(tmp_path).keys() - before.keys() == {"run.html"}
