"""Lists what programs can use of the installed rlm: for each thing, what it has and what it requires."""

import asyncio
import dataclasses
import inspect
import json
import os
import sys
import typing
from importlib import metadata, resources

from mcp import Client, StdioServerParameters
from pydantic import BaseModel
from typer.main import get_command

import rlm
from rlm.cli.app import app
from rlm.config.home import bundled
from rlm.config.settings import Settings
from tests.forked import run_forked
from tests.scripts import root

REPL_PROBE = """
import inspect
names = {name: value for name, value in globals().items() if name[0] != '_' and name != 'inspect'}
hits = grep('ferry')
values = {'doc': docs[0], 'hits': hits, 'hit': hits[0], 'chunk': chunks(1000)[0], 'pattern': patterns(docs[0])[0]}
found = {'names': list(names), 'cite result': list(cite(hits[0]).keys())}
found |= {kind: [name for name in dir(value) if name[0] != '_'] for kind, value in values.items()}
for name, value in names.items():
    if inspect.isroutine(value):
        parameters = inspect.signature(value).parameters.values()
        found[name] = [f'{p.name} at {n}' for n, p in enumerate(parameters) if p.kind == p.POSITIONAL_OR_KEYWORD]
search('ferry', limit=1, path='*', offset=0), grep('(ferry)', limit=1, path='*', offset=0, ignore_case=True)
FINAL(found)
"""


def entry(has, requires=()):
    return {"has": sorted(set(has)), "requires": sorted(requires)}


def keys(value, prefix=""):
    """The dotted path of every field in a JSON value."""
    if isinstance(value, list):
        for item in value:
            yield from keys(item, prefix)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield prefix + name
            yield from keys(inner, f"{prefix}{name}.")


