"""Output is told apart by kind, and source code is never taken for a program's output."""

import sysconfig
from pathlib import Path

import pytest

from benchmarks.digests import SYSTEMS, misjudged, records
from rlm.digest.kinds import classify
from rlm.digest.summary import summarize

DIFF = (
    "diff --git a/a.log b/a.log\n--- a/a.log\n+++ b/a.log\n@@ -0,0 +1,50 @@\n" + "+2031-01-01 10:00:00 INFO up\n" * 50
)


@pytest.mark.parametrize(
    ("text", "hints", "kind"),
    [
        ("2031-01-01T10:00:00Z started\n" * 50, {}, "log"),
        ('10.0.0.1 - - [10/Oct/2030:13:55:36 +0000] "GET / HTTP/1.1" 200 23\n' * 50, {}, "log"),
        ("".join(f"processed item {n}\n" for n in range(99)), {}, "log"),
        ("=== RUN   TestAdd\n--- PASS: TestAdd (0.00s)\n" * 20, {}, "test"),
        ("src/a.ts(3,7): error TS2322: Type 'string' is not assignable.\n" * 20, {}, "build"),
        (records(9), {}, "json"),
        (records(9, lines=True), {}, "json"),
        (records(9), {"path": "/app/tsconfig.json"}, "config"),
        ("id,name\n" + '1,"Lee, Ann"\n' * 20, {}, "table"),
        ("src/a.py:12:    return x\n" * 20, {}, "grep"),
        ("src/a.py:    return x\n" * 20, {"command": "grep"}, "grep"),
        ("".join(f"{n}:    x = f({n});\n" for n in range(50)), {"command": "grep -n '' a.c"}, "code"),
        ("./src/app/main.py\n" * 20, {}, "listing"),
        (DIFF, {}, "diff"),
        ("commit 9fceb02\nAuthor: A\n\n    Add\n\n" + DIFF, {"command": "git show"}, "diff"),
        ("1,2,3\n" * 20, {"command": "cd src && cat table.c | head -99"}, "code"),
        ("# Title\n\nSome words.\n\n## Part\n\nMore words.\n", {}, "markdown"),
        ("", {}, "text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_kind_is_recognised(text, hints, kind):
    assert classify(text, **hints) == kind


# Model-written, each with a way to be mistaken: for a table, for grep's output, for prose or for code.
FORMATS = {
    "bars": "20310105-22:15:{s}:{n}|{part}|30002312|{message}",
    "tabs": "{n}\t{part}\t{message}",
    "commas": "{n}.25,{part},7,{message}",
    "file first": "api.log.1.2031-05-16_13:55:31 2031-05-16 00:00:{s}.008 25746 {part} {message}",
    "place first": "{part}.go:88: {message}",
    "bare numbers": "13{n} node-{s} {part} 1077804742 1 {message}",
    "short date": "[10.30 16:49:{s}] {part}.exe - {message}",
    "no year": "03-17 16:13:{s}.811  1702  2395 D {part}: {message}",
    "dash first": "- 1131566461 2031.11.09 dn{s} Nov 9 12:01:{s} {part}[{n}]: {message}",
    "no time": "<{s}> {part} says that {message}",
    "sentences": "The {part} has now seen to it that {message}, and all is well.",
    "braces": "({part}) {message} {{shard={s}}}",
}
MESSAGES = ("request {} was served", "session {} was opened", "cache entry {} was dropped", "lease {} was renewed")


@pytest.mark.parametrize("name", FORMATS)
def test_a_log_of_any_format_is_a_log_and_keeps_its_fatal_line(name):
    def line(n, message):
        return FORMATS[name].format(n=n, s=f"{n % 60:02}", part=("shop", "ledger", "mailer")[n % 3], message=message)

    lines = [line(n, MESSAGES[n % 7 % 4].format(n)) for n in range(900)]
    lines[600] = line(600, "FATAL the journal is unreadable")
    text = "\n".join(lines)
    assert classify(text) == "log"
    assert "FATAL the journal is unreadable" in summarize([text], "log", 1900)


def test_real_logs_are_logs(data):
    assert {classify((data / "loghub" / f"{system}_2k.log").read_text()[:65536]) for system in SYSTEMS} == {"log"}


def test_the_standard_library_is_not_taken_for_output():
    library = Path(sysconfig.get_path("stdlib"))
    assert list(misjudged([*library.glob("*.py"), *library.glob("encodings/cp12*.py")])) == []
