import pytest

from rlm.sql.runner import Job, Runner


@pytest.fixture(scope="session")
def runner():
    return Runner()


@pytest.fixture
def ask(session, tmp_path, runner):
    """Loads the files, and gives the query's result. One process serves all the tests, as it keeps no state."""

    def ask(query, files=None, **limits):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if files:
            session.load([tmp_path])
        database = session.corpus().database
        database._runner = runner
        return database.query(query, Job(**limits))

    return ask
