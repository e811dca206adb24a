"""Every kind of map survives a kill, and pays again only for the call that was in flight."""

import json
import subprocess
import sys
import threading

import pytest

import rlm
from tests.plans.map.analyst import analyst, write_book

LABELS = ["--labels", "billing,auth,other"]
JOBS = {
    "each": ["contracts", "--fields", "party, days int", "--each", "--by", "page"],
    "auto": ["tickets.csv", "--labels", "auto", "--multi", "--name", "teams"],
    "where": ["tickets.csv", *LABELS, "--where", "region = 'north'"],
    "groups": ["tickets.csv", "--group-by", "amount"],
    "sample": ["tickets.csv", *LABELS, "--sample", "12"],
    "sheets": ["book.xlsx", *LABELS],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "out"), [*((job, "o.csv") for job in JOBS), ("each", "o.parquet"), ("where", "o.xlsx")]
)
def test_a_killed_map_resumes_to_the_same_output(cli, provider, tmp_path, job, out):
    write_book(tmp_path / "book.xlsx")
    arguments = ["map", "Which?", *JOBS[job], "--pack", "2", "--concurrency", "1"]
    started = threading.Event()

    def killing(seen):
        if len(provider.requests) == 3:
            started.wait()
            process.kill()
            process.wait()
        return analyst(seen)

    provider.script = killing
    process = subprocess.Popen([sys.executable, "-m", "rlm", *arguments, "--out", out], stderr=subprocess.DEVNULL)
    started.set()
    assert process.wait() != 0 and not (tmp_path / out).exists()
    answered = {(seen.system, seen.prompt) for seen in provider.requests[:2]}
    resumed = json.loads(cli("resume", "last", "--json").stdout)
    assert not answered & {(seen.system, seen.prompt) for seen in provider.requests[3:]}

    whole = json.loads(cli(*arguments, "--fresh", "--out", f"whole{out}", "--json").stdout)
    assert resumed["status"] == "complete"
    assert all(resumed[name] == whole[name] for name in ("counts", "labels", "shares", "records", "coverage"))
    frames = [rlm.resume(each["run_id"]).to_frame() for each in (resumed, whole)]
    assert len(frames[0]) == whole["records"] and frames[0].equals(frames[1])
