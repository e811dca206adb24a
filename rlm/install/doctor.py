"""Checks everything that rlm needs, and says what to do about each fault."""

import os
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata

import rlm
from rlm.config.home import config_file, home_dir
from rlm.config.settings import Settings, load_settings
from rlm.errors import RLMError, SandboxError
from rlm.hooks import faults
from rlm.install import requirements
from rlm.install.checks import Check, Report
from rlm.install.claude_checks import check_installs
from rlm.install.host_checks import check_hosts
from rlm.store import network, sessions
from rlm.store.database import Store

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")
_FAULTS_SHOWN = 5
_BUSY_TIMEOUT_SECONDS = 5


def examine() -> Report:
    checks = list(_package())
    try:
        settings = load_settings()
    except RLMError as error:
        checks.append(Check(name="config", status="broken", detail=str(error)))
    else:
        checks += [*_config(settings), _store(settings), _sandbox(settings), _keys(settings)]
    checks += [*check_installs(), *check_hosts(), *_hooks()]
    return Report(ok=all(check.status != "broken" for check in checks), checks=checks)


def _package() -> Iterator[Check]:
    if lacking := requirements.missing():
        detail = f"{sys.executable} lacks {', '.join(lacking)}."
        yield Check(name="rlm", status="broken", detail=detail, fix="Install rlm again.")
    else:
        yield Check(name="rlm", status="ok", detail=f"{rlm.__version__}, in {sys.executable}")
    if other := next(iter(metadata.distributions(name="rlms")), None):
        # The plugin runs its own copy of the code, which nothing can overwrite.
        yield Check(
            name="rlms",
            status="note" if os.environ.get("RLM_PLUGIN_ROOT") else "broken",
            detail=f"rlms {other.version} is installed here too, and both provide the package rlm.",
            fix=f"Uninstall both rlms and {requirements.DISTRIBUTION}, and give each an environment of its own.",
        )


def _config(settings: Settings) -> list[Check]:
    warnings = [Check(name="config", status="warning", detail=warning) for warning in settings.warnings]
    return warnings or [Check(name="config", status="ok", detail=config_file(home_dir()) or "no file; the defaults")]


def _store(settings: Settings) -> Check:
    try:
        store = Store(settings.store_dir, busy_timeout=_BUSY_TIMEOUT_SECONDS)
        try:
            with store.transaction(), tempfile.TemporaryFile(dir=store.folder, buffering=0) as file:
                file.write(b"rlm")
                count = sessions.count(store)
        finally:
            store.close()
    except RLMError as error:
        return Check(name="store", status="broken", detail=str(error))
    if warning := network.warning(store.folder):
        return Check(name="store", status="warning", detail=warning)
    return Check(name="store", status="ok", detail=f"{settings.store_dir} can be written; sessions: {count:,}")


def _sandbox(settings: Settings) -> Check:
    from rlm.repl import choose_backend

    try:
        backend = choose_backend(settings.sandbox.backend)
    except SandboxError as error:
        return Check(name="sandbox", status="broken", detail=str(error))
    if backend == "none":
        fix = "Set sandbox.backend to auto."
        return Check(name="sandbox", status="warning", detail="A model's code runs unconfined.", fix=fix)
    detail = f"{backend} confined a trial"
    if backend == "monty":
        detail += ". It runs a subset of Python, and no shell commands."
        detail += " For all of both, install bubblewrap." if sys.platform == "linux" else ""
    return Check(name="sandbox", status="ok", detail=detail)


def _keys(settings: Settings) -> Check:
    names = dict.fromkeys((*_KEYS, *filter(None, (provider.api_key_env for provider in settings.providers.values()))))
    # A key pasted where its variable's name belongs must not be shown either.
    shown = [name for name in names if name.isidentifier() and name.isupper()]
    present = [name for name in shown if os.environ.get(name)]
    if not present:
        return Check(name="keys", status="note", detail="None is set. Hooks, the server and subagents need none.")
    unset = [name for name in shown if name not in present]
    return Check(name="keys", status="ok", detail=f"set: {', '.join(present)}; not set: {', '.join(unset) or 'none'}")


def _hooks() -> Iterator[Check]:
    if os.environ.get("RLM_DISABLE", "0") not in ("", "0"):
        yield Check(name="hooks", status="warning", detail="RLM_DISABLE is set, which turns them off.", fix="Unset it.")
    recent = faults.recent(home_dir())[-_FAULTS_SHOWN:]
    for fault in recent:
        detail = f"{fault.get('time')} {fault.get('host')} {fault.get('event')}: {fault.get('error')}"
        yield Check(name="hook fault", status="warning", detail=detail)
    if not recent:
        yield Check(name="hook faults", status="ok", detail="none logged")
