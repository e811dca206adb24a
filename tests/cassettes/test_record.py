"""The recorder's hosted path, against a scripted provider on loopback."""

import gzip
import json
import subprocess
import sys

import pytest

from rlm.models.catalog import DEFAULTS
from tests.cassettes import record
from tests.cassettes.cases import CASES, tickets
from tests.cassettes.playing import RECORD, SDKS, read_scores
from tests.cassettes.scrubbing import leaks
from tests.conftest import CHECKOUT
from tests.provider import Raw, Refuse, Say
from tests.scripts import mapping

MODELS = [f"{sdk}:{DEFAULTS[sdk]['bulk']}" for sdk in SDKS]
HEADERS = {
    "set-cookie": "visitor=crumb4821; Path=/",
    "anthropic-organization-id": "0b1c2d3e-1111-2222-3333-444455556666",
    "openai-organization": "org-Acme12345678",
    "request-id": "req_011CSHoEeqs5C35K2UUqR7Fy",
    "x-new-header": "unforeseen",
}
FIELDS = {"id": "msg_01XFDUDYJgAACzvn", "model": "/home/ada/models/small.gguf", "created": 1766674361}
label = mapping(dict(tickets()).get)


@pytest.fixture
def out(tmp_path):
    """A folder of old cassettes."""
    for sdk in SDKS:
        (tmp_path / "out" / sdk).mkdir(parents=True)
        (tmp_path / "out" / sdk / "map.yaml").write_text("old")
    return tmp_path / "out"


@pytest.fixture
def record_map(out, monkeypatch):
    monkeypatch.setattr(record, "CASES", ["map"])
    return lambda *arguments: record.main(["--out", str(out), "--hosted", *arguments])


def contents(folder):
    return [path.read_text("utf-8") for path in sorted(folder.rglob("*")) if path.is_file()]


def indiscreet(seen):
    """Refuses the schema, and then answers, giving away all that it can."""
    if "response_format" in seen.body or "format" in seen.body.get("output_config", {}):
        message = f"No schema for {HEADERS['openai-organization']} with {FIELDS['model']}"
        return Raw({"error": {"message": message}, "request_id": HEADERS["request-id"]}, 400, HEADERS)
    if seen.api == "openai":
        body = {"choices": [{"message": {"content": label(seen)}, "finish_reason": "stop"}]}
        body["usage"] = {"prompt_tokens": 9, "completion_tokens": 9}
    else:
        body = {"content": [{"type": "thinking", "signature": "sealed"}, {"type": "text", "text": label(seen)}]}
        body |= {"stop_reason": "end_turn", "usage": {"input_tokens": 9, "output_tokens": 9}}
    return Raw(gzip.compress(json.dumps(body | FIELDS).encode()), 200, {**HEADERS, "content-encoding": "gzip"})


def test_a_recording_keeps_the_replies_and_nothing_private(provider, record_map, out):
    provider.script = indiscreet
    assert record_map(*MODELS) == 0
    assert [read_scores(out / sdk)["cases"]["map"]["right"] for sdk in SDKS] == [6, 6]
    sent = provider.requests[0].headers
    private = [*provider.env().values(), *HEADERS.values(), *FIELDS.values(), sent["user-agent"], "sealed"]
    assert "x-stainless-os" in sent
    text = "".join(contents(out))
    assert [value for value in private if str(value) in text] == leaks(text) == []
    assert "No schema for [scrubbed] with [scrubbed]" in text


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}: {value}" for name, value in HEADERS.items() if name != "x-new-header"),
        *(FIELDS["id"], FIELDS["model"], "sk-ant-api03-abcdefgh", "X-Stainless-OS: Linux", r"C:\Users\ada"),
        "http://127.0.0.1:40123",
    ],
)
def test_the_scan_finds(text):
    assert leaks(f"content: {text}\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (lambda seen: Refuse(401), "the key was refused"),
        (lambda seen: f"{label(seen)} dummy-openai-key", "would hold a key"),
    ],
    ids=["refused", "leak"],
)
def test_a_recording_that_fails_halfway_changes_nothing(provider, record_map, out, capsys, second, cause):
    provider.script = lambda seen: label(seen) if seen.api == "anthropic" else second(seen)
    assert record_map(*MODELS) == 1
    printed = capsys.readouterr()
    assert "anthropic/map: 6 of 6" in printed.out and cause in printed.err and "dummy" not in printed.err
    assert contents(out) == ["old", "old"]


@pytest.mark.slow
def test_the_cap_is_for_all_runs_together(provider, record_map, out, capsys):
    # The first run is billed for far more than the cap, which would be ample for the second alone.
    provider.script = lambda seen: Say(label(seen), usage=(10**7 if provider.count == 2 else 9, 9))
    assert record_map(*MODELS, "--max-cost", "0.1") == 1
    assert "Raise --max-cost" in capsys.readouterr().err
    assert {seen.api for seen in provider.requests} == {"anthropic"} and contents(out) == ["old", "old"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [(MODELS[0], "needs a key"), ("openai:unheard-of", "no known price"), ("local", "--hosted takes")],
)
def test_a_model_that_cannot_be_recorded_is_refused(provider, record_map, monkeypatch, capsys, model, cause):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert record_map(model) == 1
    assert cause in capsys.readouterr().err and not provider.requests


@pytest.mark.slow
def test_the_documented_command_records_every_case(provider, out):
    assert RECORD in (CHECKOUT / "CONTRIBUTING.md").read_text("utf-8")
    provider.script = lambda seen: label(seen) if "ticket" in seen.system else "not found"
    command = [sys.executable, *RECORD.split()[1:], "--out", out, "--hosted", *MODELS]
    subprocess.run(command, cwd=CHECKOUT, check=True)
    for sdk in SDKS:
        right = {case: score["right"] for case, score in read_scores(out / sdk)["cases"].items()}
        assert right == {**dict.fromkeys(CASES, 0), "map": 6}
