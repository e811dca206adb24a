"""The plugin that `rlm install opencode` writes, under Node, against the real hook and recorded calls."""

import json
import re
import subprocess
import sys

import pytest

from rlm.install.catalog_hosts import chosen_target, install
from tests.hosts import recording
from tests.hosts.tour import FILES, furnish

pytestmark = pytest.mark.slow

# As OpenCode does, it keeps its own reference to the arguments. Every call comes from a child's child.
CALLER = """
import { readFileSync } from "node:fs"
import { Rlm } from "./plugin.mjs"

const parents = { grandchild: "child", child: "main" }
const client = { session: { get: async ({ path }) => ({ data: { parentID: parents[path.id] } }) } }
const hooks = await Rlm({ client, directory: process.cwd() })
const seen = []
for (const { event, payload: { input, output } } of JSON.parse(readFileSync(0, "utf8"))) {
  const { args } = output
  const call = hooks[event]({ ...input, sessionID: "grandchild" }, output)
  seen.push(await call.then(() => (args ? { args } : output), (error) => ({ refusal: error.message })))
}
console.log(JSON.stringify(seen))
"""
CALLS = {
    "small": ("after", "echo small"),
    "shell": ("after", "cat mid.log"),
    "pictured": ("after", '"image": true'),
    "read": ("after", "read.log"),
    "write": ("before", '"gone"'),
    "task": ("before", "part:child"),
    "list": ("before", "rlm_docs_list"),
}


@pytest.fixture
def calls(tmp_path):
    (tmp_path / "project").mkdir()
    furnish(tmp_path / "project")
    records = recording.load("opencode", tmp_path, FILES)
    return [
        next(one for one in records if one["event"].endswith(when) and words in json.dumps(one))
        for when, words in CALLS.values()
    ]


@pytest.fixture
def through_plugin(tools, tmp_path, calls, monkeypatch):
    for name in ("OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    install(target := chosen_target("opencode", False))
    source, project = target.path(target.host.plugin).read_text(), tmp_path / "project"

    def run(python):
        (project / "plugin.mjs").write_text(source.replace(sys.executable, python))
        (project / "caller.mjs").write_text(CALLER)
        command = [tools / "node/bin/node", "caller.mjs"]
        printed = subprocess.check_output(command, cwd=project, input=json.dumps(calls), text=True)
        return dict(zip(CALLS, json.loads(printed), strict=True))

    return run


def test_the_plugin_applies_each_reply_within_the_conversations_session(through_plugin, world, configure):
    # Low enough for the read to be digested.
    configure(hooks={"other_kb": 16})
    seen = through_plugin(sys.executable)
    doc_id = re.search(r"doc_id=(\w+)", seen["shell"]["output"])[1]
    assert world.session("main", create=False).peek(doc_id).content == FILES["mid.log"]
    assert seen["small"]["output"] == "small\n"
    digest, image = seen["pictured"]["content"]
    assert digest["text"].startswith("[rlm digest.") and image["type"] == "image"
    assert "only a digest" in seen["write"]["refusal"]
    assert "shares rlm session main" in seen["task"]["args"]["prompt"]
    assert seen["list"] == {"args": {"session_id": "main"}}


def test_every_call_goes_on_unchanged_once_rlm_is_gone(through_plugin, calls, tmp_path):
    assert list(through_plugin(str(tmp_path / "gone")).values()) == [call["payload"]["output"] for call in calls]
