"""llama.cpp's server, a real peer, streams a run and a map through each SDK."""

import pytest

import rlm
from rlm.models import streams
from tests.cassettes.record import local_models
from tests.provider import Provider
from tests.scripts import cell

pytest.importorskip("xllamacpp", reason='needs the "local" extra')
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_it_streams_a_run_and_a_map(configure, monkeypatch):
    events = {"anthropic": [], "openai": []}
    for api, assembler in (("anthropic", streams.MessageAssembler), ("openai", streams.CompletionAssembler)):

        def add(self, event, api=api, original=assembler.add):
            events[api].append(event)
            return original(self, event)

        monkeypatch.setattr(assembler, "add", add)

    code = cell("FINAL(llm_query('What is the capital of France? Answer in one word.'))")
    with local_models() as models, Provider(lambda seen: code) as root:
        free = {"input_price": 0, "output_price": 0, "stream": False}
        configure(providers={"scripted": {"base_url": root.url}}, models={**models, "root": free})
        for model in models:
            api = model.partition(":")[0]
            run = rlm.run("Ask", rlm.Text("x"), model=model, root_model="scripted:root")
            assert "Paris" in run.answer and len(events[api]) > 2
            events[api].clear()
            items = ["I love it", "I hate it"]
            mapped = rlm.map("Is it happy or sad?", items=items, labels=["happy", "sad"], model=model, pack=1)
            assert (mapped.status, mapped.usage.calls, mapped.warnings) == ("complete", 2, [])
            assert mapped.usage.output_tokens > 0 and len(events[api]) > 4
