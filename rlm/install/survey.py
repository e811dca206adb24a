"""Finds the hosts on this machine, and those that have rlm."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from rlm.errors import RLMError
from rlm.install import claude_settings as claude
from rlm.install.targets import Target, all_targets


class Found(BaseModel):
    name: str
    title: str
    found: bool
    installed: list[str]
    """The scopes."""


class Survey(BaseModel):
    hosts: list[Found]


def survey() -> Survey:
    user = claude.user_scope()
    scopes = [scope.name for scope in (user, claude.project_scope(Path.cwd())) if os.path.exists(scope.receipt)]
    present = bool(shutil.which("claude")) or os.path.isdir(user.folder)
    hosts = {"claude-code": Found(name="claude-code", title="Claude Code", found=present, installed=scopes)}
    for target in all_targets():
        host, folder = target.host, target.machine.folder(target.host)
        if host.name not in hosts:
            present = any(map(shutil.which, host.programs)) or bool(folder and os.path.isdir(folder))
            hosts[host.name] = Found(name=host.name, title=host.title, found=present, installed=[])
        if is_installed(target):
            hosts[host.name].installed.append(target.scope)
    return Survey(hosts=list(hosts.values()))


def is_installed(target: Target) -> bool:
    if os.path.exists(target.receipt):
        return True
    # The entry may have come with a clone, or its receipt may lie in another RLM_HOME.
    with suppress(RLMError, ValueError):
        if (path := target.path(target.host.server)) and target.server_in(path):
            sharers = (other for other in all_targets() if os.path.exists(other.receipt))
            return all(other.path(other.host.server) != path for other in sharers)
    return False
