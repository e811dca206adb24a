import pytest

from tests.store.crash import launch


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_finished_runs_and_their_citations_outlast_kills_deletions_and_a_full_disk(tmp_path):
    counts = launch(160, 1, tmp_path)
    assert min(counts[name] for name in ("killed", "rounds on a full disk", "runs finished")) >= 10
    assert counts["citations read back"] >= 100
