"""The server's default session in Codex and Qwen Code, whose hooks cannot put it into a call."""

import asyncio
import json

import pytest
from mcp import Client

from rlm.ingest.roots import Roots
from rlm.server.app import build
from rlm.server.dispatch import Dispatcher


@pytest.mark.parametrize("host", ["codex", "qwen-code"])
def test_a_call_goes_to_its_conversations_session_if_the_hooks_have_made_one(host, world, tmp_path, monkeypatch):
    async def session_of(conversation, **arguments):
        monkeypatch.setenv("QWEN_CODE_SESSION_ID", conversation if host == "qwen-code" else "")
        meta = {"x-codex-turn-metadata": {"session_id": conversation}} if host == "codex" else None
        dispatcher = Dispatcher(world, Roots([tmp_path], anywhere=True), remote=False, underscores=True)
        async with Client(build(dispatcher, remote=False)) as client:
            result = await client.call_tool("rlm_session_info", arguments, meta=meta)
        return json.loads(result.content[0].text)["session_id"]

    hooked, named = world.session_for("hooked"), world.session("named")
    assert asyncio.run(session_of("hooked")) == hooked.id
    assert asyncio.run(session_of("hooked", session_id="named")) == named.id
    assert asyncio.run(session_of("unhooked")) == asyncio.run(session_of("")) not in (hooked.id, named.id)
