import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import validate as check_schema
from skills_ref import validate

from rlm.server import app
from rlm.server.arguments import input_schema
from rlm.server.tools import TOOLS
from tests.conftest import CHECKOUT
from tests.server.conftest import agent, connect  # noqa: F401
from tests.systems import needs_linux

SKILL = CHECKOUT / "skills" / "rlm"
PAGES = [SKILL / "SKILL.md", *sorted(SKILL.glob("references/*.md"))]
AGENTS = sorted(SKILL.glob("agents/*.md"))
PREFIXES = ("mcp__plugin_rlm_world__", "mcp__rlm__")
NAMES = {name.replace(".", "_"): tool for name, tool in TOOLS.items()}

FILES = {
    "logs/app.log": "".join(
        f"2026-01-05T09:{n:02}:00 {'ERROR database connection refused' if n > 39 else 'INFO served'} request={n}\n"
        for n in range(60)
    ),
    "tickets.csv": "id,team\n1,auth\n2,billing\n3,auth\n",
    "terms/v1.md": "Termination needs notice of thirty days.\n",
    "terms/v2.md": "Termination needs notice of ninety days.\n",
    "src/pay.py": "def pay(card):\n    # charge(card) may fail\n    card.charge(5)\n",
}
# What the examples on each page must find in those files.
FINDS = {
    "SKILL.md": ["20 {folder}/logs/app.log 41", "1 [('database down', 1)]"],
    "finding.md": ["20 of 20"],
    "counting.md": ["auth | 2", "'complaint': 1, 'unclear': 1"],
    "comparing.md": ["+Termination needs notice of ninety days.", "> Termination needs notice of ninety days."],
    "codebases.md": ["src/pay.py:3"],
    "logs.md": ["2 patterns", "2026-01-05 09:40", "app.log | 42"],
    "rlm-bulk.md": ["request=59"],
    "rlm-subcall.md": ["request=59"],
}


def header(path):
    return yaml.safe_load(path.read_text().split("---\n")[1])


def calls(path):
    blocks = re.findall(r"```\w*\n(.*?)```", path.read_text(), re.DOTALL)
    return [line.strip().split(" ", 1) for block in blocks for line in block.strip().splitlines()]


def test_the_skill_is_valid_and_links_to_every_reference():
    assert validate(SKILL) == []
    links = re.findall(r"\]\((.*?)\)", PAGES[0].read_text())
    assert sorted(SKILL / link for link in links) == PAGES[1:]


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[needs_linux] if "Only Linux's" in path.read_text() else []) for path in PAGES + AGENTS],
    ids=lambda path: path.name,
)
def test_every_call_that_is_shown_fits_its_schema_and_works(path, agent, tmp_path):  # noqa: F811
    assert set(re.findall(r"\brlm_[a-z]+_[a-z]+", re.sub("|".join(PREFIXES), "", path.read_text()))) <= NAMES.keys()
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    log = agent("docs.load", sources=[{"path": "logs/app.log"}])["loaded"][0]["doc_id"]
    span = agent("chunk.create", doc_id=log, strategy={"type": "fixed"})["spans"][0]["span_id"]
    ids, replies = {"DOC_ID": log, "SPAN_ID": span}, []
    for name, written in calls(path):
        arguments = json.loads(re.sub(r"\b[A-Z_]+_ID\b", lambda found: ids[found[0]], written))
        check_schema(arguments, input_schema(NAMES[name].arguments))
        reply = agent(name, **arguments)
        assert not reply.get("errors") and not reply.get("exit_code") and reply.get("total_matches") != 0, reply
        assert not re.match("0 ", reply.get("text", "")) or arguments.get("missing"), reply
        if name == "rlm_docs_load":
            ids.update(zip(("DOC_ID", "OTHER_DOC_ID"), re.findall(r"(?m)^d\w+", reply["text"]), strict=False))
        replies.append(json.dumps(reply))
    for wanted in FINDS[path.name]:
        assert wanted.format(folder=tmp_path) in "\n".join(replies)


@pytest.mark.parametrize("path", AGENTS, ids=lambda path: path.name)
def test_an_agent_has_exactly_the_tools_that_it_is_told_to_use_under_both_installs(path):
    used = set(re.findall(r"\brlm_[a-z]+_[a-z]+", path.read_text().split("---\n")[2]))
    assert set(header(path)["tools"].split(", ")) == {prefix + name for prefix in PREFIXES for name in used}
    assert header(path)["name"] == path.stem and f"`{path.stem}`" in PAGES[0].read_text()


def test_the_plugin_lists_every_agent_and_command():
    manifest = json.loads((CHECKOUT / ".claude-plugin" / "plugin.json").read_text())
    for kind in ("agents", "commands"):
        assert {CHECKOUT / Path(listed) for listed in manifest[kind]} == set(SKILL.glob(f"{kind}/*.md"))


def test_what_is_sent_with_every_request_leaves_room_within_4_kb_for_the_hosts_wording():
    headers = [header(path) for path in (PAGES[0], *AGENTS)]
    texts = [one.get(key, "") for one in headers for key in ("name", "description", "tools")]
    texts += [app._INSTRUCTIONS, app._LOCAL_INSTRUCTIONS, *(PREFIXES[0] + name for name in NAMES)]
    assert all(header(path)["disable-model-invocation"] for path in SKILL.glob("commands/*.md"))
    assert len("\n".join(texts).encode()) < 3000
