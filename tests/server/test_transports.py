import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

import rlm
from tests.server import workflow
from tests.systems import needs_posix

DONE = "the valve burst in 7 calls"
SERVE = [sys.executable, "-m", "rlm", "serve"]


@pytest.fixture(autouse=True)
def notes(tmp_path):
    (tmp_path / "notes.txt").write_text("first\nthe valve burst")


class Wire:
    """The server's real pipes, for what a well-behaved client would not do."""

    def __init__(self, command=SERVE, **options):
        self.process = subprocess.Popen(command, stdin=-1, stdout=-1, **{"stderr": subprocess.DEVNULL, **options})
        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self.send(id="hello", method="initialize", params=client)
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def call(self, id, tool, **arguments):
        self.send(
            id=id, method="tools/call", params={"name": tool, "arguments": arguments, "_meta": {"progressToken": id}}
        )

    def __iter__(self):
        return (json.loads(line.decode()) for line in self.process.stdout if line.endswith(b"\n"))

    def until(self, id=None, method=None):
        return next(message for message in self if (message.get("id"), message.get("method")) == (id, method))

    def close(self):
        return self.process.communicate(timeout=30)


def test_the_workflow_over_stdio(connect):
    agent = connect(["serve"])
    assert agent.portal.call(workflow.workflow, agent.client.call_tool) == DONE


