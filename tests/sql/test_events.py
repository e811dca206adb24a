"""`events`: the entries of logs."""

import csv
import json
import os
from datetime import UTC, datetime

import pytest

from rlm.sql.logs import building
from rlm.sql.logs.detection import detect
from rlm.sql.runner import Job
from rlm.store.text import StoredText

TIME = "2026-01-15 10:00:01"
FINE = f"{TIME}.250000"
JAVA_TRACE = (
    "java.lang.IllegalStateException: boom\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: x\n\t... 3 more"
)
PYTHON_TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nValueError: bad'
REQUEST = '10.0.0.1 - ann [15/Jan/2026:11:00:01 +0100] "GET /a?b=1 HTTP/1.1" 503 12 "-" "curl/8" 0.250'
BY_NAME = REQUEST.replace("ann", "Ann Lee")
IIS = "2026-01-15 10:00:01 GET /a - 404 15"

# An entry, and its time, level, message and some fields.
ENTRIES = {
    "log4j": (f"{TIME},250 ERROR [main] a.B: disk full", FINE, "ERROR", "[main] a.B: disk full", {"component": "a.B"}),
    "logback": (f"{TIME}.250 [pool 1] WARN  a.B - slow", FINE, "WARN", "a.B - slow", {"component": "pool 1"}),
    "spring": ("2026-01-15T12:00:01.250+02:00  INFO 7 --- [main] a.B : up", FINE, "INFO", "7 --- [main] a.B : up", {}),
    "cassandra": (f"WARN  [main] {TIME},250 A.java:1 - slow", FINE, "WARN", "A.java:1 - slow", {}),
    "elastic": ("[2026-01-15T10:00:01,250][WARN ][o.e.A] slow", FINE, "WARN", "[o.e.A] slow", {}),
    "python": (f"{TIME},250 - app.db - CRITICAL - no INFO", FINE, "CRITICAL", "no INFO", {"component": "app.db"}),
    "basic": ("WARNING:root:slow", None, "WARNING", "slow", {"component": "root"}),
    "celery": (f"[{TIME},250: ERROR/MainProcess] lost", FINE, "ERROR", "MainProcess] lost", {}),
    "loguru": (f"{TIME}.250 | ERROR    | a:f:1 - bad", FINE, "ERROR", "a:f:1 - bad", {}),
    "laravel": (f"[{TIME}] production.ERROR: bad", TIME, "ERROR", "bad", {}),
    "serilog": ("2026-01-15 05:00:01.250 -05:00 [ERR] bad", FINE, "ERR", "bad", {}),
    "dotnet": ("fail: App.Db[0]\n      lost", None, "FAIL", "lost", {"component": "App.Db"}),
    "ruby": ("E, [2026-01-15T10:00:01.250000 #7] ERROR -- : bad", FINE, "ERROR", "bad", {"pid": 7}),
    "go": ("2026/01/15 10:00:01 an error occurred", TIME, None, "an error occurred", {}),
    "zap": ("2026-01-15T10:00:01.250Z\terror\tbad", FINE, "ERROR", "bad", {}),
    "redis": ("7:M 15 Jan 2026 10:00:01.250 # low memory", FINE, "WARNING", "low memory", {"role": "M"}),
    "tomcat": ("15-Jan-2026 10:00:01.250 SEVERE [main] a.B.c bad", FINE, "SEVERE", "[main] a.B.c bad", {}),
    "jul": ("Jan 15, 2026 10:00:01 AM a.B start\nSEVERE: bad", TIME, "SEVERE", "bad", {"component": "a.B"}),
    "nginx": ("2026/01/15 10:00:01 [error] 7#0: refused", TIME, "ERROR", "7#0: refused", {}),
    "apache": ("[Thu Jan 15 10:00:01.250000 2026] [core:error] denied", FINE, "ERROR", "denied", {}),
    "access": (REQUEST, TIME, None, REQUEST, {"status": 503, "path": "/a?b=1", "request_time": 0.25, "user": "ann"}),
    "iis": (IIS, TIME, None, IIS, {"sc_status": 404, "cs_uri_stem": "/a"}),
    "postgres": ("2026-01-15 11:00:01.250 CET [7] LOG:  ready", FINE, "LOG", "ready", {}),
    "mysql": ("2026-01-15T10:00:01.250000Z 0 [Warning] [MY-1] old", FINE, "WARNING", "[MY-1] old", {}),
    "android": ("01-15 10:00:01.250  17  18 E Radio   : lost", FINE, "E", "lost", {"component": "Radio", "pid": 17}),
    "logcat": ("01-15 10:00:01.250 W/Radio( 17): weak", FINE, "W", "weak", {}),
    "windows": (f"{TIME}, Info                  CBS    Loaded", TIME, "INFO", "CBS    Loaded", {}),
    "viewer": ("Error\t1/15/2026 10:00:01 AM\tDisk\t7\tbad block", TIME, "ERROR", "Disk\t7\tbad block", {}),
    "klog": ("E0115 10:00:01.250000       1 a.go:7] bad", FINE, "E", "bad", {"component": "a.go:7"}),
    "cri": ('2026-01-15T10:00:01.25Z stderr F {"level":"warn","msg":"slow","ms":9}', FINE, "WARN", "slow", {"ms": 9}),
    "docker": ('{"log":"ERROR: bad\\n","stream":"stderr","time":"2026-01-15T10:00:01.25Z"}', FINE, "ERROR", "bad", {}),
    "compose": (f"web-1  | {TIME} ERROR bad", TIME, "ERROR", "bad", {"container": "web-1"}),
    "syslog": ("Jan 15 10:00:01 web sshd[7]: error: bad", TIME, "ERROR", "error: bad", {"host": "web", "pid": 7}),
    "rfc5424": ("<34>1 2026-01-15T10:00:01Z web su 7 ID4 - failed", TIME, "CRIT", "failed", {"process": "su"}),
    "journal": ("2026-01-15T11:00:01+0100 web systemd[1]: Up", TIME, None, "Up", {"process": "systemd"}),
    "journald": ('{"__REALTIME_TIMESTAMP":"1768471201250000","PRIORITY":"3","MESSAGE":"bad"}', FINE, "ERR", "bad", {}),
    "pino": ('{"level":50,"time":1768471201250,"msg":"bad","req":{"id":7}}', FINE, "ERROR", "bad", {"req_id": 7}),
    "mongo": ('{"t":{"$date":"2026-01-15T10:00:01.250+00:00"},"s":"W","msg":"slow"}', FINE, "W", "slow", {}),
    "clash": (f'{{"ts":"{TIME}","message":"up","source":"x","line":9}}', TIME, None, "up", {"field_source": "x"}),
    "logfmt": ('ts=2026-01-15T10:00:01Z level=warn msg="a \\"b\\"" took=1.5', TIME, "WARN", 'a "b"', {"took": 1.5}),
    "squid": ("1768471201.250 12 TCP_MISS/200", FINE, None, "12 TCP_MISS/200", {}),
    "european": ("15.01.2026 10:00:01 WARN slow", TIME, "WARN", "slow", {}),
    "named": (f"api.log.1.2020-05-16_13:53:08 {TIME}.250 7 INFO up", FINE, "INFO", "up", {}),
    "grepped": (f"2020-05-16_13:53:08.log:{TIME} INFO up", TIME, "INFO", "up", {}),
    "coloured": (f"\x1b[32m{TIME}\x1b[0m \x1b[31mERROR\x1b[0m bad", TIME, "ERROR", "bad", {}),
    "hdfs": ("260115 100001 148 INFO dfs.Node: up", TIME, "INFO", "dfs.Node: up", {"component": "dfs.Node"}),
    "vhost": (f"a.org {REQUEST}", TIME, None, f"a.org {REQUEST}", {"host": "a.org", "client": "10.0.0.1"}),
    "full name": (BY_NAME, TIME, None, BY_NAME, {"user": "Ann Lee", "client": "10.0.0.1"}),
    "short offset": ("2026-01-15 13:00:01.250 +03 [7] ERROR:  bad", FINE, "ERROR", "bad", {"component": None}),
    "named offset": ("2026-01-15 18:00:01 UTC+8 INFO up", TIME, "INFO", "up", {}),
    "no offset": (f"{TIME} -1500 owed", TIME, None, "-1500 owed", {}),
    "small pm": ("1/15/2026 1:00:01 pm INFO up", "2026-01-15 13:00:01", "INFO", "up", {}),
    "monolog": (f'{{"message":"bad","level":400,"level_name":"ERROR","datetime":"{TIME}"}}', TIME, "ERROR", "bad", {}),
    "date apart": ('date=2026-01-15 time=10:00:01 level=notice msg="up"', TIME, "NOTICE", "up", {}),
    "envoy": (f"[{TIME}.250][17][warning][config] slow", FINE, "WARNING", "slow", {"component": "config"}),
    "serialized": (
        f'{{"text": "x", "record": {{"level": {{"name": "ERROR", "no": 40}}, "message": "bad", "name": "app", '
        f'"time": {{"repr": "{FINE}+00:00", "timestamp": 1768471201.25}}}}}}',
        *(FINE, "ERROR", "bad", {"component": "app"}),
    ),
    "narrow pm": ("Jan 15, 2026 1:00:01\u202fPM a.B c\nSEVERE: bad", "2026-01-15 13:00:01", "SEVERE", "bad", {}),
    "pasted": (f"{TIME} WARN too slow".replace(" ", "\xa0"), TIME, "WARN", "too slow", {}),
    "undated": ("10:00:01.250 [main] INFO up", None, "INFO", "up", {"clock": "10:00:01.250"}),
}


