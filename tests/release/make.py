"""Has release 0.1.0 (commit 80d812b) write store.zip, store.json and surface.json.

From this checkout, on Linux, with the Python of an environment in which a checkout of the release is installed:

    PYTHONPATH=$RELEASE:. $RELEASE/.venv/bin/python -P -m tests.release.make

`tests.provider` and the other shared helpers then come from the release too.
"""

import asyncio
import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from mcp import Client, StdioServerParameters

import rlm
from rlm.config.home import bundled
from rlm.store.migrations import MIGRATIONS
from tests import samples
from tests.batch_provider import BatchProvider
from tests.provider import Refuse
from tests.release import jobs, surface
from tests.scripts import root

HERE = Path(__file__).parent.resolve()
FOLDER = Path("/tmp/example")
"""The store records its sources' paths, so they are the same wherever this runs."""
CONVERSATION = "11111111-2222-3333-4444-555555555555"
PRICE = {"input_price": 1, "output_price": 5, "context_window": 200_000}
CONFIG = {
    "model_hints": {"root_model": "openai:root", "subcall_model": "openai:sub", "bulk_model": "openai:bulk"},
    "models": dict.fromkeys(("root", "sub", "bulk"), PRICE),
    # The store must not expire as it ages.
    "retention": {"days": 365_000},
}


def log(lines):
    events = ("ERROR worker {} timed out" if n % 97 == 5 else "INFO worker {} served the request" for n in range(lines))
    return "".join(f"2026-01-01 10:{n // 60:02}:{n % 60:02} {event.format(n)}\n" for n, event in enumerate(events))


def write_sources():
    troubles = ("refund for Zoë", '"password, again"', "double charge")
    rows = "".join(f"ticket {n},{troubles[n % 3]},open for {n + 2} days\n" for n in range(30))
    Path("tickets.csv").write_text(f"name,subject,state\n{rows}", "utf-8")
    Path("app.log").write_text(log(1500))
    Path("worker.log").write_text(log(20))
    Path("report.pdf").write_bytes(samples.pdf())
    Path("memo.docx").write_bytes(samples.docx())
    return ["app.log", "worker.log", "tickets.csv", "report.pdf", "memo.docx"]


def fill_session():
    with rlm.World() as world:
        session = world.session("audit")
        loaded = session.load(write_sources()).loaded
        match = session.search("lighthouse").matches[0]
        stored = session.store_artifact("finding", {"open": True}, span=match.span, provenance={"model": "sub"})
        return {
            "documents": [session.peek(one.doc_id).model_dump(exclude={"content", "stale"}) for one in loaded],
            "match": match.model_dump(include={"doc_id", "source", "line", "page"}),
            "artifact": session.artifact(stored.artifact_id).model_dump(),
        }


async def cut_spans(doc_id):
    server = StdioServerParameters(command=sys.executable, args=["-m", "rlm", "serve"], env=dict(os.environ))
    async with Client(server) as client:
        cut = {"session_id": "audit", "doc_id": doc_id, "strategy": {"type": "lines", "line_count": 8}}
        span_ids = [
            span["span_id"] for span in (await client.call_tool("rlm.chunk.create", cut)).structured_content["spans"]
        ]
        read = await client.call_tool("rlm.span.get", {"session_id": "audit", "span_ids": span_ids})
        return read.structured_content["spans"]


def capture():
    def hook(event, **fields):
        payload = json.dumps({"session_id": CONVERSATION, "cwd": str(FOLDER), "tool_use_id": event, **fields})
        command = [sys.executable, "-m", "rlm", "hook", "claude-code", event]
        return subprocess.run(command, input=payload, capture_output=True, text=True, check=True).stdout

    hook("userpromptsubmit", prompt="Fix the login bug")
    hook("posttoolusefailure", tool_name="Bash", tool_input={"command": "make lint"}, error="Exit code 2\nlint broke")
    response = {"stdout": log(600), "stderr": "", "interrupted": False}
    digest = hook("posttooluse", tool_name="Bash", tool_input={"command": "make build"}, tool_response=response)
    with rlm.World() as world:
        read = world.session(CONVERSATION, create=False).peek(digest.partition("doc_id=")[2][:15])
    assert read.content == response["stdout"]
    return {"conversation": CONVERSATION, "doc_id": read.span.doc_id, "content_hash": read.content_hash}


def stop_half_way(name, job, provider):
    provider.requests.clear()
    provider.held = True

    def failing(seen):
        return Refuse(401) if job.answered and len(provider.requests) > job.answered else job.script(seen)

    provider.script = failing
    result = job.start(**({"timeout": 3} if name.startswith("batch") else {}))
    assert result.status != "complete", name
    return result.run_id


def finish(name, job, run_id, provider):
    """What the release itself makes of a half-done job."""
    provider.requests.clear()
    provider.script, provider.held = job.script, False
    result = jobs.resume(name, run_id)
    assert result.status == "complete", (name, result.message)
    return {
        "run_id": run_id,
        "work_left": jobs.work_done(job, provider),
        "result": result.model_dump(mode="json", include={"answer", "citations", "counts", "coverage"}),
        "out": Path(result.out).read_text("utf-8") if result.out else None,
    }


def pack():
    shutil.copytree(bundled("prompts"), "prompts")
    paths = [Path("tickets.csv"), *Path("home").rglob("*"), *Path("prompts").iterdir()]
    with zipfile.ZipFile(HERE / "store.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for path in sorted(paths):
            archive.write(path)


def write_store(provider):
    facts = {"folder": str(FOLDER), **fill_session()}
    facts["spans"] = asyncio.run(cut_spans(facts["documents"][1]["span"]["doc_id"]))
    facts["capture"] = capture()
    provider.script = root(
        "cite(search('ferry')[0])\ncite(grep('ERROR')[0])\nprint(llm_query('when'))", "FINAL('noon')"
    )
    facts["finished"] = rlm.run("When does the ferry leave?", session="audit").model_dump(mode="json")
    provider.script = jobs.FINISHED_MAP.script
    facts["finished_map"] = [record["result"] for record in jobs.FINISHED_MAP.start().answer]
    run_ids = {name: stop_half_way(name, job, provider) for name, job in jobs.JOBS.items()}
    facts["batches"] = [dataclasses.asdict(batch) for batch in provider.batches.values()]
    pack()
    facts["jobs"] = {name: finish(name, job, run_ids[name], provider) for name, job in jobs.JOBS.items()}
    return facts


@contextlib.contextmanager
def empty_home():
    (FOLDER / "home").mkdir(parents=True)
    try:
        with contextlib.chdir(FOLDER), BatchProvider() as provider:
            os.environ.update(provider.env(), RLM_HOME=str(FOLDER / "home"))
            Path("home/config.yaml").write_text(json.dumps(CONFIG))
            yield provider
    finally:
        shutil.rmtree(FOLDER)


def save(name, value):
    (HERE / name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")


def main():
    if len(MIGRATIONS) != 7 or not Path(rlm.__file__).with_name("driver").is_dir():
        sys.exit(f"{rlm.__file__} is not the release.")
    with empty_home() as provider:
        save("store.json", write_store(provider))
    parts = {}
    for name, describe in surface.PARTS.items():
        with empty_home() as provider:
            parts[name] = describe(provider)
    save("surface.json", parts)


if __name__ == "__main__":
    main()