@pytest.mark.slow
def test_the_workflow_over_http_behind_its_checks(connect, serve_http, configure, monkeypatch, tmp_path):
    monkeypatch.setenv("RLM_HTTP_TOKEN", "a-long-enough-token")
    configure(server={"allowed_hosts": ["rlm.test"]})
    url, token = serve_http("--root", tmp_path), {"Authorization": "Bearer a-long-enough-token"}
    assert url.startswith("http://127.0.0.1:")
    for mode in ("auto", "legacy"):
        agent = connect(streamable_http_client(url, http_client=httpx2.AsyncClient(headers=token)), mode=mode)
        assert agent.portal.call(workflow.workflow, agent.client.call_tool) == DONE

    def status(**headers):
        return httpx2.post(url, json={}, headers=headers, trust_env=False).status_code

    assert [status(), status(Authorization="Bearer wrong")] == [401, 401]
    assert [status(Host="evil.test", **token), status(Origin="http://evil.test", **token)] == [421, 403]
    assert status(Host="rlm.test:8000", Origin="https://rlm.test:8000", **token) == 400


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"http": "0.0.0.0:0"}, "needs a bearer token"),
        ({"http": "x"}, "HOST:PORT"),
        ({"roots": ["gone"]}, "not a folder"),
    ],
)
@pytest.mark.slow
def test_a_wrong_way_to_serve_is_refused(cli, options, words):
    arguments = ["--http", options["http"]] if "http" in options else ["--root", *options["roots"]]
    done = cli("serve", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


@pytest.mark.slow
def test_pings_and_cancels_are_answered_and_logs_hold_no_text(tmp_path):
    with open(tmp_path / "big.log", "w") as big:
        big.writelines(f"entry {number} confidential\n" * 1000 for number in range(2000))
    wire = Wire(cwd=tmp_path, stderr=subprocess.PIPE)
    wire.call(1, "rlm.docs.load", sources=[{"path": "big.log"}])
    wire.until(1)
    wire.call(2, "rlm.chunk.create", doc_id="confidential", strategy={"type": "lines"})
    wire.call(3, "rlm.search.query", query="confidential", method="regex", context_chars="confidential")
    wire.call(4, "rlm.exec.run", code="import sys; print('confidential', sys.stdin.read())\nwhile True: pass")
    wire.call(5, "rlm.search.query", query=r"(?<=e)\w", method="regex")
    assert wire.until(method="notifications/progress")["params"]["progress"] > 0
    wire.send(id=6, method="ping")
    assert wire.until(6)["result"] == {}
    for id in (4, 5, 1):
        wire.send(method="notifications/cancelled", params={"requestId": id})
    wire.call(7, "rlm.docs.load", sources=[{"type": "inline", "content": "lone \ud83d"}])
    wire.until(7)
    wire.call(8, "rlm.exec.run", code="print(len(docs))")
    assert wire.until(8)["result"]["structuredContent"]["output"][0] in "12"
    wire.call(9, "rlm.exec.run", code="while True: pass")
    wire.until(method="notifications/progress")

    logged = wire.close()[1].decode()
    assert wire.process.returncode == 0 and "confidential" not in logged
    calls = [entry for entry in map(json.loads, logged.splitlines()) if "operation" in entry]
    assert len({entry["correlation_id"] for entry in calls}) == len(calls) >= 6
    assert [entry.get("error") for entry in calls].count("Cancelled") >= 2
    assert {"timestamp", "level", "logger", "message", "session_id", "duration_ms", "success"} <= set(calls[0])


@pytest.mark.slow
def test_the_server_and_its_sandbox_end_when_the_parent_dies():
    wire = Wire([sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *SERVE])
    wire.call(1, "rlm.exec.run", code="1")
    wire.until(1)

    def descendants(pid):
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        return [found for child in children for found in (child, *descendants(child))]

    def alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    family = descendants(wire.process.pid)
    assert len(family) >= 3
    wire.process.kill()
    while any(map(alive, family)):
        time.sleep(0.05)
    wire.close()


@needs_posix
@pytest.mark.slow
def test_ctrl_c_ends_the_server_though_stdin_is_open():
    wire = Wire()
    wire.until("hello")
    wire.process.send_signal(signal.SIGINT)
    assert wire.process.wait(30) == 130
    wire.close()


@pytest.mark.slow
def test_four_processes_share_one_budget_exactly(world):
    session_id = world.session("shared", config={"max_tool_calls": 23}).id
    wires = [Wire() for _ in range(4)]
    for wire in wires:
        wire.until("hello")
    for number in range(50):
        wires[number % 4].call(number, "rlm.artifact.store", session_id=session_id, type="t", content={"n": number})
    results = []
    for index, wire in enumerate(wires):
        replies = (message["result"] for message in wire if "id" in message)
        results += [next(replies) for _ in range(index, 50, 4)]
        wire.close()
    refused = [result for result in results if result.get("isError")]
    assert len(refused) == 27 and all("budget exceeded" in result["content"][0]["text"] for result in refused)
    assert world.session("shared").close().summary["artifacts"] == 23


@pytest.mark.parametrize("seed", range(int(os.environ.get("RLM_TEST_SEEDS", "2"))))
@pytest.mark.slow
def test_after_a_kill_everything_acknowledged_is_there(world, seed):
    rng, session = random.Random(seed), world.session("s", config={"max_tool_calls": None})
    texts = [f"{number} " * rng.choice([3, 60_000]) for number in range(60)]
    wire, acknowledged = Wire(), {}

    def feed():
        with pytest.raises((BrokenPipeError, ValueError)):
            for number, text in enumerate(texts * 1000):
                wire.call(2 * number, "rlm.docs.load", session_id="s", sources=[{"type": "inline", "content": text}])
                wire.call(2 * number + 1, "rlm.artifact.store", session_id="s", type="t", content={"text": text[:50]})

    feeder = threading.Thread(target=feed)
    feeder.start()
    kill_at = rng.randint(5, 60)
    for message in wire:
        if isinstance(message.get("id"), int):
            acknowledged[message["id"]] = message["result"]["structuredContent"]
            if len(acknowledged) == kill_at:
                wire.process.kill()
    feeder.join()
    wire.process.wait()
    assert len(acknowledged) >= kill_at
    for id, result in acknowledged.items():
        text = texts[id // 2 % len(texts)]
        if id % 2:
            assert session.artifact(result["artifact_id"]).content == {"text": text[:50]}
        else:
            assert session.peek(result["loaded"][0]["doc_id"]).content == text


@pytest.mark.slow
def test_eight_processes_write_while_one_loads(world, home, tmp_path):
    for number in range(3000):
        (tmp_path / f"{number}.txt").write_text(f"{number} " * 4000)
    session = world.session("busy")
    code = (
        "import sys, select; from rlm.store import artifacts, database\n"
        "store, count = database.Store(sys.argv[1]), 0\n"
        "while not count or not select.select([0], [], [], 0.005)[0]:\n"
        "    artifacts.add(store, sys.argv[2], 't', {}, None, None); count += 1\n"
        "    if count == 1: print(flush=True)\n"
        "print(count)"
    )
    command = [sys.executable, "-c", code, home / "world", session.id]
    writers = [subprocess.Popen(command, stdin=-1, stdout=-1) for _ in range(8)]
    for writer in writers:
        writer.stdout.readline()
    sizes = []
    loaded = session.load(tmp_path, progress=lambda *_: sizes.append(os.path.getsize(home / "world" / "world.db-wal")))
    written = sum(int(writer.communicate()[0]) for writer in writers)
    assert (loaded.total_loaded, session.close().summary["artifacts"]) == (3001, written)
    assert max(sizes) < 40 * 2**20 < loaded.total_chars


@pytest.mark.slow
def test_run_server_is_public_and_rlm_mcp_is_installed(tmp_path):
    for command in (
        [sys.executable, "-c", "import rlm; rlm.run_server()"],
        [Path(sys.executable).with_name("rlm-mcp")],
    ):
        wire = Wire(command)
        assert wire.until("hello")["result"]["serverInfo"] == {"name": "rlm", "version": rlm.__version__}
        wire.close()


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_workflow_with_a_client_of_mcp_1(tools, serve_http, tmp_path, transport):
    target = SERVE if transport == "stdio" else [serve_http("--root", tmp_path)]
    done = subprocess.run(
        [tools / "mcp1/bin/python", workflow.__file__, *target], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == DONE, done.stderr


@pytest.mark.slow
def test_the_conformance_suites_generic_scenarios(tools, serve_http, tmp_path):
    url = serve_http().replace("127.0.0.1", "localhost")
    scenarios = "server-initialize ping tools-list resources-list prompts-list"
    for scenario in [*scenarios.split(), "server-sse-multiple-streams", "dns-rebinding-protection"]:
        command = [tools / "node/bin/node", tools / "npm/node_modules/.bin/conformance", "server", "--url", url]
        done = subprocess.run([*command, "--scenario", scenario], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 and ", 0 failed" in done.stdout, done.stdout + done.stderr
