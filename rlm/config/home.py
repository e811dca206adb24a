"""The folder that holds all of rlm's state, and the files that ship with the package."""

import os


def home_dir(home: "str | os.PathLike[str] | None" = None) -> str:
    return os.path.abspath(os.path.expanduser(home or os.environ.get("RLM_HOME") or "~/.rlm"))


def config_file(home: str) -> str | None:
    """The settings file in force: rlm's own, or else the one that rlm-mcp left."""
    candidates = (os.path.join(home, "config.yaml"), os.path.expanduser("~/.rlm-mcp/config.yaml"))
    return next((path for path in candidates if os.path.exists(path)), None)


def bundled(folder: str) -> str:
    """A data folder such as `prompts`: inside the package in a wheel, beside it in a checkout."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(package, "_data", folder)
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(package), folder)


def make_private(folder: str) -> None:
    """Creates a folder that only its owner can use.

    Unlike os.makedirs, gives the mode to the parents that it creates too.
    """
    if not os.path.isdir(folder):
        parent = os.path.dirname(folder)
        if parent and parent != folder:
            make_private(parent)
        os.makedirs(folder, mode=0o700, exist_ok=True)
