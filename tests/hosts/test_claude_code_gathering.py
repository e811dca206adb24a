"""In the real Claude Code, children label a corpus as the skill says, and their parent counts the labels in code."""

import json
import random
import re
from collections import Counter

import pytest

import rlm
from tests.hosts.claude_code import CHECKOUT, PLUGIN_TOOLS, ClaudeCode
from tests.hosts.scenes import scene
from tests.hosts.script import Call, cue

pytestmark = pytest.mark.slow

WORDS = {"refund": "billing", "password": "account", "parcel": "delivery"}
CHOSEN = random.Random(1).choices(list(WORDS), [5, 2, 3], k=3000)
CORPUS = "".join(
    f"{n} I wrote to you last week about my {word}, and nobody has answered me since.\n"
    for n, word in enumerate(CHOSEN)
)
CHILDREN = ("first", "second", "third", "fourth")
COUNT = """from collections import Counter
labels = {item: label for a in artifacts('labels') for item, label in a['content']['labels'].items()}
print(len(labels), sorted(Counter(labels.values()).items()))"""


def tool(label, name, **arguments):
    return Call(label, PLUGIN_TOOLS + name, arguments)


@scene
def run(tools, folder):
    host = ClaudeCode(tools, folder)
    (host.project / "tickets.txt").write_text(CORPUS)
    host.install_plugin()
    given = {}

    def delegate(name, span_ids):
        given[name] = span_ids
        prompt = f"Spans: {', '.join(span_ids)}. Label each line. Store artifacts of type labels. {cue(name)}"
        arguments = {"description": name, "prompt": prompt, "subagent_type": "rlm:rlm-bulk"}
        return Call(name, "Agent", arguments | {"run_in_background": False})

    def main():
        doc_id = (yield Call("read", "Read", {"file_path": str(host.project / "tickets.txt")})).doc_id
        strategy = {"type": "lines", "line_count": 250}
        cut = yield tool("cut", "chunk_create", doc_id=doc_id, strategy=strategy, compact=True)
        span_ids = re.findall(r"p[0-9a-f]{14}", cut.text)
        # The last child's share is found by asking what is missing.
        for at, name in enumerate(CHILDREN[:-1]):
            yield delegate(name, span_ids[3 * at : 3 * at + 3])
        missing = yield tool("missing", "artifact_list", type="labels", missing=True, compact=True)
        yield delegate(CHILDREN[-1], re.findall(r"p[0-9a-f]{14}", missing.text))
        yield tool("none missing", "artifact_list", type="labels", missing=True, compact=True)
        yield tool("count", "exec_run", code=COUNT)

    def child(name):
        for span_id in given[name]:
            text = (yield tool(f"get {span_id}", "span_get", span_ids=[span_id], compact=True)).json()["text"]
            labels = {n: WORDS[word] for n, word in re.findall(r"(?m)^(\d+) .* my (\w+),", text)}
            yield tool(f"store {span_id}", "artifact_store", type="labels", span_id=span_id, content={"labels": labels})

    parts = {name: child(name) for name in CHILDREN}
    return host.converse("Count the tickets.", "--allowedTools", PLUGIN_TOOLS + "exec_run", main=main(), **parts)


def test_the_parent_counts_every_label_with_leave_only_to_run_code(run):
    right = sorted(Counter(map(WORDS.get, CHOSEN)).items())
    assert run["count"].json()["output"] == f"3000 {right}\n"
    assert run["missing"].json()["text"].startswith("3 of 3") and run["none missing"].json()["text"].startswith(
        "0 of 0"
    )
    assert run.denied == []


def test_the_parent_moves_under_a_tenth_of_the_corpus(run):
    first, *_, last = (json.loads(request.raw)["messages"] for request in run.script.by_part["main"])
    moved = len(json.dumps(last)) - len(json.dumps(first))
    print(f"the parent's conversation grew by {moved:,} bytes, over a corpus of {len(CORPUS):,}")
    assert moved < len(CORPUS) / 10


def test_the_plugin_is_valid(tools, tmp_path):
    host = ClaudeCode(tools, tmp_path)
    report = host.command(host.program, "plugin", "validate", "--strict", CHECKOUT)
    assert "Validation passed" in report and not re.search("warning|refuses", report), report
    assert json.loads((CHECKOUT / ".claude-plugin" / "plugin.json").read_text())["version"] == rlm.__version__


def test_the_plugins_status_command_finds_rlm(run):
    shown = run.host.converse("/rlm:status").script.requests[0].text
    assert "The host would have shown" in shown
