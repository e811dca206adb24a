"""A scripted batch queue, for each API."""

import pytest

from rlm.engine import caller
from rlm.operators.batch import collect
from tests.batch_provider import BatchProvider
from tests.operators.batch.jobs import label, slow


@pytest.fixture(params=[pytest.param("anthropic", marks=slow), "openai"])
def api(request):
    return request.param


@pytest.fixture
def queue(api, configure, monkeypatch, tmp_path):
    monkeypatch.setattr(collect, "FIRST_POLL_SECONDS", 0.01)
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", 0.001)
    monkeypatch.chdir(tmp_path)
    with BatchProvider(label) as provider:
        for name, value in provider.env().items():
            monkeypatch.setenv(name, value)
        price = {"input_price": 1, "output_price": 5, "context_window": 200_000}
        hints = {"root_model": f"{api}:sub", "subcall_model": f"{api}:sub", "bulk_model": f"{api}:bulk"}
        configure(model_hints=hints, models={"sub": price, "bulk": price})
        yield provider
