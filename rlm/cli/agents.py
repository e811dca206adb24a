"""The commands that go with the hooks: capture, status and gc."""

import json as json_text
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from rlm.cli import options as o
from rlm.cli.output import disk_size, plural, say, say_json, table, warn
from rlm.cli.world import opened
from rlm.errors import RLMError, StoreError

if TYPE_CHECKING:
    from rlm.hooks.holding import Held
    from rlm.hooks.running import Running
    from rlm.world.workspace import Workspace

AgentSession = Annotated[
    str | None,
    Option(
        "--session", "-s", metavar="NAME", envvar="RLM_SESSION", help="A session's name or id, or a host's session id."
    ),
]


def capture(
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="Without one, stdin is read.")
    ] = None,
    session: AgentSession = None,
    json: o.Json = False,
) -> None:
    """Store a command's whole output, print it or its digest, and exit with its status."""
    from rlm.hooks.holding import Held, pass_on
    from rlm.hooks.running import NotRunnable, Running

    running = Running(command or ())
    with closing(Held(running.output)) as held, ExitStack() as stack:
        try:
            facts = _store_output(stack.enter_context(opened()), session, running, held)
        except RLMError as error:
            # Once the command has begun, no fault may cost its output.
            if not isinstance(error, StoreError) and (not held.begun or isinstance(error, NotRunnable)):
                raise
            pass_on(_unstored_json(running, held) if json else held.blocks())
            warn([f"The output was passed on whole, and not stored. {error}"])
        else:
            say(json_text.dumps(facts, ensure_ascii=False, indent=2) if json else str(facts["digest"]))
    raise Exit(running.exit_code)


def _store_output(world: "Workspace", session: str | None, running: "Running", held: "Held") -> dict[str, object]:
    from rlm.hooks import command as capturing
    from rlm.store import sessions, tool_calls
    from rlm.store.hook_state import HookState

    if session is None:
        target = world.project(os.path.realpath(os.getcwd()))
    else:
        target = world.session_for(session) if session == os.environ.get("RLM_SESSION") else world.session(session)
    alias = sessions.get(world.store, target.id).alias
    done = capturing.capture(
        world.store, target.id, running, held, HookState(world.store.folder, alias) if alias else None
    )
    with suppress(StoreError):
        tool_calls.record_read(world.store, target.id, "rlm capture", len(done.text.encode()))
    return {"doc_id": done.document.id, "session_id": target.id, "exit_code": running.exit_code, "digest": done.text}


def _unstored_json(running: "Running", held: "Held") -> Iterator[bytes]:
    """Yields the JSON for output that was not stored, in pieces, as it can be of any size.

    The exit status is known only after it.
    """
    from rlm.hooks.console import as_utf8

    yield b'{"doc_id": null, "session_id": null, "digest": "'
    for block in as_utf8(held.blocks()):
        yield json_text.dumps(block.decode(), ensure_ascii=False)[1:-1].encode()
    yield f'", "exit_code": {running.exit_code}}}\n'.encode()


def status(session: AgentSession = None, json: o.Json = False) -> None:
    """Show what the hooks have saved, net: in one conversation, or in all that are kept."""
    from rlm.server.tools import listed_bytes
    from rlm.store import sessions
    from rlm.world import savings

    with opened() as world:
        rows = [sessions.get(world.store, session)] if session else sessions.every(world.store)
        found = savings.status(world.store, rows, alone=bool(session), tool_list_bytes=listed_bytes())
    if json:
        return say_json(found)
    scope = f"Session {found.session_id}" if session else plural(found.sessions, "conversation")
    say(f"{scope}: {plural(found.captures, 'output')} replaced, {found.captured_bytes:,} bytes in all")
    lines = {
        "The host would have shown": found.would_have_shown_bytes,
        "Digests": -found.digest_bytes,
        "Routing text and notes": -found.routing_bytes,
        "Later reads": -found.read_back_bytes,
        "Follow-up calls": -found.follow_up_bytes,
        "The list of tools": -found.tool_list_bytes,
        "Net saving": found.net_saved_bytes,
    }
    table(("", f"{'BYTES':>13}"), [(name, f"{size:13,}") for name, size in lines.items()])
    say(f"That is about {abs(found.net_saved_tokens_est):,} tokens {'lost' if found.net_saved_bytes < 0 else 'saved'}.")
    if found.follow_ups:
        say(f"Follow-ups by kind: {', '.join(f'{kind} {count:,}' for kind, count in found.follow_ups.items())}.")
    if found.stopped_kinds:
        say(f"Read back so often that they now pass whole: {', '.join(found.stopped_kinds)}.")
    share = f", of which this session has {disk_size(found.disk_bytes)}" if session else ""
    say(f"The store takes {disk_size(found.store_bytes)} on disk{share}.")


def gc(
    days: Annotated[float | None, Option(min=0, help="Expire what is older. Default: retention.days.")] = None,
    max_mb: Annotated[
        float | None, Option(min=0, help="Then the oldest, down to this. Default: retention.max_mb.")
    ] = None,
    spare_recent: Annotated[bool, Option("--spare-recent", help="Keep the last day's, whatever their size.")] = False,
    caches: Annotated[bool, Option("--caches", help="Remove every search index and cache.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    json: o.Json = False,
) -> None:
    """Free what is spare, then expire captures and unnamed sessions, with their runs. Named sessions stay."""
    from rlm.world.expiry import collect

    with opened() as world:
        kept = world.settings.retention
        days, max_mb = kept.days if days is None else days, kept.max_mb if max_mb is None else max_mb
        result = collect(world, days=days, max_mb=max_mb, spare_recent=spare_recent, dry_run=dry_run, all_caches=caches)
    if json:
        return say_json(result)
    spare = [plural(result.caches, "cache")] if result.caches else []
    spare += [plural(result.versions, "old version")] if result.versions else []
    spare += [f"{disk_size(result.leftover_bytes)} that interrupted work had left"] if result.leftover_bytes else []
    counts = f"{', '.join([*spare, plural(result.sessions, 'session')])} and {plural(result.captures, 'capture')}"
    say(f"{'Would remove' if dry_run else 'Removed'} {counts}: {disk_size(result.freed_bytes)}.")
    for sentence in result.in_use:
        say(sentence)


def hook(host: Annotated[str, Argument(metavar="HOST")], event: Annotated[str, Argument(metavar="EVENT")]) -> None:
    """Answer an agent host's hook, whose payload is on stdin. rlm install sets this up."""
    from rlm.hooks.entry import run_hook

    run_hook([host, event])
