"""Finds the interpreters and tools on PATH, and the least that a sandbox must read for them to work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from rlm.errors import UsageError, did_you_mean
from rlm.repl.launch import PACKAGE_STORES, PYTHON

_SUFFIXES = {
    "bash": ".sh",
    "sh": ".sh",
    "zsh": ".zsh",
    "node": ".js",
    "bun": ".ts",
    "python3": ".py",
    "perl": ".pl",
    "ruby": ".rb",
    "php": ".php",
    "lua": ".lua",
    "Rscript": ".R",
    "tclsh": ".tcl",
}
_ALIASES = {
    "shell": ("bash", "sh"),
    **dict.fromkeys(("javascript", "js", "nodejs"), ("node",)),
    **dict.fromkeys(("r", "rscript"), ("Rscript",)),
}
# Given a file, these would look for modules beside it, not in the working directory.
_FROM_STDIN = ("node", "python3")
# Single programs that are often installed outside the system's folders.
_TOOLS = ("rg", "jq", "yq", "fd", "mlr", "sqlite3", "duckdb")
_SHARED = ("perl", "perl5", "nodejs", "javascript", "ruby", "rubygems", "php", "lua", "R", "tcltk", "zsh", "awk", "icu")
_SYSTEM_DATA = (
    *(f"/usr/share/{name}" for name in (*_SHARED, "misc", "file", "rubygems-integration")),
    *("/etc/perl", "/etc/R", "/etc/magic"),
)


@dataclass(frozen=True)
class Interpreter:
    name: str
    suffix: str
    from_stdin: bool


class Toolbox:
    """The interpreters and tools that scripts may use.

    `private` are folders, such as the user's home, whose own `lib` belongs to no interpreter.
    """

    def __init__(self, private: Sequence[str]) -> None:
        found = {name: path for name in (*_SUFFIXES, *_TOOLS) if (path := _find(name))}
        # The python3 on PATH is often a virtual environment's, which lies in the project.
        self.programs = {**found, "python3": PYTHON}
        self.readable = [*_SYSTEM_DATA, *self.programs.values()]
        for name, path in found.items():
            self.readable += [store.rstrip("/") for store in PACKAGE_STORES if path.startswith(store)]
            if name in _SUFFIXES and name != "python3":
                self.readable += _installation(path, private)

    def interpreter(self, language: str) -> Interpreter:
        candidates = _ALIASES.get(language, (language,))
        for name in candidates:
            if name in _SUFFIXES and name in self.programs:
                return Interpreter(name, _SUFFIXES[name], name in _FROM_STDIN)
        available = ["python", *(name.lower() for name in _SUFFIXES if name in self.programs)]
        if candidates[0] in _SUFFIXES:
            problem = f"{candidates[-1]} is not on the server's PATH."
        else:
            problem = f'There is no language "{language[:40]}".{did_you_mean(language[:40], [*available, *_ALIASES])}'
        raise UsageError(f"{problem} Use one of: {', '.join(available)}.")


def _find(name: str) -> str | None:
    for folder in os.get_exec_path():
        path = os.path.join(folder, name)
        # A version manager's shim needs the user's home to find the real program.
        usable = os.path.isabs(folder) and os.path.basename(folder.rstrip("/")) != "shims"
        if usable and os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.realpath(path)
    return None


def _installation(program: str, private: Sequence[str]) -> list[str]:
    """The libraries and data under the prefix that a program is installed in."""
    prefix, folder = os.path.split(os.path.dirname(program))
    if folder != "bin" or prefix in private:
        return []
    paths = (os.path.join(prefix, name) for name in ("lib", *(f"share/{name}" for name in _SHARED)))
    return [
        path
        for path in paths
        if os.path.realpath(path) == path and not any(f"{inner}/".startswith(f"{path}/") for inner in private)
    ]
