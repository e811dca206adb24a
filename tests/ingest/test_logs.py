"""The order of rotated logs, and their first and last timestamps."""

import random

import pytest

from rlm.ingest.logs import oldest_first


@pytest.mark.parametrize(
    "family",
    [
        "app.log.10.gz app.log.2.gz app.log.1 app.log",
        "app.log.2 app.log.1 app.log.0",
        "syslog.2.gz syslog.1 syslog",
        "access_log.11 access_log.9 access_log",
        "app.10.log.gz app.2.log app.1.log app.log",
        "app.log-20251231.gz app.log-20260101 app.log",
        "app-2025-12-31.log app-2026-01-01.log app.log",
        "app.log.2026-01-01 app.log.2026-01-02_09 app.log.2026-01-02_10 app.log",
        "app.2026-01-01.2.log app.2026-01-01.10.log app.2026-01-02.0.log app.log",
        "app.log.old app.log",
        "/x/logs.zip!/app.log.1 /x/logs.zip!/app.log",
    ],
)
def test_a_family_runs_from_oldest_to_live(family):
    names = family.split()
    for seed in range(5):
        assert oldest_first(random.Random(seed).sample(names, len(names)), str) == names


@pytest.mark.parametrize(
    "alike",
    [
        "chapter.md chapter.1.md chapter.2.md",
        "part.log part-1.log part-2.log",
        "worker.1.log worker.2.log",
        "libfoo.so libfoo.so.1 libfoo.so.2",
        "ls ls.1 ls.2 git-log git-log.1",
        "notes-2026-01-02.md notes-2026-01-01.md",
        "a/app.log b/app.log.1",
    ],
)
def test_names_that_only_look_rotated_keep_their_order(alike):
    assert oldest_first(alike.split(), str) == alike.split()


def test_a_family_sits_where_its_first_member_was():
    ordered = oldest_first(["z.txt", "b.log", "a.log", "m.txt", "a.log.1", "b.log.1"], str)
    assert ordered == ["z.txt", "b.log.1", "b.log", "a.log.1", "a.log", "m.txt"]
    assert oldest_first(ordered, str) == ordered
