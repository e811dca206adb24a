"""A store that the release wrote opens whole, and its half-done work resumes without paying again."""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

import rlm
from tests.batch_provider import Batch, BatchProvider
from tests.release import jobs

HERE = Path(__file__).parent
FACTS = json.loads((HERE / "store.json").read_text("utf-8"))


@pytest.fixture(autouse=True)
def provider(home, tmp_path, monkeypatch):
    """Unpacks the store into RLM_HOME, and gives a provider that holds the batches which the release submitted."""
    with zipfile.ZipFile(HERE / "store.zip") as archive:
        archive.extractall(tmp_path)
    shutil.copytree(tmp_path / "home", home, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # A resumed map writes to the absolute path that it was given.
    with contextlib.closing(sqlite3.connect(next(home.glob("world/*.db")))) as database, database:
        paths = f"{FACTS['folder']}/teams.csv", (tmp_path / "teams.csv").as_posix()
        database.execute("UPDATE runs SET setup = replace(setup, ?, ?)", paths)
    with BatchProvider() as scripted:
        scripted.batches = {batch["id"]: Batch(**json.loads(json.dumps(batch))) for batch in FACTS["batches"]}
        for name, value in scripted.env().items():
            monkeypatch.setenv(name, value)
        yield scripted


def cut_to(released, now):
    """`now`, without the fields that were added since the release."""
    if isinstance(released, dict) and isinstance(now, dict):
        return {name: cut_to(released[name], now[name]) for name in released if name in now}
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return list(map(cut_to, released, now))
    return now


def assert_holds(released, now):
    assert cut_to(released, now) == released


def needs_the_same_sandbox(name):
    if name.startswith("repl") and sys.platform != "linux":
        pytest.skip("the run began on Linux, and the root's prompt describes the sandbox")


def test_documents_the_index_and_artifacts_read_back():
    with rlm.World() as world:
        session = world.session("audit", create=False)
        for document in FACTS["documents"]:
            read = session.peek(document["span"]["doc_id"])
            assert_holds(document, read.model_dump())
            assert hashlib.sha256(read.content.encode()).hexdigest() == document["content_hash"]
        large = FACTS["documents"][0]["span"]["doc_id"]
        assert session.peek(large, lines=(1500, 1500)).content.endswith("INFO worker 1499 served the request\n")
        assert_holds(FACTS["match"], session.search("lighthouse").matches[0].model_dump())
        assert session.search("timed out", method="literal").total_matches == 17
        assert_holds(FACTS["artifact"], session.artifact(FACTS["artifact"]["artifact_id"]).model_dump())
        assert session.info().document_count == len(FACTS["documents"])


def test_the_session_takes_new_documents():
    with rlm.World() as world:
        session = world.session("audit", create=False)
        session.load(rlm.Text("A second lighthouse.", "later"))
        assert {Path(match.source).name for match in session.search("lighthouse").matches} == {"later", "report.pdf"}


def test_spans_read_back_through_the_server():
    async def read():
        server = StdioServerParameters(command=sys.executable, args=["-m", "rlm", "serve"], env=dict(os.environ))
        async with Client(server) as client:
            asked = {"session_id": "audit", "span_ids": [span["span_id"] for span in FACTS["spans"]]}
            return (await client.call_tool("rlm.span.get", asked)).structured_content["spans"]

    assert_holds(FACTS["spans"], asyncio.run(read()))


def test_a_conversation_keeps_its_capture_and_what_the_hooks_noted():
    capture = FACTS["capture"]
    payload = json.dumps({"session_id": capture["conversation"], "cwd": os.getcwd(), "source": "resume"})
    command = [sys.executable, "-E", "-P", "-m", "rlm", "hook", "claude-code", "sessionstart"]
    reply = subprocess.run(command, input=payload, capture_output=True, text=True, check=True).stdout
    note = json.loads(reply)["hookSpecificOutput"]["additionalContext"]
    for words in ("Fix the login bug", "make lint", "lint broke", capture["doc_id"], "make build"):
        assert words in note
    with rlm.World() as world:
        read = world.session(capture["conversation"], create=False).peek(capture["doc_id"])
    assert hashlib.sha256(read.content.encode()).hexdigest() == capture["content_hash"]


def test_a_finished_run_gives_its_result_and_citations_at_no_cost(provider):
    assert_holds(FACTS["finished"], rlm.resume(FACTS["finished"]["run_id"]).model_dump(mode="json"))
    assert not provider.requests


def test_runs_are_listed_shown_and_reported(cli, tmp_path):
    finished = FACTS["finished"]["run_id"]
    listed = cli("runs").stdout
    assert all(job["run_id"] in listed for job in FACTS["jobs"].values())
    assert "The ferry leaves at noon." in cli("show", finished).stdout
    for run_id, words in [
        (finished, "The ferry leaves at noon."),
        (FACTS["jobs"]["repl-openai"]["run_id"], "Count the errors."),
        (FACTS["jobs"]["map-schema"]["run_id"], "How long?"),
        (FACTS["jobs"]["batch-openai"]["run_id"], "Whose is it?"),
    ]:
        assert cli("show", run_id, "--html", f"{run_id}.html").returncode == 0
        assert words in (tmp_path / f"{run_id}.html").read_text("utf-8")


@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_half_done_job_resumes_with_no_finished_call_repeated(name, provider):
    needs_the_same_sandbox(name)
    job, released = jobs.JOBS[name], FACTS["jobs"][name]
    provider.script = job.script
    result = jobs.resume(name, released["run_id"])
    assert jobs.work_done(job, provider) == released["work_left"]
    assert len(provider.batches) == len(FACTS["batches"])
    assert result.status == "complete", result.message
    assert_holds(released["result"], result.model_dump(mode="json"))
    if released["out"]:
        assert Path("teams.csv").read_text("utf-8") == released["out"]


def test_a_new_map_is_answered_from_the_old_cache(provider):
    assert [record["result"] for record in jobs.FINISHED_MAP.start().answer] == FACTS["finished_map"]
    assert not provider.requests


@pytest.mark.parametrize("name", ["repl-anthropic", "scan", "lookup", "map-schema"])
def test_a_users_copies_of_the_released_templates_still_work(name, provider, home):
    needs_the_same_sandbox(name)
    shutil.copytree("prompts", home / "prompts")
    provider.script = jobs.JOBS[name].script
    result = jobs.JOBS[name].start(fresh=True)
    assert result.stop_reason == ("max_turns" if name.startswith("repl") else None), result.message
    assert provider.requests and not [warning for warning in result.warnings if ".j2" in warning]
