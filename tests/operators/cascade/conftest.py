import pytest

from tests import tiny_encoder
from tests.operators.cascade.table import labeller


@pytest.fixture
def model(provider, configure, tmp_path, monkeypatch):
    """The scripted labeller, and a tiny real encoder."""
    monkeypatch.chdir(tmp_path)
    configure(search={"encoder": tiny_encoder.write(tmp_path / "encoder")})
    provider.script = labeller
    return provider
