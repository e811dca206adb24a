"""The host's side of a sandbox: start it, send cells, answer its calls."""

from rlm.repl.backends import choose_backend, python_gaps, python_libraries
from rlm.repl.calls import CallError, Count, HostFunction, Noted, Positive, host_function, host_functions
from rlm.repl.cell import Cell, Limits
from rlm.repl.repl import Repl

__all__ = [
    "CallError",
    "Cell",
    "Count",
    "HostFunction",
    "Limits",
    "Noted",
    "Positive",
    "Repl",
    "choose_backend",
    "host_function",
    "host_functions",
    "python_gaps",
    "python_libraries",
]
