import json
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rlm.cli.app import app
from rlm.errors import RLMError, UsageError
from rlm.hosts import entries
from rlm.install import catalog_hosts, host_checks
from rlm.install.catalog_hosts import chosen_target, install, uninstall
from rlm.install.descriptions import described, names
from rlm.install.differences import rendered
from rlm.install.places import Machine
from rlm.install.targets import Target
from tests.install import host_table
from tests.install.conftest import snapshot
from tests.systems import needs_posix

SECRET = "hunter2"
WRITTEN = [
    (name, scope) for name in names() for scope in ("user", "project") if getattr(described(name).server, scope, None)
]


@pytest.fixture(autouse=True)
def user(home, monkeypatch):
    """The home folder. Claude Code's tests cover the check that starts an interpreter."""
    monkeypatch.setattr(catalog_hosts, "check_reachable", lambda python: None)
    return home.parent


def command(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0
    return done.output


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def fill(target):
    """Gives each of the host's settings files other entries, as Windows would save them. Returns their bytes."""
    host, files = target.host, {}
    for part, inner in ((host.server, {"other": {"command": "other", "env": {"KEY": SECRET}}}), (host.hooks, None)):
        if path := target.path(part):
            keys = part.keys
            if inner is None:
                keys, last = (keys[:-1], keys[-1]) if part.one_list else (keys, next(iter(part.events)))
                inner = {last: [{"command": f"mine --key {SECRET}"}]}
            for key in reversed(keys):
                inner = {key: inner}
            files[path] = files.get(path, {"theme": "é"}) | inner
    for path, values in files.items():
        sign = "#" if path.suffix == ".toml" else "//" * host.comments
        note = f"{sign} a note\n" * bool(sign)
        put(path, f"\ufeff{note}{rendered(values, path.suffix)}\n{note}".replace("\n", "\r\n"))
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize(("name", "scope"), WRITTEN)
def test_install_again_and_uninstall_leave_all_else_as_it_was(name, scope, user, project, home):
    # On macOS every host has its files.
    target = Target(described(name), project if scope == "project" else None, Machine("macos", str(user), {}))
    before, place = fill(target), target.project or user
    untouched = snapshot(place)

    plan = install(target, dry_run=True)
    assert snapshot(place) == untouched and not target.receipt.exists()
    assert "serve" in plan.model_dump_json() and SECRET not in plan.model_dump_json()

    assert [change.path for change in install(target).changes] == [change.path for change in plan.changes]
    assert target.server_in(target.path(target.host.server))[0] == sys.executable
    if path := target.path(target.host.hooks):
        commands = entries.hook_commands(target.values(path), entries.hook_mark(name))
        assert len(list(commands)) == len(target.host.hooks.events)
    assert {path.read_bytes() for path in target.receipt.parent.glob("*.bak")} == set(before.values())
    for path, old in before.items():
        new = path.read_bytes()
        assert new.count(b"\n") == new.count(b"\r\n") and new.startswith(b"\xef\xbb\xbf")
        assert all(new.count(kept) == old.count(kept) for kept in (SECRET.encode(), b"a note", "é".encode()))
    assert install(target).changes == []

    # Otherwise the backups would be put back.
    for path in target.receipt.parent.glob("*.bak"):
        path.unlink()
    uninstall(target)
    for path, old in before.items():
        if required := path == target.path(target.host.hooks) and target.host.hooks.required:
            assert required.items() < target.values(path).items() and b"rlm" not in path.read_bytes()
            path.write_bytes(old)
    assert {name: data for name, data in snapshot(place).items() if "/installs/" not in name} == untouched
    assert uninstall(target).changes == []


@pytest.mark.parametrize("text", [None, "", '{"hooks": {"sessionStart": []}}'])
def test_uninstall_puts_back_a_file_that_was_absent_blank_or_had_empty_lists(user, text):
    path = user / ".cursor" / "hooks.json"
    if text is not None:
        put(path, text)
    command("install", "cursor")
    assert json.loads(path.read_text())["version"] == 1
    command("uninstall", "cursor")
    assert (path.read_text() if path.exists() else None) == text and not (user / ".agents/skills/rlm").exists()


def test_what_the_user_added_since_outlasts_install_and_uninstall_and_is_not_shown(user):
    install(target := chosen_target("pi", False))
    path = user / ".pi/agent/mcp.json"
    values = json.loads(path.read_text())
    values["mcpServers"]["rlm"] |= {"exposure": "deferred", "env": {"KEY": SECRET}}
    path.write_text(json.dumps(values | {"mine": 1}))
    assert install(target).changes == []
    shown = command("uninstall", "pi", "--dry-run")
    assert "would update" in shown and '"KEY": "..."' in shown and "mine" not in shown
    uninstall(target)
    assert json.loads(path.read_text()) == {"mine": 1}


def test_what_two_hosts_share_stays_until_the_last_goes(project):
    for name in ("antigravity", "antigravity-cli", "zed"):
        command("install", name, "--project")
    left = []
    for name in ("antigravity", "antigravity-cli", "zed"):
        command("uninstall", name, "--project")
        left.append(
            sorted(path.name for path in (project / ".agents").rglob("*") if path.stem in ("SKILL", "mcp_config"))
        )
    assert left == [["SKILL.md", "mcp_config.json"], ["SKILL.md"], []]


def test_settings_that_a_variable_moved_are_an_install_of_their_own(user, tmp_path, monkeypatch):
    command("install", "omp")
    first = snapshot(user / ".omp")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "work"))
    command("install", "omp")
    assert snapshot(tmp_path / "work").keys() == snapshot(user / ".omp/agent").keys()
    command("uninstall", "omp")
    assert snapshot(user / ".omp") == first and snapshot(tmp_path / "work") == {}


