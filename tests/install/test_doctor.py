import json
import shutil
import sys

import pytest
from typer.testing import CliRunner

from rlm.cli.app import app
from rlm.errors import RLMError
from rlm.hooks import faults
from rlm.install.claude_code import chosen_scope, install
from rlm.install.smoke_tests import SmokeTest
from tests.conftest import CHECKOUT
from tests.install.conftest import interpreter
from tests.systems import needs_posix


def doctor():
    done = CliRunner().invoke(app, ["doctor", "--json"])
    report = json.loads(done.stdout)
    assert done.exit_code == (0 if report["ok"] else 1)
    return report["ok"], {check["name"]: check for check in report["checks"]}


@pytest.mark.slow
def test_a_real_hook_and_handshake_pass_and_leave_the_users_store_empty(world):
    install(chosen_scope(True))
    ok, checks = doctor()
    assert ok and "stored 22,990 bytes" in checks["project hooks"]["detail"]
    assert checks["project server"]["status"] == checks["sandbox"]["status"] == "ok"
    assert world.sessions().total == 0


@pytest.mark.slow
def test_the_plugin_is_found_and_tried(config):
    (config / "plugins").mkdir()
    installed = {"plugins": {"rlm@rlm": [{"installPath": str(CHECKOUT)}]}}
    (config / "plugins" / "installed_plugins.json").write_text(json.dumps(installed))
    settings = {"enabledPlugins": {"rlm@rlm": True}, "env": {"RLM_PYTHON": sys.executable}}
    (config / "settings.json").write_text(json.dumps(settings))
    ok, checks = doctor()
    assert ok and checks["plugin hooks"]["status"] == checks["plugin server"]["status"] == "ok"


@needs_posix
def test_a_moved_environment_is_named_with_its_fix_which_works(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", python := interpreter(tmp_path / "old"))
        install(scope := chosen_scope(False))
    shutil.move(tmp_path / "old", tmp_path / "new")
    ok, checks = doctor()
    assert not ok and python in checks["user install"]["detail"]
    assert checks["user install"]["fix"] == "Run: rlm install claude-code"
    install(scope)
    assert python not in scope.settings.read_text() + scope.servers.read_text()


@needs_posix
def test_commands_that_came_with_a_project_are_not_run(project):
    install(scope := chosen_scope(True))
    scope.settings.write_text(scope.settings.read_text().replace('"command": "', '"command": "touch ran; '))
    _, checks = doctor()
    assert "not tried" in checks["project install"]["detail"] and "project hooks" not in checks


@needs_posix
def test_a_dead_server_and_a_hook_that_does_nothing_are_found(tmp_path):
    trial = SmokeTest(tmp_path, {})
    with pytest.raises(RLMError, match="did not answer: No module named mcp"):
        trial.server(["sh", "-c", "echo No module named mcp >&2"])
    with pytest.raises(RLMError, match="not replaced"):
        trial.hooks({"SessionStart": "cat >/dev/null", "PostToolUse": "cat >/dev/null"})


def test_keys_are_named_but_never_shown_and_faults_are_only_warnings(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-secret-value")
    faults.record(str(home), "claude-code", "posttooluse", OSError("the disk is full"))
    done = CliRunner().invoke(app, ["doctor"])
    assert done.exit_code == 0 and "set: OPENAI_API_KEY;" in done.stdout and "a-secret-value" not in done.output
    assert "posttooluse: OSError: the disk is full" in done.stdout


@pytest.mark.parametrize(
    ("check", "file", "text"),
    [
        ("config", "config.yaml", "sandbox: ["),
        ("store", "world/world.db", "not a database " * 20),
        ("rlms", "rlms-1.0.dist-info/METADATA", "Name: rlms\nVersion: 1.0\n"),
    ],
)
def test_each_fault_fails_its_own_check(home, monkeypatch, check, file, text):
    (home / file).parent.mkdir(exist_ok=True)
    (home / file).write_text(text)
    monkeypatch.syspath_prepend(home)
    ok, checks = doctor()
    assert not ok and [name for name, found in checks.items() if found["status"] == "broken"] == [check]
