"""Runs each page's examples in order, as a reader would, against a scripted provider."""

import json
import re
import shlex
import shutil
import sys
from types import SimpleNamespace

import pytest
import yaml
from typer.main import get_command

import rlm
from rlm.cli.app import app
from rlm.cli.map import spread_columns
from rlm.config.settings import load_settings
from tests.conftest import CHECKOUT
from tests.docs.test_pages import MANUAL
from tests.scripts import cell, mapping

# These serve until they are stopped, or need the local model, a cluster or a batch queue. Their own tests run them.
ONLY_PARSED = re.compile(r"rlm serve|--model local|--cluster|--batch")
LOG = "2026-03-01 09:00:00 INFO deploy began\n2026-03-01 09:01:00 ERROR upstream timeout\n"
CLAUSE = "The termination notice is 30 days."
FILES = {
    "logs/api.log": LOG,
    "old/2025/api.log": LOG,
    "notes.txt": "A note.\n" * 150,
    "contracts/lease.txt": CLAUSE,
    "tickets.csv": "id,subject,body\n1,Refund,I was charged twice\n2,Login,The reset mail never came\n",
    "questions.csv": "question\nWho wrote the first dictionary?\n",
    "notice.json": json.dumps({"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}),
    "answer.json": json.dumps({"type": "string"}),
}


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def model(seen):
    if seen.model == "root" and "FINAL" in seen.system:
        return cell("FINAL('The upstream timed out.')")
    if '"days"' in seen.system:
        return mapping(lambda text: {"quote": CLAUSE, "result": {"days": 30}}, whole=True)(seen)
    if label := re.search(r"billing|spam|abbreviation", seen.system):
        return mapping(lambda text: label[0])(seen)
    return mapping(lambda text: {"quote": None, "result": None}, whole=True)(seen)


@pytest.fixture
def desk(tmp_path, provider, monkeypatch):
    """A folder with the files that the examples name, and a store with the sessions."""
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    provider.script = model
    with rlm.World() as world:
        return world.session("contracts").load(["notes.txt", "contracts"]).loaded[0].doc_id


def run_line(line, cli, doc_id):
    """Gives the number of rlm commands in the line."""
    words = [doc_id if word == "DOC_ID" else word for word in shlex.split(line, comments=True)]
    start = next((at for at, word in enumerate(words) if re.fullmatch(r"(\.venv/bin/)?rlm", word)), None)
    if start is None:
        return 0
    arguments = words[start + 1 :]
    if "--" in arguments:
        arguments[arguments.index("--") + 1 :] = [sys.executable, "-c", "print('1 passed')"]
    if ONLY_PARSED.search(line):
        name, *rest = spread_columns(arguments)
        get_command(app).commands[name].make_context(name, rest)
    else:
        done = cli(*arguments, input=LOG.encode())
        assert done.returncode == 0, f"{line}\n{done.stderr}"
    return 1


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_work(page, desk, cli, tmp_path):
    names = {"rlm": rlm, "body": "From: Ann\nThe app is down.", "inbox": [SimpleNamespace(body="Win a prize")]}
    if "rlm show last" in page.read_text():
        rlm.run("Why did it restart?", ["logs"])
    for language, text in blocks(page):
        if language == "sh":
            commands = sum(run_line(line, cli, desk) for line in text.replace("\\\n", " ").splitlines())
            assert commands >= len(re.findall(r"(?m)^rlm ", text))
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
            assert names.get("result") is None or names["result"].status == "complete"
        elif language == "yaml":
            (tmp_path / "config.yaml").write_text(text)
            assert yaml.safe_load(text) and not load_settings(tmp_path).warnings
        elif language == "console":
            # Transcripts, which test_tutorial.py runs with the real models.
            assert page.name == "tutorial.md"
        elif language == "py":
            # Source files of rlm itself, which tests/plans/test_registry.py runs.
            assert page.name == "extending.md"
        else:
            assert language in ("json", "jsonl"), f"Nothing checks a {language} block."
            assert [json.loads(value) for value in (text.splitlines() if language == "jsonl" else [text])]
