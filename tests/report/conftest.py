import pytest

from rlm.engine import caller


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", 0.001)
