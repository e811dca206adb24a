"""The names that a cell finds in the REPL.

To add one:

1. Write a typed `@host_function()` method of that name: in `rlm.world.functions` if it needs only the corpus, or in
   `rlm.plans.repl.functions` if it needs a run. Its annotations are the check of its arguments.
2. Write a method of that name in one of the classes that `offered` lists, or in a new one there. It runs in the
   sandbox, and passes JSON to `host.call`.
3. Teach it in the prompt `system.j2`.

A name that takes and gives plain data then works in Monty too. A new class of result also needs a stand-in there: see
`rlm.repl.monty.objects`.
"""

from collections.abc import Callable, Collection
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.names.artifacts import Gatherer
from rlm_sandbox.names.citing import Citer
from rlm_sandbox.names.documents import Documents
from rlm_sandbox.names.finding import Finder
from rlm_sandbox.names.patterns import Grouper
from rlm_sandbox.names.querying import Querier
from rlm_sandbox.names.subcalls import Subcalls
from rlm_sandbox.names.text import Reader
from rlm_sandbox.values import to_json


def offered(host: Host, functions: Collection[str], tools: Collection[str]) -> dict[str, Any]:
    """The names whose host function is among `functions`. The namespace adds `context` and the ways to answer."""
    reader, subcalls = Reader(host), Subcalls(host)
    names: dict[str, Any] = {"docs": Documents(host, reader)} if "documents" in functions else {}
    reading = Finder(host, reader, functions), Querier(host), Grouper(host, functions), Gatherer(host)
    for owner in (*reading, subcalls, Citer(host, subcalls, functions)):
        names |= {name: getattr(owner, name) for name in vars(type(owner)) if name in functions}
    if "tool" in functions:
        names |= {name: _tool(host, name) for name in tools}
    return names


def _tool(host: Host, name: str) -> Callable[..., Any]:
    def tool(*args: Any, **kwargs: Any) -> Any:
        return host.call("tool", name=name, args=to_json(args), kwargs=to_json(kwargs))

    tool.__name__ = tool.__qualname__ = name
    return tool
