import pytest

from tests.plans.map.analyst import analyst, write_contracts, write_tickets


@pytest.fixture(autouse=True)
def desk(provider, tmp_path, monkeypatch):
    """A folder with tickets.csv and contracts/, and a scripted analyst."""
    monkeypatch.chdir(tmp_path)
    provider.script = analyst
    write_tickets(tmp_path / "tickets.csv", 30)
    write_contracts(tmp_path / "contracts")
