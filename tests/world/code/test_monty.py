"""Running an agent's code where Monty is the sandbox."""

import asyncio
import os

import pytest

import rlm
from rlm.errors import SandboxError
from rlm.repl.monty.gaps import GAPS
from rlm.world.code.runner import CodeRunner


def test_an_agent_is_told_the_gaps_once_and_no_command_runs(session, tmp_path):
    settings = type(session.settings).model_validate({"sandbox": {"backend": "monty"}})
    runner = CodeRunner(session.store, settings, project=str(tmp_path), allowed=os.path.realpath)

    async def run(*commands):
        return (await runner.run(session, commands, doc_ids=(), paths=(), timeout=None, max_chars=50_000)).output

    async def main():
        try:
            session.load([rlm.Text("one\n", name="a.txt")])
            assert await run(("python", "n = 1\nlen(docs), 'two' in context")) == f"(1, False)\n[{GAPS}]\n"
            with pytest.raises(SandboxError, match=r"cannot be confined here.*sandbox\.backend to none"):
                await run(("python", "n = 2"), ("shell", f"touch {tmp_path}/ran"))
            session.load([rlm.Text("two\n", name="b.txt")])
            assert await run(("python", "n, len(docs), 'two' in context")) == "(1, 2, True)\n"
        finally:
            await runner.aclose()

    asyncio.run(main())
    assert not (tmp_path / "ran").exists()
