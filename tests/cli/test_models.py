"""`rlm models`."""

import json

from tests.provider import Raw


def test_it_shows_each_tier_and_calls_none(provider, cli):
    done = cli("models", "--root-model", "claude-opus-5-6", "--bulk-model", "deepseek:deepseek-v4-pro")
    root, subcall, bulk = (line.split() for line in done.stdout.splitlines()[1:4])
    assert root == ["root", "anthropic:claude-opus-5-6", "medium", "4.00", "20.00", "1,000,000", "64,000"]
    assert (subcall[1:3], bulk[1:3]) == (["openai:sub", "-"], ["deepseek:deepseek-v4-pro", "low"])
    assert (done.returncode, provider.count) == (1, 0) and "DEEPSEEK_API_KEY is not set" in done.stdout


def test_a_check_calls_each_model_once_and_says_what_is_wrong(provider, cli):
    wrong = Raw({"error": {"message": "temperature is not supported"}}, 400, {"x-request-id": "req_7"})
    provider.script = lambda seen: wrong if seen.model == "bulk" else "OK"
    done = cli("models", "--check", "--subcall-model", "openai:root", "--json")
    tiers = json.loads(done.stdout)["tiers"]
    assert (done.returncode, provider.count, [tier["ok"] for tier in tiers]) == (1, 2, [True, True, False])
    assert "temperature is not supported" in tiers[2]["error"] and tiers[2]["error"].endswith("req_7")
