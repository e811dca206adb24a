"""`save` and `out/`, through the real engine and sandboxes."""

import json
import sys
from pathlib import Path

import pytest

import rlm
from rlm.store import saved
from tests.scripts import root, shown

LOG = rlm.Text("boot ok\nvalve burst\n", "app.log")
SANDBOXES = ["auto", pytest.param("monty", marks=pytest.mark.slow)] if sys.platform == "linux" else ["monty"]
DONE = "FINAL(grep('valve')[0].text)"


def ask(provider, *turns, sources=LOG, **options):
    provider.script = root(*turns)
    return rlm.run("What happened?", sources, **options)


def contents(result):
    return {file.name: Path(file.path).read_bytes() for file in result.files}


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_text_bytes_rows_and_what_is_written_under_out_are_kept(provider, sandbox):
    result = ask(
        provider,
        "save('a.md', 'café'); save('out/charts/b.png', bytes([137, 0, 255]))\n"
        "save('c.csv', [{'x': 1}, {'x': None, 'y': 'a,b'}]); save('d.jsonl', grep('valve', count_by=0))\n"
        "log = open('out/e.txt', 'w'); log.write('left open, ' + open('out/a.md').read())\n1 / 0",
        DONE,
        sandbox=sandbox,
    )
    assert contents(result) == {
        "a.md": "café".encode(),
        "c.csv": b'x,y\r\n1,\r\n,"a,b"\r\n',
        "charts/b.png": b"\x89\x00\xff",
        "d.jsonl": b'["valve", 1]\n',
        "e.txt": "left open, café".encode(),
    }
    assert [file.bytes for file in result.files] == list(map(len, contents(result).values()))


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_name_that_climbs_out_or_is_no_name_everywhere_is_refused(provider, sandbox, home):
    names = ["../x", "a/../../x", "/tmp/x", "..\\x", "C:x", "", "a//b", ".git/config", "nul.txt", "a\n", "x" * 300]
    code = f"for name in {names}:\n    try: print('kept', save(name, 'x'))\n    except RuntimeError as e: print(e)"
    result = ask(provider, code, "save('T.csv', 'x'); save('t.csv', 'y')", DONE, sandbox=sandbox)
    assert shown(provider)[1].count("outside out/") == 4 and "kept" not in shown(provider)[1]
    assert "clashes with the saved file T.csv" in shown(provider)[2]
    assert list(contents(result)) == ["T.csv"] and not list(home.rglob("x"))


@pytest.mark.skipif(sys.platform != "linux", reason="Monty can make no link")
@pytest.mark.slow
def test_a_link_or_a_file_that_is_too_large_is_refused_in_the_cell(provider):
    result = ask(
        provider,
        "import os\nopen('out/big', 'wb').truncate(51 * 2**20)\nopen('out/good', 'w').write('x')\n"
        "os.symlink(os.__file__, 'out/link'); os.symlink('/usr', 'out/folder')",
        "save('huge', bytes(51 * 2**20))",
        DONE,
    )
    told = shown(provider)
    assert told[1].startswith("Error") and told[1].count("is a link") == 2
    assert "limit is 50 MB" in told[1] and "limit is 50 MB" in told[2]
    assert list(contents(result)) == ["good"]


def test_the_number_and_the_total_size_of_files_are_limited(provider, monkeypatch):
    monkeypatch.setattr(saved, "MOST_FILES", 2)
    monkeypatch.setattr(saved, "MOST_BYTES", 10)
    result = ask(provider, "save('a', 'x' * 6); save('b', 'x' * 6)", "save('b', 'x'); save('c', '')", DONE)
    assert "in all" in shown(provider)[1] and "at most 2 files" in shown(provider)[2]
    assert list(contents(result)) == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        ("save('t.csv', [['=1+1', -5, '@x', 'a=b']])", b"'=1+1,-5,'@x,a=b\r\n"),
        ("""save('t.csv', '=A,b\\n"+x,1","a,=b"\\n""=1,-1.5%')""", b"""'=A,b\n"'+x,1","a,=b"\n"'"=1,-1.5%"""),
        ("open('out/t.csv', 'wb').write(b'\\xef\\xbb\\xbf=a;\\xe9\\n1,5; -x')", b"\xef\xbb\xbf'=a;\xe9\n1,5;' -x"),
        ("save('t.TSV', 'a\\t=b'.encode('utf-16'))", "a\t'=b".encode("utf-16")),
    ],
)
def test_a_saved_table_holds_no_formula(provider, code, kept):
    assert list(contents(ask(provider, f"{code}\n{DONE}")).values()) == [kept]


