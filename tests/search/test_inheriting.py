import pytest

import rlm
from rlm.search import shards


def log(first, last):
    return "".join(f"2026-03-01 INFO 要求 w{number}x served\n" for number in range(first, last))


@pytest.fixture
def indexed(monkeypatch):
    """The length of each passage that is added to an index."""
    lengths, passage = [], shards.passage
    monkeypatch.setattr(shards, "passage", lambda *given: lengths.append(len(given[-1])) or passage(*given))
    return lengths


def found(session, query, **options):
    result = session.search(query, limit=1000, **options)
    return sorted((match.source, match.line, match.span.start, match.context) for match in result.matches)


def test_only_the_new_part_is_indexed_and_the_passages_are_those_of_a_fresh_index(world, session, indexed):
    for lines in (5000, 5050, 5051, 5300):
        indexed.clear()
        session.load(rlm.Text(log(0, lines), "app.log"))
        assert [line for _, line, *_ in found(session, f"w{lines - 1}x")] == [lines]
    assert sum(indexed) < len(log(5051, 5300)) + 4000
    (fresh := world.session("fresh")).load(rlm.Text(log(0, 5300), "app.log"))
    assert found(session, "served") == found(fresh, "served")


def test_an_earlier_version_is_still_searched_as_it_was(session):
    ids = []
    for lines in (5000, 6000, 7000):
        ids.append(session.load(rlm.Text(log(0, lines), "app.log")).loaded[0].doc_id)
        session.search("served")
    for doc_ids in ([ids[0]], [ids[2]], ids, [ids[1]], [ids[0]]):
        for word, first_holder in (("w10x", 0), ("w5500x", 1), ("w6500x", 2)):
            matches = session.search(word, doc_ids=doc_ids).matches
            assert sorted(match.doc_id for match in matches) == sorted(set(doc_ids) & set(ids[first_holder:]))


def test_a_rotated_log_keeps_its_passages_under_its_new_name(session, tmp_path, indexed):
    (folder := tmp_path / "logs").mkdir()
    (folder / "app.log").write_text(log(0, 5000))
    session.load(folder)
    session.search("served")
    (folder / "app.log").rename(folder / "yesterday.log")
    (folder / "app.log").write_text(log(5000, 5010))
    indexed.clear()
    session.load(folder)
    assert [match[:2] for match in found(session, "w7x")] == [(str(folder / "yesterday.log"), 8)]
    assert [match[0] for match in found(session, "yesterday")] == [str(folder / "yesterday.log")]
    assert [match[0] for match in found(session, "app")] == [str(folder / "app.log")]
    assert sum(indexed) < 6000
