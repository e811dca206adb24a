import contextlib
import json
import os
import re
import subprocess
import sys

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from rlm.ingest.roots import Roots
from rlm.server.app import build
from rlm.server.dispatch import Dispatcher
from rlm.world.workspace import Workspace


class ToolFailed(Exception):
    pass


class Agent:
    """A real MCP client, called without `await`: agent("docs.peek", doc_id=...)."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client
        self.sizes = []

    def __call__(self, tool, /, **arguments):
        result = self.portal.call(self.client.call_tool, tool if tool.startswith("rlm") else f"rlm.{tool}", arguments)
        (block,) = result.content
        self.sizes.append(len(block.text))
        if result.is_error:
            raise ToolFailed(block.text)
        assert json.loads(block.text.encode()) == result.structured_content
        return result.structured_content

    def fails(self, words, tool, /, **arguments):
        with pytest.raises(ToolFailed, match=re.escape(words)):
            self(tool, **arguments)

    def inline(self, text, **arguments):
        return self("docs.load", sources=[{"type": "inline", "content": text}], **arguments)["loaded"][0]["doc_id"]

    def pages(self, tool, **arguments):
        offset = 0
        while offset is not None:
            page = self(tool, offset=offset, **arguments)
            offset = page["next_offset"]
            assert offset is None or f"offset={offset}" in page["next"]
            yield page

    def tools(self):
        return self.portal.call(self.client.list_tools).tools


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Connects to a URL, a transport, a command's arguments, or by default a server in this process."""
    monkeypatch.chdir(tmp_path)
    with start_blocking_portal() as portal, contextlib.ExitStack() as stack:

        def connected(target=None, *, roots=(), remote=False, underscores=False, **options):
            if target is None:
                world = stack.enter_context(Workspace())
                dispatcher = Dispatcher(
                    world, Roots(roots, anywhere=not remote), remote=remote, underscores=underscores
                )
                stack.callback(portal.call, dispatcher.aclose)
                target = build(dispatcher, remote=remote)
            elif isinstance(target, list):
                target = StdioServerParameters(
                    command=sys.executable, args=["-m", "rlm", *target], env=dict(os.environ)
                )
            return Agent(portal, stack.enter_context(portal.wrap_async_context_manager(Client(target, **options))))

        yield connected


@pytest.fixture
def agent(connect):
    return connect()


@pytest.fixture
def serve_http(tmp_path):
    """Starts the real command on a free loopback port, and returns its URL."""
    with contextlib.ExitStack() as stack:

        def serving(*arguments):
            command = [sys.executable, "-m", "rlm", "serve", "--http", "0", *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return json.loads(process.stderr.readline())["message"].split()[-1]

        yield serving