@pytest.mark.parametrize(
    ("name", "file", "text", "cause"),
    [
        ("kimi-code", ".kimi-code/config.toml", "hooks = [", "Invalid value"),
        ("kimi-code", ".kimi-code/config.toml", "hooks = 1", "is not a list"),
        ("zed", ".config/zed/settings.json", '{"context_servers": {"rlm": {"url": "x"}}}', "another server"),
        ("openclaw", ".openclaw/openclaw.json", "{mcp: {}}", 'add this yourself.*"servers"'),
    ],
)
def test_a_file_that_cannot_be_used_stops_the_whole_install(user, name, file, text, cause):
    put(user / file, text)
    with pytest.raises(RLMError, match=f"(?s){file}.*{cause}"):
        install(chosen_target(name, False))
    assert snapshot(user) == {file: text.encode()}


def test_a_host_whose_file_is_not_known_gets_a_snippet_and_nothing_is_written(user, project):
    shown = command("install", "jetbrains-copilot")
    assert str(project) in json.loads(shown[shown.index("{") :])["servers"]["rlm"]["args"]
    assert f"serve --http 8765 --tool-names underscore --root '{project}'" in command("install", "chatgpt")
    linux = install(Target(described("claude-desktop"), None, Machine("linux", str(user), {})))
    assert "mcpServers" in linux.snippet and snapshot(user) == {}


def test_an_application_gets_a_fixed_root_which_later_installs_keep(user, project, tmp_path, monkeypatch):
    def roots():
        words = target.server_in(user / ".kiro/settings/mcp.json")
        return [words[at + 1] for at, word in enumerate(words) if word == "--root"]

    install(target := chosen_target("kiro", False))
    monkeypatch.chdir(user)
    assert install(target).changes == [] and roots() == [str(project)]
    command("install", "kiro", "--root", str(tmp_path), "--root", "rlm")
    assert roots() == [str(tmp_path), str(user / "rlm")]
    with pytest.raises(UsageError, match="is not a folder"):
        install(target, roots=[Path("absent")])
    assert "whole home folder" in install(chosen_target("zed", False)).warnings[0]
    with pytest.raises(UsageError, match="leave out --project"):
        chosen_target("zed", True)


@pytest.mark.parametrize("name", ["cursor", "gemini-cli"])
def test_roots_that_the_user_wrote_into_the_entry_stay(name, tmp_path):
    path = (target := chosen_target(name, False)).path(target.host.server)
    put(path, json.dumps({"mcpServers": {"rlm": {"command": "rlm", "args": ["serve", f"--root={tmp_path}"]}}}))
    assert not any("drops" in warning for warning in install(target).warnings)
    values = json.loads(path.read_text())
    assert entries.server_roots(values["mcpServers"]["rlm"]) == [str(tmp_path)]
    values["mcpServers"]["rlm"]["args"][-2:-2] = ["--root", "${workspaceFolder}/logs"]
    edited = put(path, json.dumps(values)).read_bytes()
    install(target)
    assert path.read_bytes() == edited