def test_saving_a_name_again_says_so(provider):
    result = ask(provider, "save('a.txt', 'one'); save('a.txt', 'one');1", "save('a.txt', 'two')", DONE)
    assert "replaced" not in shown(provider)[1] and "a.txt replaced" in shown(provider)[2]
    assert contents(result) == {"a.txt": b"two"}


@pytest.mark.parametrize("sandbox", SANDBOXES)
@pytest.mark.slow
def test_files_survive_resume_and_are_there_for_a_follow_up(provider, sandbox):
    add = "with open('out/a.txt', 'a') as f: f.write('x')\nprint(open('out/a.txt').read())"
    first = ask(provider, add, "print(2 * 2)", DONE, max_turns=1, sandbox=sandbox)
    assert (first.status, contents(first)) == ("partial", {"a.txt": b"x"})
    assert contents(rlm.resume(first.run_id, max_turns=9)) == {"a.txt": b"x"}

    second = ask(provider, add, "print(2 * 2)", DONE, sources=(), continue_from="last", max_turns=1, sandbox=sandbox)
    assert "which are in out/: a.txt" in provider.requests[-1].messages[0]["content"]
    resumed = rlm.resume(second.run_id, max_turns=9)
    assert (contents(resumed), resumed.usage.cached, contents(first)) == ({"a.txt": b"xx"}, 1, {"a.txt": b"x"})


@pytest.mark.skipif(sys.platform != "linux", reason="Monty has no os._exit")
@pytest.mark.slow
def test_a_restarted_sandbox_has_the_files_again(provider):
    result = ask(provider, "save('a', 'kept')", "import os; os._exit(1)", "FINAL(open('out/a').read())")
    assert result.answer == "kept"


def test_a_tool_called_save_is_still_the_callers(provider):
    assert ask(provider, "FINAL(save('x'))", tools={"save": str.upper}).answer == "X"


@pytest.mark.slow
def test_out_dir_gets_copies_and_overwrites_nothing(provider, cli, tmp_path):
    (tmp_path / "app.log").write_text(LOG.body)
    (tmp_path / "got").mkdir()
    (tmp_path / "got" / "a.csv").write_text("mine")
    provider.script = root(f"save('a.csv', 'new'); save('sub/b.txt', 'b')\n{DONE}")
    done = cli("run", "q", "app.log", "--out-dir", "got", "--json")
    assert [Path(file["path"]) for file in json.loads(done.stdout)["files"]] == [
        tmp_path / "got" / "a-2.csv",
        tmp_path / "got" / "sub" / "b.txt",
    ]
    assert "a.csv already exists" in done.stderr
    cli("resume", "last", "--out-dir", "got")
    assert {path.name: path.read_text() for path in (tmp_path / "got").glob("*.csv")} == {
        "a.csv": "mine",
        "a-2.csv": "new",
    }


@pytest.mark.slow
def test_without_out_dir_the_user_is_told_where_the_files_are(provider, cli, tmp_path):
    (tmp_path / "app.log").write_text(LOG.body)
    provider.script = root(f"save('a.csv', 'new')\n{DONE}")
    told = cli("run", "q", "app.log").stderr
    kept = tmp_path / told.partition("\nsaved ")[2].partition(" (3 bytes)")[0]
    assert kept.read_text() == "new"
    cli(*told.partition("here: rlm ")[2].partition("\n")[0].split())
    assert (tmp_path / "a.csv").read_text() == "new"
    cli("gc", "--days", 0)
    assert not kept.exists()


def test_an_out_dir_that_is_a_file_costs_nothing(provider, tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(rlm.UsageError, match="needs a folder"):
        ask(provider, DONE, out_dir=tmp_path / "file" / "below")
    assert provider.count == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Monty has no pandas")
def test_a_data_frame_and_a_figure_can_be_saved(provider):
    result = ask(
        provider,
        "import pandas as pd, matplotlib.pyplot as plt\n"
        "frame = pd.DataFrame({'hour': ['09', '09', '10'], 'id': [2**60 + 1, 2, 3], 'cost': [0.1, 1e-20, None]})\n"
        "save('rows.csv', frame); save('sizes.csv', frame.groupby('hour').size().rename('n'))\n"
        "frame.plot(y='cost'); save('chart.png', plt.gcf()); plt.savefig('out/chart.svg')",
        DONE,
    )
    found = contents(result)
    assert found["rows.csv"].split() == [b"hour,id,cost", b"09,1152921504606846977,0.1", b"09,2,1e-20", b"10,3,"]
    assert found["sizes.csv"].split() == [b"hour,n", b"09,2", b"10,1"]
    assert found["chart.png"].startswith(b"\x89PNG") and b"<svg" in found["chart.svg"]
