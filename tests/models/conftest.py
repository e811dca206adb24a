import pytest

from tests.provider import Provider


@pytest.fixture
def provider(monkeypatch):
    """The scripted provider alone, with no config.yaml."""
    with Provider() as provider:
        for name, value in provider.env().items():
            monkeypatch.setenv(name, value)
        yield provider


@pytest.fixture(params=["anthropic", "openai"])
def api(request):
    return request.param
