"""Takes a tool call from its arguments to its reply: session, budget, progress, cancellation, trace and log."""

import asyncio
import inspect
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcp_types import CallToolResult, TextContent

from rlm.errors import RLMError, UsageError, did_you_mean
from rlm.ingest.paths import is_url, url_source
from rlm.ingest.roots import Roots
from rlm.server.arguments import Arguments, Compactable, InSession, parse
from rlm.server.logs import log
from rlm.server.tools import TOOLS, Call, Tool
from rlm.store import sessions, tool_calls
from rlm.store.database import new_id, valid_text
from rlm.world.compact import compact
from rlm.world.paged import PagedSession
from rlm.world.paging import clipped
from rlm.world.results import Page, Reply, SearchResult, timestamp
from rlm.world.scope import Scope
from rlm.world.workspace import Workspace

if TYPE_CHECKING:
    from rlm.world.code.runner import CodeRunner

Report = Callable[[float, float | None, str | None], Awaitable[None]]

_PROGRESS_SECONDS = 0.25
_ERROR_CHARS = 900
_TRACED_CHARS = 500
_TRACED_ITEMS = 20
_BY_EITHER_NAME = {spelling: tool for name, tool in TOOLS.items() for spelling in (name, name.replace(".", "_"))}


class Cancelled(Exception):
    """Raised in a worker thread whose call has been cancelled."""


class Watch:
    """Passes a worker thread's progress to the client, and the client's cancellation to the thread."""

    def __init__(self) -> None:
        self.cancelled = False
        self._latest: tuple[str, int, int | None] = ("Working", 0, None)

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if self.cancelled:
            raise Cancelled
        self._latest = label, done, total

    async def relay(self, report: Report) -> None:
        sent = 0.0
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            label, done, total = self._latest
            # The protocol wants a number that only rises, though one call can go through several stages.
            sent = max(sent + 1, done)
            await report(sent, total if total and total >= sent else None, label)