def write(path, text, modified=datetime(2026, 3, 1, tzinfo=UTC)):
    path.write_text(text, encoding="utf-8")
    os.utime(path, (modified.timestamp(),) * 2)
    return path


def records(result):
    return [dict(zip(result.columns, row, strict=True)) for row in result.rows]


def test_each_format_gives_its_time_level_message_and_fields(ask, session, tmp_path):
    for name, (entry, *_) in ENTRIES.items():
        head = "#Fields: date time cs-method cs-uri-stem cs-uri-query sc-status time-taken\n" if name == "iis" else ""
        write(tmp_path / f"{name}.log", head + f"{entry}\n" * 3)
    session.load([tmp_path])
    found = {row["source"].removesuffix(".log"): row for row in records(ask("FROM events ORDER BY line"))}
    read = {
        name: (row["time"], row["level"], row["message"], {field: row.get(field) for field in ENTRIES[name][4]})
        for name, row in found.items()
    }
    assert read == {name: tuple(expected) for name, (_, *expected) in ENTRIES.items()}


@pytest.mark.parametrize("trace", [JAVA_TRACE, PYTHON_TRACE])
def test_a_stack_trace_stays_with_its_entry(ask, trace):
    lines = ["ERROR failed", *trace.split("\n"), "INFO recovered"]
    docker = [{"log": f"{line}\n", "stream": "stderr", "time": "2026-01-15T10:00:01Z"} for line in lines]
    files = {
        "plain.log": f"{TIME} ERROR failed\n{trace}\n{TIME} INFO recovered\n",
        "json.log": f'{{"time":"{TIME}","msg":"failed"}}\n{trace}\n{{"time":"{TIME}","msg":"recovered"}}\n',
        "cri.log": "".join(f"2026-01-15T10:00:01Z stderr F {line}\n" for line in lines),
        "docker.log": "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in docker),
        "syslog": "".join(f"Jan 15 10:00:01 web app[7]: {line}\n" for line in lines),
        "android.log": "".join(f"01-15 10:00:01.250 1 2 E Runtime: {line}\n" for line in lines),
    }
    found = ask("SELECT source, list(line ORDER BY line), arg_min(message, line) FROM events GROUP BY 1", files)
    read = {source: (numbers, message.removeprefix("ERROR ")) for source, numbers, message in found.rows}
    assert read == dict.fromkeys(files, ([1, 6], f"failed\n{trace}"))


