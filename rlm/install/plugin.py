"""What launcher/rlm does before rlm's dependencies can be counted on: start a conversation, the server or a command."""

import json
import math
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rlm.errors import RLMError
from rlm.install.environment import LAUNCH, Environment
from rlm.install.placeholder_server import PlaceholderServer

# The user's first prompt waits this long, once. It is enough to learn that there is no network.
_WAIT_SECONDS = 8
_BUSY = "rlm is installing its dependencies, which it does once. Its tools will appear when that is done."


def main() -> None:
    action, *arguments = sys.argv[1:]
    if action == "plugin-idle":
        # Exiting would show as a failure, and a second real server would have a REPL of its own.
        return PlaceholderServer("The server that rlm install registered has the tools.").serve()
    environment = Environment(Path(os.environ["RLM_PLUGIN_DATA"]).absolute())
    if action == "plugin-build":
        environment.build()
    elif action == "plugin-start":
        _start_conversation(environment)
    else:
        _run(environment, arguments, serving=action == "plugin-serve")


def _start_conversation(environment: Environment) -> None:
    try:
        python = environment.interpreter()
        # After one failure, no later conversation waits to see another.
        failure = None if python else environment.failure()
        if python is None:
            environment.start()
            python = None if failure else environment.wait(_WAIT_SECONDS)
        notice = None if python else failure or _BUSY
    except (RLMError, OSError) as error:
        python, notice = None, f"rlm's tools are not available. {error}"
    if path := os.environ.get("CLAUDE_ENV_FILE"):
        with suppress(OSError), open(path, "a", encoding="utf-8", newline="") as file:
            file.write(f"export RLM_PLUGIN_DATA={shlex.quote(str(environment.data))}\n")
    hook = [python or sys.executable, *LAUNCH, "hook", "claude-code", "sessionstart"]
    reply = json.loads(subprocess.run(hook, stdout=subprocess.PIPE).stdout or "{}")
    if notice:
        reply["systemMessage"] = notice
    if reply:
        print(json.dumps(reply))


def _run(environment: Environment, arguments: list[str], *, serving: bool) -> None:
    def once_built() -> list[str]:
        environment.wait(math.inf)
        return [environment.python, *LAUNCH, *arguments]

    try:
        python = environment.interpreter()
        if python is None:
            print(f"Installing rlm's dependencies into {environment.folder} ...", file=sys.stderr, flush=True)
            environment.start()
            python = environment.wait(_WAIT_SECONDS if serving else math.inf)
    except (RLMError, OSError) as error:
        sys.exit(f"error: {error}")
    if python is None:
        # A host gives a server less time to start than pip may need.
        return PlaceholderServer(_BUSY).serve(once_built)
    os.execv(python, [python, *LAUNCH, *arguments])
