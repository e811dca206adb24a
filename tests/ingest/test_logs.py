"""The order of rotated logs, and their first and last timestamps."""

import random

import pytest

import rlm
from rlm.ingest.logs import oldest_first, time_range
from rlm.store.text import StoredText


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


@pytest.fixture
def stored(world, session):
    def load(source):
        session.load([source])
        return StoredText(world.store, session.corpus().documents[-1])

    return load


@pytest.mark.parametrize(
    ("line", "stamp"),
    [
        ("@ started", "2026-01-0#T10:00:00.123+02:00"),
        ("@ INFO [main] started", "2026-01-0# 10:00:00,978"),
        ("[WARN] [@] slow", "2026-01-0# 10:00:00"),
        ("@ web sshd[7]: accepted", "Jan  # 10:00:00"),
        ("<34>1 @ web su - failed", "2026-01-0#T10:00:00Z"),
        ('10.0.0.1 - ann [@] "GET / HTTP/1.1" 200 5', "0#/Jan/2026:10:00:00 +0000"),
        ("[@] [core:error] denied", "Thu Jan 0# 10:00:00.123456 2026"),
        ("@ [error] 7#0: refused", "2026/01/0# 10:00:00"),
        ('{"msg": "due 2031-05-05T00:00:00Z", "time": "@"}', "2026-01-0#T10:00:00Z"),
        ('{"level":30,"time":@,"msg":"up"}', "176722560#000"),
        ('level=info ts=@ msg="up"', "2026-01-0#T10:00:00Z"),
        ("I@ 1 main.go:7] up", "010# 10:00:00.123456"),
        ("@ 12 10.0.0.1 TCP_MISS/200", "176722560#.123"),
        ("@ INFO up", "176722560#"),
    ],
)
def test_timestamps_are_given_as_written(stored, line, stamp):
    stamps = [stamp.replace("#", str(day)) for day in (1, 2, 3)]
    body = "".join(line.replace("@", each) + "\n" for each in stamps)
    assert time_range(stored(rlm.Text(body, "output"))) == (stamps[0], stamps[-1])


FIRST, LAST = "2026-01-01 10:00:00", "2026-01-02 11:00:00"


@pytest.mark.parametrize(
    ("body", "last"),
    [
        ("* banner *\n" * 3000 + f"{FIRST} up\n{LAST} down\n", LAST),
        (f"{FIRST} up\n{LAST} died\n" + "\tat a.B.c(2031-05-05 00:00:00)\n" * 3000, LAST),
        (f"{FIRST} {'é' * 600_000}\n{LAST} {'x' * 600_000}", LAST),
        (f"{FIRST} up\n{LAST} dump\n" + "0000 ffff\n" * 60_000, None),
    ],
    ids=["banner", "stack trace", "long lines", "no end in reach"],
)
def test_the_ends_of_a_log_need_not_be_entries(stored, body, last):
    assert time_range(stored(rlm.Text(body, "app.log"))) == (FIRST, last)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("notes.txt", f"We met at {FIRST}.\nWe left at {LAST}.\n"),
        ("CHANGES", "2026-01-01 First release\n2026-01-02 Second release\n"),
        ("sample.py", f'LOG = """\n{FIRST} up\n{LAST} down\n"""\n'),
        ("report.txt", "The service failed.\n" * 20 + f"{FIRST} up\n{LAST} down\n"),
        ("phones.txt", "1202555014 Ann\n1202555019 Bo\n"),
        ("empty.log", "nothing yet\n"),
    ],
)
def test_a_mention_of_a_date_does_not_make_a_log(stored, name, body):
    assert time_range(stored(rlm.Text(body, name))) is None


def test_only_the_ends_of_a_log_are_read(stored):
    class Counting(StoredText):
        count = 0

        def read_bytes(self, start, end):
            self.count += end - start
            return super().read_bytes(start, end)

    text = stored(rlm.Text(f"{FIRST} up\n" * 100_000 + f"{LAST} down\n", "app.log"))
    counting = Counting(text._store, text.document)
    assert time_range(counting) == (FIRST, LAST)
    assert counting.count < 40_000


@pytest.mark.parametrize("system", ["BGL", "HDFS", "Hadoop", "Spark", "Zookeeper"])
def test_real_logs_give_the_times_of_their_first_and_last_lines(stored, data, system):
    lines = (data / "loghub" / f"{system}_2k.log").read_text().splitlines()
    fields = slice(4, 5) if system == "BGL" else slice(2)
    expected = tuple(" ".join(line.split()[fields]) for line in (lines[0], lines[-1]))
    assert time_range(stored(rlm.Text("\n".join(lines), "output"))) == expected
