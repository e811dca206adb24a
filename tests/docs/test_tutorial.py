"""Runs the tutorial's transcripts with the real small models, and compares what they print."""

import json
import os
import re
import shlex
import shutil

import pytest

from tests.conftest import CHECKOUT
from tests.provider import Provider

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

LARGE = "local:large"
MORE = "  ..."
"""Stands for lines that are left out, such as passages whose scores nearly tie."""


def transcripts():
    """Each command, with the lines that the page shows after it."""
    page = (CHECKOUT / "docs/tutorial.md").read_text("utf-8")
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", page):
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, shown = re.fullmatch(r'((?:[^"\n]|"[^"]*")*)\n(.*)', step, re.DOTALL).groups()
            yield shlex.split(command), shown.splitlines()


def replaying(seen):
    """Says what the page shows the large model to have said, as that is a download of 6 GB."""
    shown = [line for _, lines in transcripts() for line in lines]
    if named := re.match(r"File: (\S+)", seen.prompt):
        _, _, days, quote = next(line for line in shown if line.startswith(f"{named[1]} ")).split(maxsplit=3)
        return json.dumps(
            {"quote": quote.replace("\\n", "\n"), "result": {"notice_days": None if days == "NULL" else int(days)}}
        )
    return next(line.removeprefix("query: ") for line in shown if line.startswith("query: "))


def without_ids(line):
    return re.sub(r"\b[rs][0-9a-f]{14}\b", "ID", line).rstrip()


def test_each_command_prints_what_the_page_shows(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("RLM_SEARCH_METHOD")
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    for (_, *arguments), shown in transcripts():
        with Provider(replaying) as provider, monkeypatch.context() as patched:
            if LARGE in arguments and not os.environ.get("RLM_TEST_LARGE"):
                patched.setenv("OPENAI_BASE_URL", provider.env()["OPENAI_BASE_URL"])
                arguments[arguments.index(LARGE)] = "openai:replay"
                arguments += ["--pack", "1"] if arguments[0] == "map" else ["--plan", "sql"]
            done = cli(*arguments)
        printed = [without_ids(line) for line in (done.stdout + done.stderr).splitlines()]
        assert [line for line in map(without_ids, shown) if line not in (*printed, MORE)] == [], (
            done.stdout + done.stderr
        )
        assert MORE in shown or set(map(without_ids, done.stdout.splitlines())) <= {*map(without_ids, shown), ""}
        assert done.returncode == (3 if "This can:" in done.stderr else 0)
