"""All that the release offered to programs is still there. Only additions are allowed."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client

import rlm
from tests.release.surface import PARTS
from tests.scripts import mapping, root

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text("utf-8"))


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_is_gone_and_nothing_new_is_required(part, provider, tmp_path, monkeypatch):
    if part == "repl" and sys.platform != "linux":
        pytest.skip("the probe needs a full Python in the sandbox")
    monkeypatch.chdir(tmp_path)
    now = PARTS[part](provider)
    breaks = [f"{name} is gone" for name in RELEASED[part] if name not in now]
    for name in RELEASED[part].keys() & now.keys():
        was = RELEASED[part][name]
        breaks += [f"{name} lost {lost}" for lost in was["has"] if lost not in now[name]["has"]]
        breaks += [f"{name} now requires {new}" for new in now[name]["requires"] if new not in was["requires"]]
    assert not breaks


def unset(function):
    """Each of a function's released options, as None."""
    has = RELEASED["python"][function]["has"]
    positional = {name.split()[0] for name in has if " at " in name}
    return {name: None for name in has if name.isidentifier() and name not in {*positional, "awaitable"}}


def test_none_leaves_every_option_at_its_default(provider):
    provider.script = root("FINAL(1)", sub=mapping(str.upper))
    assert rlm.run("q", rlm.Text("a"), **unset("run")).answer == 1
    assert rlm.resume("last", **unset("resume")).answer == 1
    assert rlm.map("Shout.", **unset("map") | {"items": ["a"]}).answer[0]["result"] == "A"


def test_http_serves_the_tools_at_the_same_route(tmp_path):
    async def names(url):
        async with Client(url) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    command = [sys.executable, "-m", "rlm", "serve", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads(server.stderr.readline())["message"].split()[-1]
            assert url.endswith("/mcp")
            served = asyncio.run(names(url))
        finally:
            server.kill()
    assert served >= {name for name in RELEASED["tools"] if " " not in name} - {"rlm.exec.run"}


def test_the_module_that_installed_hooks_run_first_still_runs():
    """`-m rlm hook` and `-m rlm serve`, which are also written into users' settings, are run by the other tests."""
    assert subprocess.run([sys.executable, "-E", "-P", "-m", "rlm.install.requirements"]).returncode == 0