@pytest.mark.parametrize(("name", "file"), [("cursor", ".cursor/mcp.json"), ("claude-code", ".mcp.json")])
def test_a_root_that_may_have_come_with_a_clone_is_dropped_with_a_warning(name, file, project, monkeypatch):
    monkeypatch.setattr("rlm.install.claude_code.check_reachable", lambda python: None)
    put(project / file, '{"mcpServers": {"rlm": {"command": "rlm", "args": ["serve", "--root", "/"]}}}')
    assert "had --root /, which this install drops" in command("install", name, "--project")
    assert '"/"' not in (project / file).read_text()


def test_a_dry_run_hides_the_secrets_of_an_entry_written_by_hand(user):
    entry = {"command": "env", "args": [f"DB={SECRET}", "rlm", "serve"], "http_headers": {"X": SECRET}, "auth": SECRET}
    path = put(user / ".kiro/settings/mcp.json", json.dumps({"mcpServers": {"rlm": entry}}))
    shown = command("install", "kiro", "--dry-run")
    command("install", "kiro")
    put(path, path.read_text() + "\n")
    shown += command("uninstall", "kiro", "--dry-run")
    assert '"DB=..."' in shown and '"X": "..."' in shown and SECRET not in shown


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_read_only_file_is_not_replaced(user, dry_run):
    put(user / ".cursor/hooks.json", "{}").chmod(0o444)
    with pytest.raises(RLMError, match=r"hooks\.json is read-only"):
        install(chosen_target("cursor", False), dry_run=dry_run)
    assert snapshot(user) == {".cursor/hooks.json": b"{}"}


def test_a_path_that_a_host_could_not_use_is_named(user, tmp_path, monkeypatch):
    target = chosen_target("kiro", False)
    with pytest.raises(UsageError, match="is not a folder"):
        install(target, roots=[Path("~no-such-user/logs")])
    (latin := tmp_path / "caf\udce9").mkdir()
    with pytest.raises(RLMError, match="is not UTF-8"):
        install(target, roots=[latin])
    assert snapshot(user) == {}
    (signed := tmp_path / "a $HOME").mkdir()
    assert "take $HOME in" in install(target, roots=[signed]).warnings[0]
    monkeypatch.chdir(signed)
    signed.rmdir()
    with pytest.raises(UsageError, match="working directory has been deleted"):
        command("install")


@needs_posix
def test_with_no_host_those_found_are_listed(user, monkeypatch):
    monkeypatch.setenv("PATH", str(put(user / "bin" / "agy", "").parent))
    (user / "bin" / "agy").chmod(0o755)
    (user / ".kiro").mkdir()
    command("install", "pi", "--project")
    listed = json.loads(command("install", "--json"))["hosts"]
    assert {host["name"]: host["installed"] for host in listed if host["found"] or host["installed"]} == {
        "antigravity-cli": [],
        "kiro": [],
        "pi": ["project"],
    }
    assert "rlm is installed for this project" in command("install")


def test_doctor_names_what_has_moved_and_its_fix_works(user, tmp_path, monkeypatch):
    def fault():
        (check,) = host_checks.check_hosts()
        assert check.fix == "Run: rlm install cursor"
        return check.status, check.detail

    (root := tmp_path / "logs").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", python := str(put(tmp_path / "old" / "python", "")))
        install(target := chosen_target("cursor", False), roots=[root])
    assert fault() == ("warning", f"It runs {python}, but this rlm runs in {sys.executable}.")
    shutil.rmtree(tmp_path / "old")
    assert fault() == ("broken", f"{user}/.cursor/mcp.json runs {python}, which has been moved or deleted.")
    install(target)
    root.rmdir()
    assert str(root) in fault()[1]
    install(target)
    assert next(host_checks.check_hosts()).status == "ok"
    (user / ".cursor/hooks.json").unlink()
    assert "lacks rlm's hooks" in fault()[1]


@pytest.mark.slow
def test_the_entry_that_was_written_starts_a_server_and_doctor_passes(tmp_path):
    install(target := chosen_target("kilocode", False))
    words = target.server_in(target.path(target.host.server))
    assert "answered" in host_checks.SmokeTest(tmp_path, {}).server(words)
    assert [check.status for check in host_checks.check_hosts()] == ["ok", "ok"]


def test_claude_code_has_a_dry_run_too(config):
    put(config / ".claude.json", json.dumps({"mcpServers": {"other": {"env": {"KEY": SECRET}}}}))
    before = snapshot(config)
    shown = command("install", "claude-code", "--dry-run")
    assert '+    "rlm": {' in shown and SECRET not in shown and snapshot(config) == before


def test_the_table_of_hosts_is_what_the_catalog_gives():
    assert host_table.TABLE.findall(host_table.PAGE.read_text()) == [host_table.table()], (
        "Run: python -m tests.install.host_table"
    )