def test_no_line_is_lost_in_a_log_of_several_formats(ask):
    lines = [
        "banner",
        "",
        f"{TIME} INFO up",
        REQUEST,
        "stray",
        f"{TIME} no level",
        "ERROR: no time",
        f"{TIME} INFO \x1f",
    ]
    found = ask("SELECT line, time IS NULL, level, message FROM events", {"mixed.log": "\n".join(lines)})
    assert found.rows == [
        [1, True, None, "banner"],
        [3, False, "INFO", "up"],
        [4, False, None, REQUEST],
        [5, True, None, "stray"],
        [6, False, None, "no level"],
        [7, True, "ERROR", "no time"],
        [8, False, "INFO", "\ufffd"],
    ]


def test_a_line_that_a_container_runtime_cut_is_joined(ask):
    text = "".join(f"2026-01-15T10:00:01Z stdout {piece}\n" for piece in ("P one ", "F line", "F next"))
    assert ask("SELECT line, message FROM events", {"pod.log": text}).rows == [[1, "one line"], [3, "next"]]


def test_a_missing_year_follows_the_file_and_turns_at_new_year(ask, session, tmp_path):
    session.load([write(tmp_path / "syslog", "Dec 31 23:59:59 a b: old\nJan  1 00:00:01 a b: new\n")])
    found = ask("SELECT time FROM events")
    assert found.rows == [["2025-12-31 23:59:59"], ["2026-01-01 00:00:01"]]
    assert found.notes == ['The times in "syslog" have no year, and are taken to end in 2026.']
    session.load([write(tmp_path / "app.log", "2023-01-01 00:00:00 INFO up\n")])
    assert ask("SELECT max(time) FROM events").rows == [["2023-01-01 00:00:01"]]


def test_the_order_of_day_and_month_is_found_or_flagged(ask):
    files = {"a.log": "03/04/2026 10:00:00 up\n04/04/2026 10:00:00 up\n", "b.log": "03/04/2026 10:00:00 up\n"}
    found = ask("SELECT min(time)::DATE FROM events GROUP BY source ORDER BY source", files)
    assert found.rows == [["2026-04-03"], ["2026-03-04"]]
    assert found.notes == ['The dates in "b.log" can be read in more than one way, and were read month first.']