def fields(kind, prefix=""):
    """The dotted path of every field in a type."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield prefix + name
            yield from fields(field.annotation, f"{prefix}{name}.")
    for inner in typing.get_args(kind):
        yield from fields(inner, prefix)


def commands():
    group = get_command(app)
    found = {}
    for name, command in {"": group, **group.commands}.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option"]
        has = [f"argument {place}{' repeats' if p.nargs == -1 else ''}" for place, p in enumerate(arguments)]
        has += [flag if p.is_flag else f"{flag} VALUE" for p in options for flag in (*p.opts, *p.secondary_opts)]
        requires = [f"argument {place}" for place, p in enumerate(arguments) if p.required]
        found[f"rlm {name}".strip()] = entry(has, requires + [p.opts[0] for p in options if p.required])
    scripts = metadata.distribution("rlm-world").entry_points.select(group="console_scripts")
    return found | {"programs": entry(script.name for script in scripts if script.load())}


def command_results(provider):
    provider.script = root("print(llm_query('a'))\ncite('ferry')\nFINAL(1)")
    with open("notes.txt", "w") as notes:
        notes.write("The ferry leaves at noon.\n")
    found = {}

    def call(*arguments):
        done = run_forked([*arguments, "--json"], os.getcwd(), b"", None)
        assert done.returncode == 0, done.stderr
        found[f"rlm {arguments[0]} --json"] = entry(keys(result := json.loads(done.stdout)))
        return result

    doc_id = call("load", "notes.txt", "--session", "notes")["loaded"][0]["doc_id"]
    call("search", "ferry", "--session", "notes")
    call("peek", doc_id)
    call("run", "When?", "notes.txt")
    call("show", "last")
    for name in ("runs", "sessions", "status", "gc"):
        call(name)
    call("delete", doc_id)
    return found


def _properties(schema, prefix=""):
    for name, field in schema.get("properties", {}).items():
        inner = field.get("items", field)
        yield prefix + name
        yield from (f"{prefix}{name}={value}" for value in inner.get("enum", ()))
        yield from _properties(inner, f"{prefix}{name}.")


async def _tools(client):
    found = {
        tool.name: entry(_properties(tool.input_schema), tool.input_schema.get("required", ()))
        for tool in (await client.list_tools()).tools
    }

    async def call(tool, /, **arguments):
        reply = await client.call_tool(f"rlm.{tool}", arguments)
        assert not reply.is_error, reply.content
        found[f"rlm.{tool} result"] = entry(keys(reply.structured_content))
        return reply.structured_content

    here = {"session_id": (await call("session.create", name="tools"))["session_id"]}
    loaded = await call("docs.load", **here, sources=[{"type": "inline", "content": "The ferry leaves at noon.\n"}])
    doc_id = loaded["loaded"][0]["doc_id"]
    await call("docs.peek", **here, doc_id=doc_id)
    await call("search.query", **here, query="ferry")
    span_id = (await call("chunk.create", **here, doc_id=doc_id, strategy={"type": "lines"}))["spans"][0]["span_id"]
    await call("span.get", **here, span_ids=[span_id])
    stored = await call("artifact.store", **here, type="note", content={}, span_id=span_id, provenance={"model": "m"})
    await call("artifact.get", **here, artifact_id=stored["artifact_id"])
    await call("exec.run", **here, code="print(len(docs))")
    await call("session.list")
    for tool in ("docs.list", "artifact.list", "session.info", "session.export", "session.close"):
        await call(tool, **here)
    return found


def tools():
    async def ask():
        server = StdioServerParameters(command=sys.executable, args=["-P", "-m", "rlm", "serve"], env=dict(os.environ))
        async with Client(server) as client:
            return await _tools(client)

    return asyncio.run(ask())


def repl(provider):
    provider.script = root(REPL_PROBE)
    result = rlm.run("Which names?", rlm.Text("The ferry leaves at noon.\n"), max_turns=1)
    assert result.status == "complete", provider.requests[-1].prompt
    return {name: entry(has) for name, has in result.answer.items()}


def _signature(function):
    has, requires = [], []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            has += [name for options in typing.get_args(parameter.annotation) for name in options.__annotations__]
            continue
        has.append(parameter.name)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            has.append(f"{parameter.name} at {place}")
        if parameter.default is parameter.empty:
            requires.append(parameter.name)
    return entry(has + (["awaitable"] if inspect.iscoroutinefunction(function) else []), requires)


def python():
    functions = {name: value for name in rlm.__all__ if inspect.isfunction(value := getattr(rlm, name))}
    for owner in (rlm.World, rlm.Session):
        methods = inspect.getmembers(owner, inspect.isfunction)
        functions |= {f"{owner.__name__}.{name}": method for name, method in methods if not name.startswith("_")}
    found = {"rlm": entry(rlm.__all__), "World": _signature(rlm.World), "Text": _signature(rlm.Text)}
    found |= {kind.__name__: entry(fields(kind)) for kind in (rlm.RunResult, rlm.SpanRef)}
    for name, function in functions.items():
        found[name] = _signature(function)
        if "." in name and (returned := list(fields(typing.get_type_hints(function).get("return")))):
            found[f"{name} result"] = entry(returned)
    for event in typing.get_args(rlm.Event):
        defaults = {field.name: field.default for field in dataclasses.fields(event)}
        found[f"event {defaults['kind']}"] = entry(defaults)
    return found


def files():
    catalog = resources.files("rlm.install").joinpath("catalog").iterdir()
    return {
        "config.yaml": entry(name for name in fields(Settings) if name not in ("home", "warnings")),
        "prompts": entry(os.listdir(bundled("prompts"))),
        "hosts": entry(path.name.removesuffix(".toml") for path in catalog if path.name.endswith(".toml")),
    }


PARTS = {
    "commands": lambda provider: commands(),
    "command results": command_results,
    "tools": lambda provider: tools(),
    "repl": repl,
    "python": lambda provider: python(),
    "files": lambda provider: files(),
}
"""Each runs in an empty folder, with an empty store and a scripted provider."""
