"""What an install would write on each system, worked out without that system."""

import subprocess
from pathlib import PureWindowsPath

import pytest

from rlm.hosts.entries import hook_commands, hook_mark, server_words, windows_command
from rlm.install.descriptions import described, names
from rlm.install.places import Machine
from rlm.install.targets import Target
from tests.systems import needs_posix

HOMES = {"linux": "/home/ann", "macos": "/Users/ann", "windows": "C:\\Users\\ann"}
SPACED = "C:\\Users\\Ann O'Neil\\python.exe"


@pytest.mark.parametrize(
    ("name", "system", "variables", "path"),
    [
        ("claude-desktop", "macos", {}, "/Users/ann/Library/Application Support/Claude/claude_desktop_config.json"),
        ("claude-desktop", "windows", {"APPDATA": "D:\\Roaming"}, "D:\\Roaming\\Claude\\claude_desktop_config.json"),
        ("vscode-copilot", "macos", {}, "/Users/ann/Library/Application Support/Code/User/mcp.json"),
        ("vscode-copilot", "windows", {}, "C:\\Users\\ann\\AppData\\Roaming\\Code\\User\\mcp.json"),
        ("zed", "linux", {"XDG_CONFIG_HOME": "/etc/ann"}, "/etc/ann/zed/settings.json"),
        ("zed", "linux", {"XDG_CONFIG_HOME": ""}, "/home/ann/.config/zed/settings.json"),
        ("zed", "macos", {"XDG_CONFIG_HOME": "/etc/ann"}, "/Users/ann/.config/zed/settings.json"),
        ("codex", "windows", {}, "C:\\Users\\ann\\.codex\\config.toml"),
        ("codex", "macos", {"CODEX_HOME": "~/work"}, "/Users/ann/work/config.toml"),
        ("openclaw", "linux", {"OPENCLAW_CONFIG_PATH": "/srv/claw.json"}, "/srv/claw.json"),
    ],
)
def test_the_servers_file_on_each_system(name, system, variables, path):
    host = described(name)
    assert list(map(str, Machine(system, HOMES[system], variables).paths(host, host.server.user))) == [path]


def test_every_path_of_a_user_lies_in_their_home_on_windows():
    machine = Machine("windows", HOMES["windows"], {})
    for host in map(described, names()):
        for part in filter(None, (host.server, host.skill, host.instructions, host.hooks, host.plugin)):
            paths = machine.paths(host, part.user)
            assert bool(paths) == bool(part.user)
            assert all(path.is_relative_to(PureWindowsPath(machine.home)) for path in paths)


@pytest.mark.parametrize(
    ("python", "shell", "start"),
    [
        ("C:\\env\\python.exe", None, "C:/env/python.exe"),
        (SPACED, "powershell", "& 'C:\\Users\\Ann O''Neil\\python.exe'"),
        (SPACED, "cmd", f'"{SPACED}"'),
        (SPACED, None, None),
        ("C:\\%PATH%\\python.exe", "cmd", None),
    ],
)
def test_windows_quotes_the_interpreter_for_the_hosts_shell_or_gives_up(python, shell, start):
    assert windows_command(python, shell) == (start and f"{start} -E -P -m rlm")


def test_a_windows_hook_has_nothing_of_a_posix_shell():
    machine = Machine("windows", HOMES["windows"], {})
    target = Target(described("cursor"), None, machine)
    assert target.hook_entries(SPACED) == {}
    assert target.hook_entries("C:\\py.exe")["sessionStart"] == {
        "command": "C:/py.exe -E -P -m rlm hook cursor sessionstart"
    }
    assert server_words({"command": "C:\\env\\rlm.exe", "args": ["serve"]})


@needs_posix
def test_a_posix_path_stays_text_and_a_lost_interpreter_fails_no_call(project):
    python = project / """it's $(touch made) `touch made`"""
    (line, _) = hook_commands(Target(described("cursor")).hook_entries(str(python)), hook_mark("cursor"))
    lost = subprocess.run(line, shell=True, input=b"{}", capture_output=True)
    assert (lost.returncode, lost.stdout, lost.stderr) == (0, b"", b"")
    python.write_text('#!/bin/sh\necho "$@"')
    python.chmod(0o755)
    assert subprocess.check_output(line, shell=True) == b"-E -P -m rlm hook cursor sessionstart\n"
    assert not (project / "made").exists()
