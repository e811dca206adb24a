"""Builds the MCP server, and runs it until its client has gone."""

import asyncio
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from rlm.errors import UsageError
from rlm.ingest.roots import Roots
from rlm.server.arguments import input_schema
from rlm.server.conversations import conversation_of
from rlm.server.dispatch import Dispatcher
from rlm.server.logs import log, start_logging
from rlm.server.parent import watch_parent
from rlm.server.tools import TOOLS, Tool
from rlm.version import __version__
from rlm.world.workspace import Workspace

_INSTRUCTIONS = (
    "rlm holds text too large for your context. Load it, then search it or run code over it; read only what matters."
    " compact=true makes a reply plain lines, several times smaller."
)
_LOCAL_INSTRUCTIONS = " session_id may be left out: a doc_id finds its own session, and other calls use the project's."

# Each running call holds a thread, and none should wait for another's. Idle threads are reused before more are made.
_MOST_THREADS = 256
_WATCH_SECONDS = 0.25
_GRACE_SECONDS = 2


def build(dispatcher: Dispatcher, *, remote: bool) -> Server[Any]:
    def listed(tool: Tool) -> types.Tool:
        schema = input_schema(tool.arguments)
        if remote and "session_id" in schema["properties"]:
            schema["required"] = ["session_id", *schema.get("required", ())]
        hints = {"read_only_hint": True} if tool.read_only else {"destructive_hint": False}
        return types.Tool(
            name=dispatcher.spelled(tool.name),
            description=dispatcher.spelled(tool.description),
            input_schema=schema,
            annotations=types.ToolAnnotations.model_validate(hints),
        )

    @cache
    def tools() -> list[types.Tool]:
        return list(map(listed, TOOLS.values()))

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        report = context.session.report_progress
        return await dispatcher.call(params.name, params.arguments or {}, report, conversation_of(params.meta))

    # Some clients ask for these whatever the server declares, and rlm-mcp answered them.
    async def list_resources(*_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])

    async def list_templates(*_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[])

    return Server(
        "rlm",
        version=__version__,
        instructions=_INSTRUCTIONS if remote else _INSTRUCTIONS + _LOCAL_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_list_prompts=list_prompts,
    )


def run_server(
    *,
    http: str | None = None,
    roots: Sequence[str | os.PathLike[str]] = (),
    tool_names: str = "dotted",
    home: str | os.PathLike[str] | None = None,
) -> None:
    """Serves the world over stdio until the client goes, or over HTTP at HOST:PORT until interrupted."""
    if tool_names not in ("dotted", "underscore"):
        raise UsageError(f'--tool-names takes dotted or underscore, not "{tool_names}".')
    asyncio.run(_serve(http, Roots(roots, anywhere=http is None), tool_names == "underscore", home))


async def _serve(http: str | None, roots: Roots, underscores: bool, home: str | os.PathLike[str] | None) -> None:
    remote = http is not None
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS, "rlm"))
    with Workspace(home) as world:
        start_logging(world.settings)
        dispatcher = Dispatcher(world, roots, remote=remote, underscores=underscores)
        server = build(dispatcher, remote=remote)
        try:
            if http is not None:
                from rlm.server.web import serve_http

                await serve_http(server, http, world.settings.server)
            else:
                await _serve_stdio(server, dispatcher)
        finally:
            await dispatcher.aclose()


async def _serve_stdio(server: Server[Any], dispatcher: Dispatcher) -> None:
    async with stdio_server() as (incoming, outgoing):
        with _catching_signals() as caught:
            log.info("Serving on stdio")
            serving = asyncio.create_task(server.run(incoming, outgoing, server.create_initialization_options()))
            parent_lives = watch_parent()
            try:
                while not caught and parent_lives():
                    if (await asyncio.wait([serving], timeout=_WATCH_SECONDS))[0]:
                        return serving.result()
            finally:
                serving.cancel()
        # Stdin is still open, and the thread that reads it cannot be woken, so the exit must be abrupt.
        # That is safe: the store survives a kill, and sandboxes end with their host.
        log.info("Stopping on a signal" if caught else "The parent process has gone")
        await asyncio.wait([serving, asyncio.create_task(dispatcher.aclose())], timeout=_GRACE_SECONDS)
        os._exit(128 + caught[0] if caught else 0)


@contextmanager
def _catching_signals() -> Iterator[list[int]]:
    """Notes Ctrl-C and SIGTERM, which only the main thread can."""
    caught: list[int] = []
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda got, _: caught.append(got)))
        yield caught
