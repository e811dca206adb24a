"""Lays out the scratch folder for a one-off script, and replaces this process with its interpreter."""

import json
import os
import signal
import sys
from typing import NoReturn

from rlm_sandbox.policy import FILES, TOOLS, Policy


def become(policy: Policy, incoming: int, outgoing: int) -> NoReturn:
    scratch = policy["scratch"]
    files, tools = os.path.join(scratch, FILES), os.path.join(scratch, TOOLS)
    with open(incoming, "rb") as orders, open(outgoing, "wb", buffering=0) as replies:
        setup = json.loads(orders.readline())
        _link(tools, setup["tools"])
        # bubblewrap has mounted them already.
        _link(files, {} if policy["backend"] == "bubblewrap" else policy["given"])
        script = _write(os.path.join(scratch, "command" + setup["suffix"]), setup["code"])
        # Without this, ripgrep would pass over the given files where they are links.
        ripgrep = _write(os.path.join(scratch, ".ripgreprc"), "--follow\n")
        os.chdir(setup["folder"] or files)
        replies.write(b'{"kind": "ready"}\n')
        # Whatever is printed before the host has seen that, it takes for a failure to start.
        orders.readline()

    if setup["from_stdin"]:
        os.dup2(os.open(script, os.O_RDONLY), 0)
    # Python ignores these, and a program would inherit that: `yes | head` would complain.
    if sys.platform != "win32":
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
    variables = {
        **os.environ,
        "PATH": f"{tools}:{os.environ['PATH']}",
        # Node and git stop if the system's settings exist but cannot be read.
        "OPENSSL_CONF": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        # A script that is stopped would lose what it had printed.
        "PYTHONUNBUFFERED": "1",
    }
    if not setup["folder"]:
        variables["RIPGREP_CONFIG_PATH"] = ripgrep
    arguments = [_argument(name, files if setup["folder"] else "", files) for name in policy["given"]]
    interpreter = os.path.join(tools, setup["interpreter"])
    os.execve(interpreter, [interpreter, "-" if setup["from_stdin"] else script, *arguments], variables)


def _link(folder: str, targets: dict[str, str]) -> None:
    os.makedirs(folder, exist_ok=True)
    for name, target in targets.items():
        os.symlink(target, os.path.join(folder, name))


def _write(path: str, text: str) -> str:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
    return path


def _argument(name: str, base: str, files: str) -> str:
    """A file's path as a script's argument, which is never taken for an option.

    A folder's ends in a slash, so that `find` enters it even if it is a link.
    """
    path = os.path.join(base or ("." if name.startswith("-") else ""), name)
    return path + "/" if os.path.isdir(os.path.join(files, name)) else path
