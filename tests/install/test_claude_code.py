import json
import os
import shutil
import stat
import sys

import pytest
from typer.testing import CliRunner

from rlm.cli.app import app
from rlm.errors import RLMError, UsageError
from rlm.hosts.claude_code import HOOKS
from rlm.install import changes
from rlm.install.claude_code import chosen_scope, install, uninstall
from tests.install.conftest import fire, interpreter, is_digest, snapshot
from tests.systems import needs_posix

pytestmark = needs_posix

OTHERS = {"model": "é", "hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "true"}]}], "Stop": []}}
SERVERS = {"mcpServers": {"other": {"command": "other"}}, "numStartups": 3}


@pytest.mark.parametrize("for_project", [False, True])
def test_installing_twice_and_uninstalling_leaves_other_entries_as_they_were(for_project):
    scope = chosen_scope(for_project)
    scope.folder.mkdir()
    before = {scope.settings: json.dumps(OTHERS, indent=4, ensure_ascii=False), scope.servers: json.dumps(SERVERS)}
    for path, text in before.items():
        path.write_text(text)

    install(scope)
    assert set(json.loads(scope.settings.read_text())["hooks"]) == {*HOOKS, "Stop"}
    assert list(json.loads(scope.servers.read_text())["mcpServers"]) == ["other", "rlm"]
    assert is_digest(fire(scope.settings, "PostToolUse"))
    installed = snapshot(scope.folder)
    assert installed["rlm/settings.json.bak"].decode() == before[scope.settings]
    assert {"skills/rlm/references/logs.md", "agents/rlm-bulk.md", "commands/rlm/status.md"} < installed.keys()

    assert install(scope).changes == [] and snapshot(scope.folder) == installed

    uninstall(scope)
    assert {path: path.read_text() for path in before} == before
    assert not list(scope.folder.rglob("*.md")) and uninstall(scope).changes == []


def test_the_command_reports_what_it_wrote_and_uninstall_removes_files_that_it_made(monkeypatch, home):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    made = [home.parent / ".claude" / "settings.json", home.parent / ".claude.json"]
    report = json.loads(CliRunner().invoke(app, ["install", "claude-code", "--json"]).stdout)
    assert report["changes"][-2:] == [{"path": str(path), "action": "created"} for path in made]
    assert CliRunner().invoke(app, ["uninstall", "claude-code"]).exit_code == 0
    assert not any(path.exists() for path in made)
    assert 'Did you mean "claude-code"' in str(CliRunner().invoke(app, ["install", "claude"]).exception)


def test_a_link_stays_a_link_and_the_mode_is_kept(config, tmp_path):
    real = tmp_path / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o640)
    (config / "settings.json").symlink_to(real)
    install(chosen_scope(False))
    assert (config / "settings.json").is_symlink() and "PreCompact" in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("settings.json", b'{"hooks": '),
        ("settings.json", b'{"hooks": []}'),
        ("settings.json", b'{"hooks": {"PreCompact": 1}}'),
        (".claude.json", b"\xff\xfe{"),
        (".claude.json", b'{"mcpServers": {"rlm": {"command": "another-program"}}}'),
    ],
)
def test_a_file_that_cannot_be_used_stops_the_whole_install(config, name, data):
    (config / name).write_bytes(data)
    with pytest.raises(RLMError, match=f"{name}.*Nothing was changed"):
        install(chosen_scope(False))
    assert snapshot(config) == {name: data}


def test_a_failed_write_undoes_the_earlier_ones(config, monkeypatch):
    (config / "settings.json").write_text("{}")
    replace = os.replace

    def full_at_the_last(source, target):
        if target.name == ".claude.json":
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(changes.os, "replace", full_at_the_last)
    with pytest.raises(RLMError, match="No space left"):
        install(chosen_scope(False))
    assert snapshot(config) == {"settings.json": b"{}"}


def test_the_users_own_edits_survive_install_and_uninstall(config):
    scope = chosen_scope(False)
    install(scope)
    (config / "agents" / "rlm-bulk.md").write_text("mine")
    settings = json.loads(scope.settings.read_text())
    settings["hooks"]["PreCompact"][0]["hooks"].append({"command": "mine"})
    scope.settings.write_text(json.dumps(settings))
    for action in (install, uninstall):
        (warning,) = action(scope).warnings
        assert "rlm-bulk.md" in warning and (config / "agents" / "rlm-bulk.md").read_text() == "mine"
    assert json.loads(scope.settings.read_text()) == {"hooks": {"PreCompact": [{"hooks": [{"command": "mine"}]}]}}


def test_a_path_with_quotes_stays_text_and_a_lost_environment_speaks_only_at_the_start(tmp_path, project, monkeypatch):
    folder = tmp_path / """it's a "b" $(touch made) `touch made` %s"""
    monkeypatch.setattr(sys, "executable", interpreter(folder))
    scope = chosen_scope(False)
    install(scope)
    assert fire(scope.settings, "SessionStart") == [] and is_digest(fire(scope.settings, "PostToolUse"))

    shutil.rmtree(folder)
    (reply,) = fire(scope.settings, "SessionStart")
    assert str(folder) in reply["systemMessage"] and "rlm install claude-code" in reply["systemMessage"]
    assert [event for event in HOOKS if fire(scope.settings, event)] == ["SessionStart"]
    assert not (project / "made").exists()


def test_missing_dependencies_are_reported_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", interpreter(tmp_path / "bare", with_dependencies=False))
    install(scope := chosen_scope(False))
    assert "dependencies" in fire(scope.settings, "SessionStart")[0]["systemMessage"]


def test_an_interpreter_that_could_not_start_this_rlm_is_refused(tmp_path, config, monkeypatch):
    monkeypatch.setattr(sys, "executable", interpreter(tmp_path / "bare", with_rlm=False, with_dependencies=False))
    with pytest.raises(RLMError, match="is not installed in"):
        install(chosen_scope(False))
    assert snapshot(config) == {}


def test_the_users_hooks_give_way_to_the_projects_while_those_are_registered():
    user, project = chosen_scope(False), chosen_scope(True)
    install(user)
    install(project)
    assert fire(user.settings, "PostToolUse") == []
    project.settings.write_text("{}")
    assert is_digest(fire(user.settings, "PostToolUse"))


def test_a_server_entry_written_by_hand_is_not_uninstalled(config):
    (config / ".claude.json").write_text('{"mcpServers": {"rlm": {"command": "rlm", "args": ["serve"]}}}')
    assert uninstall(chosen_scope(False)).changes == []


def test_the_home_folder_is_not_a_project(project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(project / ".claude"))
    with pytest.raises(UsageError, match="leave out --project"):
        chosen_scope(True)
