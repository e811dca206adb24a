import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from rlm.hosts.claude_code import HOOKS, TIMEOUT_SECONDS
from rlm.install import requirements
from rlm.install.claude_code import chosen_scope, install
from tests.conftest import CHECKOUT
from tests.install.conftest import fire, interpreter, is_digest
from tests.systems import needs_posix

pytestmark = needs_posix

HOOKS_FILE = CHECKOUT / ".claude-plugin" / "hooks.json"
LAUNCHER = CHECKOUT / "launcher" / "rlm"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture(autouse=True)
def plugin_data(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(CHECKOUT))
    monkeypatch.setenv("CLAUDE_PLUGIN_DATA", str(tmp_path / "plugin's data"))
    return tmp_path / "plugin's data"


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    python = interpreter(tmp_path / "bare", with_rlm=False, with_dependencies=False)
    monkeypatch.setenv("PATH", f"{os.path.dirname(python)}:{os.defpath}")


class Server:
    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.call("initialize", HELLO)
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def call(self, method, params=None):
        self.send(id=method, method=method, params=params or {})
        reply = self.read()
        assert reply["id"] == method
        return reply["result"]

    def tools(self):
        return [tool["name"] for tool in self.call("tools/list")["tools"]]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        assert self.process.returncode == 0


def test_the_plugin_registers_the_events_and_matchers_that_the_hooks_handle():
    hooks = json.loads(HOOKS_FILE.read_text())["hooks"]
    assert {event: group.get("matcher") for event, (group,) in hooks.items()} == HOOKS
    assert {hook["timeout"] for (group,) in hooks.values() for hook in group["hooks"]} == {TIMEOUT_SECONDS}
    assert all(f" {event.lower()} " in group["hooks"][0]["command"] for event, (group,) in hooks.items())


def test_a_plugin_whose_files_are_gone_blocks_nothing_and_speaks_only_at_the_start(tmp_path):
    assert [event for event in HOOKS if fire(HOOKS_FILE, event, CLAUDE_PLUGIN_ROOT=tmp_path)] == ["SessionStart"]


def test_requirements_are_read_as_pip_reads_them():
    lines = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = [one for one in map(Requirement, lines) if one.marker is None or one.marker.evaluate()]
    assert {Requirement(line).name for line in requirements.declared()} == {one.name for one in wanted}
    assert {bound.operator for one in wanted for bound in one.specifier} <= {">=", "<"}
    asked = ("pytest>=9,<10", "pytest>=9.999", "pytest<9", "not-installed>=1")
    assert [requirements.is_met(one) for one in asked] == [True, False, False, False]


@pytest.mark.slow
def test_an_interpreter_with_the_dependencies_is_reused_and_runs_the_plugins_own_code(
    plugin_data, tmp_path, project, monkeypatch
):
    root = tmp_path / """the "plugin's" $copy"""
    for name in ("launcher", "rlm", "sandbox"):
        shutil.copytree(CHECKOUT / name, root / name)
    shutil.copy(CHECKOUT / "pyproject.toml", root)
    with open(root / "rlm" / "__init__.py", "a") as file:
        file.write('__version__ = "the plugin"\n')
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.defpath}")
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(root))

    assert fire(HOOKS_FILE, "SessionStart", CLAUDE_ENV_FILE=tmp_path / "exports") == []
    assert is_digest(fire(HOOKS_FILE, "PostToolUse"))
    assert os.listdir(plugin_data) == ["python"]
    shell = ["sh", "-c", 'PATH=/bin:/usr/bin; . "$1"; rlm --version; echo $RLM_SESSION', "sh", tmp_path / "exports"]
    assert subprocess.check_output(shell, text=True) == "rlm the plugin\nconversation\n"


@pytest.mark.parametrize("lacking", ["itself", "dependencies"])
def test_a_wrong_rlm_python_is_reported_at_the_start(tmp_path, lacking):
    python = tmp_path / "gone" if lacking == "itself" else interpreter(tmp_path / "bare", with_dependencies=False)
    assert "RLM_PYTHON" in fire(HOOKS_FILE, "SessionStart", RLM_PYTHON=python)[0]["systemMessage"]
    assert fire(HOOKS_FILE, "PreCompact", RLM_PYTHON=python) == []


@pytest.mark.parametrize("for_project", [False, True])
def test_the_plugin_is_idle_where_rlm_install_has_registered(for_project, monkeypatch):
    monkeypatch.setenv("RLM_PYTHON", sys.executable)
    install(scope := chosen_scope(for_project))
    assert fire(HOOKS_FILE, "PostToolUse") == []
    with Server(LAUNCHER, "plugin-serve") as server:
        assert server.tools() == []
    scope.settings.write_text("{}")
    assert is_digest(fire(HOOKS_FILE, "PostToolUse"))


@pytest.mark.slow
def test_the_stand_in_answers_until_the_real_server_takes_over(tmp_path):
    os.mkfifo(built := tmp_path / "built")
    code = (
        "import sys; from rlm.install.placeholder_server import PlaceholderServer; "
        "PlaceholderServer('busy').serve(lambda: [open(sys.argv[1]).read(), '-I', '-m', 'rlm', 'serve'])"
    )
    with Server(sys.executable, "-I", "-c", code, built) as server:
        assert server.tools() == []
        built.write_text(sys.executable)
        assert server.read()["method"] == "notifications/tools/list_changed"
        assert "rlm.docs.peek" in server.tools()


@pytest.mark.slow
def test_with_no_packages_to_be_had_the_start_says_so_and_hooks_still_capture(bare_machine, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    done = subprocess.run(
        [LAUNCHER, "--version"], env=os.environ | {"RLM_PLUGIN_DATA": os.environ["CLAUDE_PLUGIN_DATA"]}
    )
    assert done.returncode == 1
    notice = fire(HOOKS_FILE, "SessionStart")[0]["systemMessage"]
    assert "No matching distribution" in notice and "RLM_PYTHON" in notice
    assert is_digest(fire(HOOKS_FILE, "PostToolUse"))


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_two_first_starts_at_once_share_one_new_environment(bare_machine, plugin_data):
    def start(_):
        with Server(LAUNCHER, "plugin-serve") as server:
            server.send(id=1, method="tools/list")
            while not (reply := server.read()).get("result", {}).get("tools"):
                if "method" in reply:
                    server.send(id=1, method="tools/list")
            server.send(id=2, method="tools/call", params={"name": "rlm.exec.run", "arguments": {"code": "print(6*7)"}})
            while (reply := server.read())["id"] != 2:
                pass
            return reply["result"]["structuredContent"]["output"].strip()

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(start, range(2))) == ["42", "42"]
    (built,) = plugin_data.glob("env-*")
    assert Path((plugin_data / "python").read_text().strip()) == built / "bin" / "python"
    assert fire(HOOKS_FILE, "SessionStart") == []


@pytest.mark.slow
def test_the_wheel_installs_the_skill_and_its_agents(tmp_path, config):
    subprocess.run([sys.executable, "-I", "-m", "uv", "build", "--wheel", "-o", tmp_path, CHECKOUT], check=True)
    python = interpreter(tmp_path / "env", with_rlm=False)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(next((tmp_path / "env").glob("lib/*/site-packages")))
    subprocess.run([python, "-I", "-m", "rlm", "install", "claude-code"], check=True)
    assert len(list(config.rglob("*.md"))) == len(list((CHECKOUT / "skills").rglob("*.md")))
    assert fire(config / "settings.json", "SessionStart") == []
