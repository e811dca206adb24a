"""Model names, tiers and overrides."""

import subprocess
import sys
from typing import get_args

import pytest
import yaml

from rlm.config.settings import Settings
from rlm.errors import UsageError
from rlm.models.catalog import DEFAULTS, choose_models, price_hint, resolve
from rlm.models.local import DEFAULT_MODEL
from rlm.models.protocol import TIERS, Tokens

URL = "http://127.0.0.1:9/v1"
LAB = {"lab": {"base_url": URL}}
CLAUDES = [f"anthropic:{name}" for name in DEFAULTS["anthropic"].values()]
GPTS = [f"openai:{name}" for name in DEFAULTS["openai"].values()]
LOCAL = f"local:{DEFAULT_MODEL}"
MILLION_EACH = Tokens(1_000_000, 1_000_000)


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")


def chosen(*layers, **settings):
    models = choose_models(Settings(**settings), *layers)
    return [models[tier].name for tier in TIERS]


def test_every_default_is_priced_and_known_to_its_sdk(keys):
    from anthropic.types import Model
    from openai.types import ChatModel

    known = {*get_args(get_args(Model)[0]), *get_args(ChatModel)}
    for name in CLAUDES + GPTS:
        spec = resolve(name, Settings())
        assert spec.id in known
        assert spec.prices.cost(MILLION_EACH) > 0
        assert spec.context_window >= 200_000


@pytest.mark.parametrize(
    ("name", "canonical", "api"),
    [
        ("claude-opus-5-5", "anthropic:claude-opus-5-5", "anthropic"),
        (" gpt-6-luna ", "openai:gpt-6-luna", "openai"),
        ("o3", "openai:o3", "openai"),
        ("ft:gpt-4o:acme::1", "openai:ft:gpt-4o:acme::1", "openai"),
        ("lab:qwen3:8b", "lab:qwen3:8b", "openai"),
        ("local", LOCAL, "local"),
        ("local:/models/a.gguf", "local:/models/a.gguf", "local"),
    ],
)
def test_names_become_canonical(keys, name, canonical, api):
    spec = resolve(name, Settings(providers=LAB))
    assert (spec.name, spec.api) == (canonical, api)


@pytest.mark.parametrize(
    ("name", "providers", "message"),
    [
        ("antropic:claude-opus-5-5", {}, 'Did you mean "anthropic"'),
        ("llama3", {}, "Write PROVIDER:MODEL"),
        ("", {}, "Unknown model"),
        ("openai", {}, "names a provider but no model"),
        ("claude-opus-5-5", {}, "ANTHROPIC_API_KEY is not set"),
        ("gpt-6-luna", {}, "OPENAI_API_KEY is not set"),
        ("lab:m", {"lab": {"base_url": URL, "api_key_env": "LAB_KEY"}}, "LAB_KEY is not set"),
        ("lab:m", {"lab": {"base_url": URL, "api_key_env": "sk-pasted"}}, "must name a variable"),
        ("lab:m", {"lab": {"base_url": "127.0.0.1:8000"}}, "providers.lab.base_url is not an http"),
        ("lab:m", {"lab": {"base_url": "http://127.0.0.1:port"}}, "providers.lab.base_url is not an http"),
        ("local:m", {"local": {"base_url": URL}}, "Rename it"),
    ],
)
def test_a_wrong_name_or_endpoint_is_explained(name, providers, message):
    with pytest.raises(UsageError, match=message) as caught:
        resolve(name, Settings(providers=providers))
    assert "sk-pasted" not in str(caught.value)


def test_a_key_with_a_line_break_inside_is_refused_unquoted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret\nhalf")
    with pytest.raises(UsageError, match="OPENAI_API_KEY holds a line break") as caught:
        resolve("gpt-6-luna", Settings())
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}, CLAUDES),
        ({"ANTHROPIC_AUTH_TOKEN": "a"}, CLAUDES),
        ({"ANTHROPIC_API_KEY": " ", "OPENAI_API_KEY": "o"}, GPTS),
        ({}, [LOCAL] * 3),
    ],
)
def test_with_no_model_named_the_keys_decide(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert chosen() == expected


def test_the_first_layer_to_name_a_tier_wins():
    hints = {"root_model": "lab:config", "subcall_model": "lab:config", "bulk_model": "lab:config"}
    layers = ({"root": "lab:flag", "subcall": None}, {"root": "nonsense", "subcall": "lab:session"})
    assert chosen(*layers, providers=LAB, model_hints=hints) == ["lab:flag", "lab:session", "lab:config"]


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ({"root": "gpt-4o"}, ["openai:gpt-4o", *GPTS[1:]]),
        ({"bulk": "claude-next"}, [*CLAUDES[:2], "anthropic:claude-next"]),
        ({"subcall": "lab:m"}, ["lab:m"] * 3),
        ({"root": "local"}, [LOCAL] * 3),
        ({"root": "gpt-4o", "subcall": "lab:m"}, ["openai:gpt-4o", "lab:m", "lab:m"]),
        ({"root": "gpt-4o", "bulk": "local"}, ["openai:gpt-4o", GPTS[1], LOCAL]),
    ],
)
def test_unnamed_tiers_stay_with_a_named_provider(keys, named, expected):
    assert chosen(named, providers=LAB) == expected


@pytest.mark.parametrize(("model", "bulk"), [("llama3", "llama3"), ("gpt-oss-120b",) * 2, ("gpt-4o", "gpt-6-luna")])
def test_a_base_url_gets_the_defaults_only_if_it_serves_a_closed_model(monkeypatch, model, bulk):
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    assert chosen({"root": f"openai:{model}"})[2] == f"openai:{bulk}"


def test_windows_and_prices_of_unlisted_models(keys):
    specs = [resolve(name, Settings(providers=LAB)) for name in ("claude-next", "lab:gpt-4o", "local")]
    assert [(spec.context_window, spec.max_output_tokens) for spec in specs] == [
        (128_000, 16_384),
        (32_768, 8192),
        (4096, 1024),
    ]
    assert [spec.prices and spec.prices.worst(10**6, 10**6) for spec in specs] == [None, None, 0]


@pytest.mark.parametrize("key", ["lab:m", "m"])
def test_settings_override_price_window_and_params(key):
    entry = {"input_price": 2, "output_price": 3, "context_window": 8000, "params": {"temperature": 0}}
    spec = resolve("lab:m", Settings(providers=LAB, models={key: entry}))
    assert (spec.prices.cost(MILLION_EACH), spec.context_window, spec.params) == (5, 8000, {"temperature": 0})


def test_half_a_price_is_an_error_unless_the_table_has_the_rest(keys):
    settings = Settings(providers=LAB, models={"gpt-4o": {"input_price": 1}})
    assert resolve("gpt-4o", settings).prices.cost(MILLION_EACH) == 11
    with pytest.raises(UsageError, match="Add output_price"):
        resolve("lab:gpt-4o", settings)


def test_the_price_hint_prices_the_model_when_pasted():
    name = 'lab:org/m:8b #"x"'
    hint = yaml.safe_load(price_hint(resolve(name, Settings(providers=LAB))))
    assert resolve(name, Settings(providers=LAB, **hint)).prices.cost(MILLION_EACH) == 6


def test_choosing_a_local_model_imports_no_sdk_and_no_price_table():
    code = (
        "import sys, rlm.models.connect; from rlm.models.catalog import Settings, choose_models;"
        f"choose_models(Settings()); print({{'genai_prices', *{list(DEFAULTS)}}} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
