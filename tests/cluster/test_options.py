import asyncio

import pytest

import rlm
from rlm import cluster
from rlm.engine.gate import Gate
from tests.scripts import mapping


def test_a_missing_extra_is_named_and_the_run_resumes_on_this_machine(provider, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    provider.script = mapping(lambda text: "b")
    with pytest.raises(rlm.RLMError, match=r"rlm-world\[cluster\]"):
        rlm.map("Which?", items=["x"], labels=["a", "b"], cluster="local")
    assert rlm.resume("last", cluster="none").answer[0]["result"] == "b"


@pytest.mark.parametrize("options", [{"plan": "lookup"}, {"max_depth": 0}])
def test_a_run_with_no_sub_calls_has_no_use_for_a_cluster(provider, options):
    with pytest.raises(rlm.RLMError, match="makes none"):
        rlm.run("q", [rlm.Text("text")], cluster="local", **options)


def test_the_root_still_needs_its_key_here():
    with pytest.raises(rlm.RLMError, match="ANTHROPIC_API_KEY is not set"):
        rlm.run("q", [rlm.Text("text")], model="claude-opus-5-5", cluster="local")


def test_a_gate_follows_the_cluster_but_keeps_a_limit_that_the_provider_forced():
    async def limits():
        gate = Gate(100)
        for capacity in (8, 500, 0, 16):
            gate.resize(capacity)
            yield gate.limit
        async with gate.slot():
            gate.throttled(None)
        gate.resize(32)
        yield gate.limit

    async def listed():
        return [limit async for limit in limits()]

    assert asyncio.run(listed()) == [8, 100, 1, 16, 1]
