"""What Python users pass, and what they are told when it is wrong."""

import asyncio
import datetime
import inspect
import json
import re

import pandas as pd
import pydantic
import pytest

import rlm
from tests.scripts import cell

TEXT = rlm.Text("The notice period is 30 days.", "lease")
NOT_A_MODEL = type("NotAModel", (), {})()


class Notice(pydantic.BaseModel, strict=True):
    days: int
    since: datetime.date | None = None

    @pydantic.field_validator("days")
    @classmethod
    def whole_months(cls, days):
        if days % 30:
            raise ValueError("must be whole months")
        return days


def root(*cells):
    """A model that runs these cells in turn, and the requests that it got."""
    requests = []

    def reply(request):
        requests.append(request)
        return cell(cells[min(len(request.messages) // 2, len(cells) - 1)])

    return rlm.FunctionModel(reply), requests


def echo():
    return rlm.FunctionModel(lambda request: json.dumps({"result": request.prompt.splitlines()[-1]}))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").mkdir()
    for name in ("a.md", "b.md"):
        (tmp_path / "notes" / name).write_text(f"text of {name}")
    return tmp_path / "notes"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("question", 5), ("sources", 5), ("sources", b"logs"), ("sources", {"logs": 1}), ("sources", [["logs"]])],
        *[("session", 5), ("schema", 5), ("schema", int), ("schema", Notice(days=30)), ("plan", "map"), ("plan", 1)],
        *[("continue_from", 5), ("tools", [len]), ("model", 5), ("model", len), ("bulk_model", NOT_A_MODEL)],
        *[("max_cost", "lots"), ("max_cost", -1), ("max_cost", True), ("max_calls", 1.5), ("timeout", float("nan"))],
        *[("max_turns", 0), ("max_depth", 99), ("concurrency", []), ("encoding", 8), ("encoding", "utf-99")],
        *[("include", 5), ("exclude", [5]), ("exclude", {"a": 1}), ("no_ignore", "maybe"), ("fresh", [])],
        *[("sandbox", 5), ("sandbox", "jail"), ("cluster", 8786), ("on_event", 5), ("home", 5), ("max_cots", 1)],
    ],
)
def test_a_wrong_argument_of_a_run_is_named_before_anything_is_sent(name, value):
    model, requests = root("FINAL('x')")
    with pytest.raises(rlm.UsageError, match=f"(?i){name}"):
        rlm.run(**{"question": "Why?", "sources": TEXT, "model": model, name: value})
    assert not requests


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("instruction", 5), ("items", "text"), ("items", 5), ("by", "word"), ("labels", "a,b"), ("labels", [1, 2])],
        *[("labels", 5), ("out", 5), ("column", 5), ("sheet", 0), ("sample", 0), ("sample", True), ("cite", "maybe")],
        *[("pack", "many"), ("audit", -1), ("dry_run", "maybe"), ("batch", []), ("max_turns", 3)],
    ],
)
def test_a_wrong_argument_of_a_map_is_named_before_anything_is_sent(name, value):
    model, requests = root("")
    with pytest.raises(rlm.UsageError, match=name):
        asyncio.run(rlm.amap(**{"instruction": "Which?", "items": ["a"], "model": model, name: value}))
    assert not requests


@pytest.mark.parametrize("name", ["run", "map", "resume", "arun", "amap", "aresume"])
def test_every_keyword_is_named_and_documented(name):
    function = getattr(rlm, name)
    parameters = inspect.signature(function).parameters
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values())
    assert set(parameters) <= set(re.findall(r"(?m)^ +(\w+): ", inspect.getdoc(function)))
    assert "Example:" in function.__doc__
    assert inspect.iscoroutinefunction(function) == name.startswith("a")


@pytest.mark.parametrize(("filters", "sent"), [({"exclude": "a.md"}, "b.md"), ({"include": "a.md"}, "a.md")])
def test_a_string_is_one_pattern(folder, filters, sent):
    result = rlm.map("Echo.", folder, model=echo(), **filters)
    assert [record["result"] for record in result.answer] == [f"text of {sent}"]


def test_a_generator_of_strings_holds_items_though_one_names_a_folder(folder):
    result = rlm.map("Echo.", (text for text in ["notes", "more"]), model=echo())
    assert [record["result"] for record in result.answer] == ["notes", "more"]


def test_a_generator_of_paths_is_read(folder):
    result = rlm.map("Echo.", folder.glob("*.md"), model=echo())
    assert sorted(record["result"] for record in result.answer) == ["text of a.md", "text of b.md"]


def test_an_answer_passes_the_classs_own_validators_and_is_an_instance():
    model, requests = root("print(context)", "FINAL({'days': 31})", "FINAL({'days': 30, 'since': '2026-01-31'})")
    result = rlm.run("What notice?", TEXT, schema=Notice, model=model)
    assert result.answer == Notice(days=30, since=datetime.date(2026, 1, 31))
    assert "must be whole months" in requests[2].prompt
    assert json.loads(result.model_dump_json())["answer"] == {"days": 30, "since": "2026-01-31"}
    assert rlm.resume(result.run_id, schema=Notice).answer == result.answer
    assert rlm.resume(result.run_id).answer == {"days": 30, "since": "2026-01-31"}


def test_a_maps_results_are_instances_of_its_class():
    model = rlm.FunctionModel(lambda request: json.dumps({"result": {"days": int(request.prompt)}}))
    good, bad = rlm.map("What notice?", items=["60", "61"], schema=Notice, model=model).answer
    assert good["result"] == Notice(days=60)
    assert bad["result"] is None and "must be whole months" in bad["error"]


def test_a_session_brings_its_own_store(tmp_path):
    with rlm.World(tmp_path / "elsewhere") as world:
        session = world.session("leases")
        session.load(TEXT)
        assert rlm.map("Echo.", session=session, model=echo()).answer[0]["result"] == TEXT.body
        with pytest.raises(rlm.UsageError, match="Leave home out"):
            rlm.run("Why?", session=session, home=tmp_path / "other", model=echo())


def test_data_frames_are_tables_that_keep_their_types_and_a_telling_index():
    sales = pd.DataFrame({"zip": ["007", "007", "010"], "total": [1.5, 2.0, None]})
    model, _ = root("FINAL({doc.source: list(doc.rows()) for doc in docs})")
    assert rlm.run("Rows?", [sales, sales.groupby("zip").sum()], model=model).answer == {
        "frame.jsonl": [{"zip": "007", "total": 1.5}, {"zip": "007", "total": 2.0}, {"zip": "010", "total": None}],
        "frame_2.jsonl": [{"zip": "007", "total": 3.5}, {"zip": "010", "total": 0.0}],
    }
    assert list(rlm.run("Rows?", sales, model=model).answer) == ["frame.jsonl"]


def test_a_model_of_ones_own_is_passed_again_on_resume_and_repeats_no_call():
    asked = []

    class Upper:
        async def complete(self, request):
            asked.append(request.prompt)
            return rlm.Reply(request.prompt.upper())

    stopped = rlm.map("Shout.", items=["a", "b", "c"], model=Upper(), max_calls=2)
    with pytest.raises(rlm.UsageError, match="again"):
        rlm.resume(stopped.run_id, max_calls=9)
    result = rlm.resume(stopped.run_id, max_calls=9, model=Upper())
    assert ([record["result"] for record in result.answer], sorted(asked)) == (["A", "B", "C"], ["a", "b", "c"])


def test_a_cluster_is_refused_for_a_model_that_is_an_object():
    with pytest.raises(rlm.UsageError, match="cluster"):
        rlm.map("Echo.", items=["a"], model=echo(), cluster="local")
