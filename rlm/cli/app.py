"""Puts the commands together, and turns an error into one message and an exit status."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

import rlm
from rlm.cli import agents, install, runs, tables, world
from rlm.cli.evals import eval_
from rlm.cli.map import map_, spread_columns
from rlm.cli.models import models
from rlm.cli.output import say, tell
from rlm.errors import RLMError
from rlm.ingest.pipes import is_broken

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.info.context_settings = {"help_option_names": ["-h", "--help"]}


def _panel(title: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=title)(command)


_panel("Ask", runs.run, map_, runs.resume, runs.runs, runs.show, models, eval_)
_panel("Tables and logs", tables.sql, tables.tables)
_panel("Stored text", world.load, world.search, world.peek, world.sessions, world.export, world.delete, agents.gc)
_panel("Agents", world.serve, install.install, install.uninstall, install.doctor, agents.status, agents.hook)
# What follows the first word of the command is the command's own.
app.command(rich_help_panel="Agents", context_settings={"allow_interspersed_args": False})(agents.capture)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"rlm {rlm.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Let a model work on text far larger than its window, through search, code and sub-calls."""


def run_cli() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        try:
            app(spread_columns(sys.argv[1:]), prog_name="rlm")
        finally:
            sys.stdout.flush()
    except RLMError as error:
        tell(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        # Python would try to flush stdout again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not is_broken(error):
            tell(f"error: {error.strerror or error}: {error.filename or 'the output'}. Check the disk and permissions.")
        sys.exit(1)