class Dispatcher:
    def __init__(self, world: Workspace, roots: Roots, *, remote: bool, underscores: bool) -> None:
        self._world = world
        self._roots = roots
        self._remote = remote
        self._underscores = underscores

    @cached_property
    def _runner(self) -> "CodeRunner":
        if self._remote and not self._world.settings.server.exec_over_http:
            raise UsageError(
                "Running code is off over HTTP. Use rlm.search.query, or have server.exec_over_http set in config.yaml."
            )
        from rlm.world.code.runner import CodeRunner

        world = self._world
        return CodeRunner(world.store, world.settings, project=self._roots.project, allowed=self._roots.check)

    async def aclose(self) -> None:
        if "_runner" in vars(self):
            await self._runner.aclose()

    def spelled(self, text: str) -> str:
        """Text of rlm's own, with the tools named as they are listed."""
        for name in TOOLS if self._underscores else ():
            text = text.replace(name, name.replace(".", "_"))
        return text

    async def call(
        self, name: str, given: dict[str, Any], report: Report, conversation: str | None = None
    ) -> CallToolResult:
        tool, watch, began = _BY_EITHER_NAME.get(name), Watch(), time.time()
        call = Call(self._world, self._roots, lambda: self._runner, watch)
        facts: dict[str, Any] = {"correlation_id": new_id("c"), "operation": tool.name if tool else "unknown"}
        relay = asyncio.create_task(watch.relay(report))
        try:
            if tool is None:
                raise UsageError(f'Unknown tool "{name[:60]}".{did_you_mean(name[:60], list(TOOLS))}')
            result = await self._answer(tool, call, given, conversation)
        except RLMError as error:
            facts["error"], result = type(error).__name__, self._failure(name, str(error))
        except asyncio.CancelledError:
            watch.cancelled = True
            # The caller's scope is cancelled, so nothing more can be awaited.
            asyncio.get_running_loop().run_in_executor(
                None, self._record, call, given, facts | {"error": "Cancelled"}, began
            )
            raise
        except Exception as error:  # noqa: BLE001 - the outermost edge: one call's fault must not end the connection
            log.exception("A tool call failed unexpectedly", extra=facts)
            facts["error"] = type(error).__name__
            message = (
                f"rlm has a fault ({facts['error']}); the log has it under {facts['correlation_id']}. Try another way."
            )
            result = self._failure(name, message)
        finally:
            relay.cancel()
        facts["reply_bytes"] = sum(len(block.text.encode()) for block in result.content if block.type == "text")
        await asyncio.to_thread(self._record, call, given, facts, began)
        return result

    async def _answer(self, tool: Tool, call: Call, given: dict[str, Any], conversation: str | None) -> CallToolResult:
        args = await asyncio.to_thread(self._admit, tool, call, given, conversation)
        if inspect.iscoroutinefunction(tool.run):
            return self._success(call, args, await tool.run(call, args))
        result = await asyncio.to_thread(lambda: self._success(call, args, tool.run(call, args)))
        if tool.name == "rlm.session.close" and "_runner" in vars(self):
            await self._runner.close_session(call.here.session.id)
        return result

    def _admit(self, tool: Tool, call: Call, given: dict[str, Any], conversation: str | None) -> Arguments:
        args = parse(tool.arguments, given)
        if not isinstance(args, InSession):
            return args
        if args.session_id:
            session = self._world.session(args.session_id, create=False)
        elif self._remote:
            raise UsageError("session_id is required over HTTP. rlm.session.create or rlm.session.list gives one.")
        else:
            session = self._world.holder(args.session_hints()) or self._default_session(conversation)
        call.capped = PagedSession(session)
        if tool.charge != "never":
            call.capped.charge(required=tool.charge == "always")
        return args

    def _default_session(self, conversation: str | None) -> Scope:
        """The conversation's session, or else the project's. A conversation has a session only where the hooks run."""
        if conversation and (row := sessions.find(self._world.store, conversation)):
            return self._world.by_id(row.id)
        return self._world.project(self._roots.project)

    def _success(self, call: Call, args: Arguments, reply: Reply) -> CallToolResult:
        cap = call.capped.cap if call.capped else self._world.settings.default_max_chars_per_response
        if isinstance(reply, SearchResult):
            reply = reply.model_copy(update={"warnings": list(map(self.spelled, reply.warnings))})
        if isinstance(args, Compactable) and args.compact and isinstance(reply, Page):
            reply = compact(reply)
        sent = clipped(reply, cap)
        if sent["next"]:
            sent["next"] = self.spelled(sent["next"])
        text = json.dumps(sent, ensure_ascii=False, separators=(",", ":"))
        return CallToolResult(content=[TextContent(text=text)], structured_content=sent)

    def _failure(self, name: str, message: str) -> CallToolResult:
        if len(message) > _ERROR_CHARS:
            message = f"{message[: _ERROR_CHARS // 2]}...{message[-_ERROR_CHARS // 2 :]}"
        # The prefix is the one that rlm-mcp's clients know.
        text = f"Error executing tool {name[:60]}: {self.spelled(message)}"
        return CallToolResult(content=[TextContent(text=valid_text(text))], is_error=True)

    def _record(self, call: Call, given: dict[str, Any], facts: dict[str, Any], began: float) -> None:
        facts = facts | {"success": "error" not in facts, "duration_ms": round((time.time() - began) * 1000, 1)}
        session_id = call.capped.session.id if call.capped else None
        log.info("Tool call", extra={**facts, "session_id": session_id})
        if session_id:
            # The work is done, and a full disk must not hide that from the client.
            with suppress(RLMError):
                entry = {"timestamp": timestamp(began), **facts, "arguments": _abridged(given)}
                tool_calls.record(self._world.store, session_id, entry)


def _abridged(value: Any, key: str = "") -> Any:
    """Arguments for the trace, which is no second copy of the documents and artifacts."""
    if key == "content":
        return "(stored)"
    if isinstance(value, dict):
        return {name[:60]: _abridged(entry, name) for name, entry in list(value.items())[:_TRACED_ITEMS]}
    if isinstance(value, list):
        return [*map(_abridged, value[:_TRACED_ITEMS]), *["..."] * (len(value) > _TRACED_ITEMS)]
    if isinstance(value, str):
        value = url_source(value) if is_url(value) else value
        return value if len(value) <= _TRACED_CHARS else value[:_TRACED_CHARS] + "..."
    return value
