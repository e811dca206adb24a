import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rlm.world.workspace import Workspace
from tests.forked import run_forked
from tests.provider import Provider
from tests.systems import BACKEND_NEEDS

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

CHECKOUT = Path(__file__).parent.parent
# Downloads are kept between tests and between runs, though each test has a HOME of its own.
CACHES = {"HF_HOME": "~/.cache/huggingface", "UV_CACHE_DIR": "~/.cache/uv"}
CACHES = {name: os.environ.get(name) or os.path.expanduser(path) for name, path in CACHES.items()}


def pytest_collection_modifyitems(items):
    """Skips a test's variants for the sandboxes that this system lacks."""
    for item in items:
        if hasattr(item, "callspec") and (needs := BACKEND_NEEDS.get(item.callspec.params.get("backend"))):
            item.add_marker(needs)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty RLM_HOME, a scratch HOME, and no provider's settings. Search needs no model, whatever is installed."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE", "RLM_")) and not name.startswith("RLM_TEST_"):
            monkeypatch.delenv(name)
    scratch = tmp_path_factory.mktemp("user")
    (scratch / "rlm").mkdir()
    homes = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA") if os.name == "nt" else ("HOME",)
    for name, value in {**CACHES, **dict.fromkeys(homes, str(scratch)), "RLM_HOME": str(scratch / "rlm")}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RLM_SEARCH_METHOD", "bm25")
    monkeypatch.setenv("RLM_OCR", "false")
    return scratch / "rlm"


@pytest.fixture
def data():
    """The public test data, which is not part of the project."""
    folder = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no test data; set RLM_TEST_DATA")
    return folder


@pytest.fixture
def world():
    with Workspace() as opened:
        yield opened


@pytest.fixture
def session(world):
    return world.session("test")


@pytest.fixture
def provider(home, monkeypatch):
    """A scripted provider, with the tiers set to its models root, sub and bulk, at $1 in and $5 out per million."""
    with Provider() as scripted:
        for name, value in scripted.env().items():
            monkeypatch.setenv(name, value)
        price = {"input_price": 1, "output_price": 5, "context_window": 200_000}
        config = {
            "model_hints": {"root_model": "openai:root", "subcall_model": "openai:sub", "bulk_model": "openai:bulk"},
            "models": dict.fromkeys(("root", "sub", "bulk"), price),
        }
        (home / "config.yaml").write_text(json.dumps(config))
        yield scripted


@pytest.fixture
def configure(home):
    """Lays settings over those in config.yaml."""

    def apply(**values):
        path = home / "config.yaml"
        config = json.loads(path.read_text()) if path.exists() else {}
        for key, value in values.items():
            config[key] = {**config.get(key, {}), **value} if isinstance(value, dict) else value
        path.write_text(json.dumps(config))

    return apply


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in tmp_path, in a process of its own. No outcome may end in a traceback."""

    def run(*arguments, input=b"", file_bytes=None):
        done = run_forked(list(map(str, arguments)), tmp_path, input, file_bytes)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def tools():
    """The other projects' programs that .ci/tools installs."""
    folder = os.environ.get("RLM_TEST_TOOLS")
    if not folder:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run .ci/tools DIR, and set RLM_TEST_TOOLS to DIR")
    return Path(folder)
