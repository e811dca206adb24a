import csv
import errno
import json
import os

import pytest

from rlm.errors import RLMError, UsageError
from rlm.operators.output import Output, check_output
from rlm.runs.grid import Shape
from rlm.runs.records import Record
from tests.systems import needs_posix


def record(item="text", result="yes", **more):
    return Record("/in.csv", 2, None, item, result, None, None)._replace(**more)


def write(path, records, columns=None, schema=None):
    with Output(str(path), Shape(columns, schema)) as output:
        for each in records:
            output.write(each)
        output.finish()


@pytest.fixture
def sheet(tmp_path):
    def written(records, columns=None, schema=None):
        write(tmp_path / "out.csv", records, columns, schema)
        assert os.listdir(tmp_path) == ["out.csv"]
        with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        assert len(set(header)) == len(header)
        return [dict(zip(header, row, strict=True)) for row in rows]

    return written


def test_json_lines_hold_every_field_on_one_line(tmp_path):
    write(tmp_path / "o.jsonl", [record({"a": "é\u2028\ud83d"}, [float("nan")], quote="=q")], ["a"])
    assert (tmp_path / "o.jsonl").read_bytes().decode() == (
        '{"source": "/in.csv", "line": 2, "page": null, "item": {"a": "é\\u2028\\ud83d"}, "result": [null], '
        '"quote": "=q", "error": null}\n'
    )


def test_a_dash_is_json_lines_on_stdout(capsys):
    check_output("-", ["-"])
    write("-", [record()])
    assert json.loads(capsys.readouterr().out) == record().as_dict()


def test_csv_has_a_byte_order_mark_and_windows_line_ends(tmp_path):
    write(tmp_path / "o.CSV", [record('é, "x"\ny', page=3), record(None, None, line=None, error="unreadable")])
    assert (tmp_path / "o.CSV").read_bytes().decode() == (
        "\ufeffsource,line,page,item,result,quote,error\r\n"
        '/in.csv,2,3,"é, ""x""\ny",yes,,\r\n/in.csv,,,,,,unreadable\r\n'
    )


def test_a_table_keeps_its_names_and_rlm_gives_way(sheet):
    schema = {"properties": {"label": {}, "error": {}}}
    item = {"source": "web", "LABEL": "old", "rlm_source": "x"}
    [row] = sheet([record(item, {"label": "new", "error": False})], ["Source", "Label", "rlm_source"], schema)
    assert list(row.items()) == [
        ("rlm_rlm_source", "/in.csv"),
        ("line", "2"),
        ("page", ""),
        ("Source", "web"),
        ("Label", "old"),
        ("rlm_source", "x"),
        ("rlm_label", "new"),
        ("error", "false"),
        ("quote", ""),
        ("rlm_error", ""),
    ]


def test_fields_are_found_through_a_reference_and_nested_values_are_json(sheet):
    schema = {"$ref": "#/$defs/a~1b", "$defs": {"a/b": {"$ref": "#/$defs/a~1b", "properties": {"tags": {}, "n": {}}}}}
    rows = sheet([record(result={"n": -1.5, "tags": ["é"]}), record(result=None)], None, schema)
    assert [(row["tags"], row["n"], "result" in row) for row in rows] == [('["é"]', "-1.5", False), ("", "", False)]


def test_keys_and_fields_that_show_late_get_columns_of_their_own(sheet):
    late = record({"ID": "b", "id": 2, "line": "red"}, {"n": 2, "why": "so"})
    first, second = sheet([record({"id": "a\r\nb"}, {"n": 1}), late], ["id"], {"properties": {"n": {}}})
    assert [first[name] for name in ("id", "ID", "line", "rlm_line", "why")] == ["a\r\nb", "", "", "2", ""]
    assert [second[name] for name in ("id", "ID", "line", "rlm_line", "why")] == ["2", "b", "red", "2", "so"]


def test_endless_keys_are_kept_without_endless_columns(sheet):
    rows = sheet([record({f"k{n}": n}) for n in range(250)], [])
    assert (len(rows[0]), rows[199]["k199"], rows[249]["item (other keys)"]) == (207, "199", '{"k249": 249}')


def test_no_cell_or_header_becomes_a_formula(sheet):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\rx", "  =1", "\n=1", "＝1", "－A1", "\u200b=1"]
    plain = ["-5", "+1.5", "-1e-3", "-2,5", "-7%", "a=b", " x", ""]
    rows = sheet([record({"=h": text}, text, quote=text) for text in formulas + plain], ["=h"])
    for name in ("'=h", "result", "quote"):
        assert [row[name] for row in rows] == [f"'{text}" for text in formulas] + plain


@pytest.mark.parametrize("text", ["a" * 32_000 + "=" * 40_000, "😀" * 20_000], ids=["letters", "emoji"])
def test_a_cell_too_long_for_excel_goes_on_in_further_columns(sheet, text):
    whole, split = sheet([record("a" * 32_767), record(text)])
    parts = [cell for name, cell in split.items() if name.startswith("item")]
    assert whole["item"] == "a" * 32_767
    assert "".join(part.removeprefix("'") for part in parts) == text
    assert all(len(part.encode("utf-16-le")) <= 2 * 32_767 and part[0] != "=" for part in parts)


def test_the_old_output_stays_until_the_new_one_is_finished(tmp_path):
    path = tmp_path / "o.jsonl"
    path.write_text("old")
    with Output(str(path), Shape(None, None)) as output:
        output.write(record())
        assert output.replaces
    assert (os.listdir(tmp_path), path.read_text()) == (["o.jsonl"], "old")


@needs_posix
def test_replacing_keeps_a_link_and_a_private_mode(tmp_path):
    real, link = tmp_path / "real", tmp_path / "o.jsonl"
    real.touch(0o600)
    link.symlink_to(real)
    write(link, [record()])
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert json.loads(real.read_text())["result"] == "yes"


def test_a_full_disk_is_one_clear_error(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    (tmp_path / "o.csv").write_text("old")
    with pytest.raises(RLMError, match=r"o\.csv could not be written: the disk is full\. The old file is unchanged"):
        write(tmp_path / "o.csv", [record()])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_check_leaves_nothing_behind(tmp_path):
    (tmp_path / "old.csv").write_text("old")
    for name in ("new.jsonl", "old.csv"):
        check_output(str(tmp_path / name), ["stdin", "https://example.test/old.csv", "a\0b", "/gone.zip!/old.csv"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("o.ods", "must end in .jsonl, .csv, .xlsx or .parquet"),
        ("none/o.csv", "does not exist"),
        ("folder.csv", "is a folder"),
        ("in.csv/o.csv", "cannot be written"),
        ("x" * 300 + ".csv", "cannot be written"),
        ("in.csv", "is also an input"),
        ("soft.csv", "is also an input"),
        ("hard.csv", "is also an input"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("member", ["", "!/x.txt"])
def test_an_unusable_output_is_refused(tmp_path, name, message, member):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    with pytest.raises(UsageError, match=message):
        check_output(str(tmp_path / name), [f"{source}{member}"])
