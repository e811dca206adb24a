"""Runs an install's own commands as its host would, against a scratch store."""

import asyncio
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import TextIO, cast

from rlm.errors import RLMError
from rlm.hooks import faults

_SECONDS = 60
_SESSION = "rlm-doctor"
_OUTPUT = "".join(f"12:00:{number % 60:02} INFO request {number} served\n" for number in range(700))


class SmokeTest:
    """Tries an install's commands against a scratch store. Each method raises RLMError to say what went wrong."""

    def __init__(self, scratch: Path, variables: dict[str, str]) -> None:
        self._home = scratch / "home"
        self._home.mkdir()
        # Otherwise rlm-mcp's file would be read, which may name the user's real store.
        (self._home / "config.yaml").write_text("{}\n", "ascii")
        self._project = scratch
        inherited = {
            name: value for name, value in os.environ.items() if name not in ("CLAUDE_ENV_FILE", "RLM_DISABLE")
        }
        self._environment = inherited | variables | {"RLM_HOME": str(self._home), "CLAUDE_PROJECT_DIR": str(scratch)}

    def hooks(self, commands: dict[str, str]) -> str:
        if notice := self._hook(commands, "SessionStart", source="startup").get("systemMessage"):
            raise RLMError(str(notice))
        reply = self._hook(
            commands,
            "PostToolUse",
            tool_name="Bash",
            tool_input={"command": "cat doctor.log"},
            tool_response={"stdout": _OUTPUT, "stderr": "", "interrupted": False},
            tool_use_id="doctor",
        )
        match reply:
            case {"hookSpecificOutput": {"updatedToolOutput": {"stdout": str(digest)}}}:
                from rlm.world.workspace import Workspace

                with Workspace(self._home) as world:
                    stored = world.session(_SESSION, create=False).info().total_chars
                if stored != len(_OUTPUT):
                    raise RLMError(f"The hook stored {stored:,} of {len(_OUTPUT):,} characters.")
                return f"stored {len(_OUTPUT):,} bytes of output, and gave a digest of {len(digest.encode()):,}"
        logged = faults.recent(str(self._home))
        raise RLMError(f"A large output was not replaced. {logged[-1]['error'] if logged else ''}".strip())

    def _hook(self, commands: dict[str, str], event: str, **fields: object) -> dict[str, object]:
        payload = {"session_id": _SESSION, "cwd": str(self._project), "hook_event_name": event, **fields}
        try:
            done = subprocess.run(
                commands[event],
                shell=True,
                input=json.dumps(payload).encode(),
                capture_output=True,
                cwd=self._project,
                env=self._environment,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise RLMError(f"The {event} hook did not finish in {_SECONDS} seconds.") from None
        if done.returncode:
            raise RLMError(f"The {event} hook ended with status {done.returncode}. {_last_line(done.stderr)}")
        try:
            return dict(json.loads(done.stdout or b"{}"))
        except (ValueError, TypeError):
            raise RLMError(f"The {event} hook printed what is not a reply: {_last_line(done.stdout)}") from None

    def server(self, command: list[str]) -> str:
        return asyncio.run(self._handshake(command))

    async def _handshake(self, command: list[str]) -> str:
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client

        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env=self._environment, cwd=self._project
        )
        with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
            try:
                async with (
                    asyncio.timeout(_SECONDS),
                    Client(stdio_client(parameters, errlog=cast("TextIO", log))) as client,
                ):
                    tools = (await client.list_tools()).tools
                    failed = (await client.call_tool("rlm.session.list", {})).is_error
                    version = client.server_info.version if client.server_info else "of unknown version"
            except Exception as error:  # noqa: BLE001 - another program, which can fail in any way
                log.seek(0)
                cause = _last_line(bytes(log.buffer.read())) or repr(error)
                raise RLMError(f"The server did not answer: {cause}") from None
        if failed:
            raise RLMError("The server started, but could not list its sessions.")
        return f"rlm {version} answered, with {len(tools)} tools"


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:500]