def test_patterns_are_merged_across_logs_and_keep_failures_apart(ask):
    files = {f"{user}.log": f"{TIME} INFO login of {user} took 5 ms\n" for user in ("ann", "bo", "cy", "di")}
    files["x.log"] = f"{TIME} ERROR job 0a1b2c3d-aaaa-bbbb-cccc-ddddeeeeffff failed\n{PYTHON_TRACE}\n"
    files["web.log"] = f"{REQUEST}\n{REQUEST.replace('503', '200')}\n"
    assert ask("SELECT pattern, count(*) FROM events GROUP BY 1 ORDER BY 1", files).rows == [
        ['"GET /a?* HTTP/*" *', 1],
        ['"GET /a?* HTTP/*" 5xx', 1],
        ["job * failed ... ValueError", 1],
        ["login of * took * ms", 4],
    ]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("notes.txt", f"We met at {TIME}.\nWe left at {TIME}.\n"),
        ("CHANGES", "2026-01-01 First release\n2026-01-02 Second release\n"),
        ("sample.py", f'LOG = """\n{TIME} up\n{TIME} down\n"""\n'),
        ("report.txt", "The service failed.\n" * 20 + f"{TIME} up\n{TIME} down\n"),
        ("phones.txt", "1202555014 Ann\n1202555019 Bo\n"),
        ("talk.txt", "00:00:01 Hello\n00:00:05 Welcome\n"),
        ("readings.csv", f"at,value\n{TIME},1\n{TIME},2\n"),
        ("orders.jsonl", f'{{"time": "{TIME}", "total": 5}}\n' * 3),
    ],
)
def test_a_mention_of_a_date_does_not_make_a_log(session, tmp_path, name, body):
    session.load([write(tmp_path / name, body)])
    assert detect(StoredText(session.store, session.corpus().documents[0])) is None


@pytest.mark.slow
def test_a_log_that_has_grown_is_parsed_only_for_its_new_part(ask, session, home, monkeypatch):
    monkeypatch.setattr(building, "PART_BYTES", 128 * 1024)
    entries = [f"{TIME} ERROR entrée {n}\n{JAVA_TRACE}\n" for n in range(6000)]
    query = "SELECT count(*), count(DISTINCT length(message) - length((line // 5)::TEXT)), max(line) FROM events"
    assert ask(query, {"app.log": "".join(entries[:5000])[:-40]}).rows == [[5000, 2, 24_996]]
    before = {part.stat().st_ino for part in home.glob("**/cache/events/*/*.parquet")}
    assert ask(query, {"app.log": "".join(entries)}).rows == [[6000, 1, 29_996]]
    after = [part.stat().st_ino for part in home.glob("**/cache/events/*/*.parquet")]
    assert len(before) > 3
    assert len(before.intersection(after)) >= len(before) - 1
    assert len(list(home.glob("**/cache/events/*"))) == 1


def test_building_reports_progress_and_can_be_stopped(session, tmp_path, home):
    session.load([write(tmp_path / "app.log", f"{TIME} INFO up\n")])
    job = Job(progress=lambda *_: job.cancel())
    with pytest.raises(Exception, match="stopped"):
        session.corpus().database.query("FROM events", job)
    assert not list(home.glob("**/incoming/*"))


@pytest.mark.parametrize("system", ["BGL", "HDFS", "Hadoop", "Spark", "Zookeeper"])
def test_real_logs_have_the_levels_and_clocks_of_their_labels(ask, data, system):
    with open(data / "loghub" / f"{system}_2k.log_structured.csv", newline="") as file:
        labels = [(row["Level"], "".join(filter(str.isdigit, row["Time"][-15:]))[:6]) for row in csv.DictReader(file)]
    files = {"output": (data / "loghub" / f"{system}_2k.log").read_bytes()}
    assert list(map(tuple, ask("SELECT level, strftime(time, '%H%M%S') FROM events", files).rows)) == labels


def test_a_filter_on_the_start_of_a_message_that_finds_nothing_says_why(ask):
    files = {"a.log": f"{TIME} INFO dfs.Node: Received block 1\n" * 3}
    (note,) = ask("SELECT count(*) FROM events WHERE message LIKE 'Received%'", files).notes
    assert "LIKE '%words%'" in note
    assert not ask("SELECT count(*) FROM events WHERE message LIKE 'dfs%'").notes


def test_lines_of_spaces_after_an_entry_are_no_part_of_it(ask):
    files = {"a.log": f"{TIME} INFO one\n  \n\t\n{TIME} INFO two\n   \n"}
    assert ask("SELECT line, message FROM events", files).rows == [[1, "one"], [4, "two"]]
