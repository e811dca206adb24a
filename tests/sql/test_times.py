"""The period that a log covers."""

import pytest

import rlm
from rlm.sql.runner import Job


@pytest.fixture
def times(session):
    def load(source):
        session.load([source])
        return session.corpus().database.time_range(session.corpus().documents[-1], Job())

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
def test_timestamps_are_given_as_written(times, line, stamp):
    stamps = [stamp.replace("#", str(day)) for day in (1, 2, 3)]
    body = "".join(line.replace("@", each) + "\n" for each in stamps)
    assert times(rlm.Text(body, "output")) == (stamps[0], stamps[-1])


FIRST, LAST = "2026-01-01 10:00:00", "2026-01-02 11:00:00"


@pytest.mark.parametrize(
    ("body", "last"),
    [
        ("* banner *\n" * 3000 + f"{FIRST} up\n{LAST} down\n", LAST),
        (f"{FIRST} up\n{LAST} died\n" + "\tat a.B.c(2031-05-05 00:00:00)\n" * 3000, LAST),
        (f"{FIRST} {'é' * 600_000}\n{LAST} {'x' * 600_000}", LAST),
        (f"{FIRST} up\n{LAST} dump\n" + "0000 ffff\n" * 60_000, LAST),
    ],
    ids=["banner", "stack trace", "long lines", "long dump"],
)
def test_the_ends_of_a_log_need_not_be_entries(times, body, last):
    assert times(rlm.Text(body, "app.log")) == (FIRST, last)


@pytest.mark.parametrize("system", ["BGL", "HDFS", "Hadoop", "Spark", "Zookeeper"])
def test_real_logs_give_the_times_of_their_earliest_and_latest_lines(times, data, system):
    lines = (data / "loghub" / f"{system}_2k.log").read_text().splitlines()
    fields = slice(4, 5) if system == "BGL" else slice(2)
    stamps = sorted(" ".join(line.split()[fields]) for line in lines)
    assert times(rlm.Text("\n".join(lines), "output")) == (stamps[0], stamps[-1])


def test_the_range_is_the_earliest_and_latest_wherever_they_stand(times):
    lines = [f"old.log.2020-05-16_13:53:08 {stamp} INFO up" for stamp in ("2026-01-01 12:00:00", LAST, FIRST, FIRST)]
    assert times(rlm.Text("\n".join([*lines, lines[0]]), "output")) == (FIRST, LAST)
