import json
import re

import pytest

import rlm
from rlm.runs.budget import Budget
from tests.provider import Refuse
from tests.scripts import mapping

LINES = [f"order {n} was {'refunded' if n % 50 == 7 else 'shipped'} as usual" for n in range(6000)]
LOG = rlm.Text("\n".join(LINES), "orders.log")


def read(text):
    found = re.findall(r"order \d+ was refunded", text)
    return {"notes": f"{len(found)} refunds", "quotes": [*found[:1], "order 0 was lost"]} if found else None


def counting(seen):
    if seen.model == "bulk":
        return mapping(read)(seen)
    total = sum(int(json.loads(line)["notes"].split()[0]) for line in seen.prompt.splitlines())
    return json.dumps({"answer": total if "JSON Schema" in seen.system else f"{total} refunds", "quotes": [1, 999]})


@pytest.fixture(autouse=True)
def small_windows(provider, configure):
    configure(models={name: {"input_price": 1, "output_price": 5, "context_window": 2400} for name in ("bulk", "sub")})
    provider.script = counting


def test_every_chunk_is_read_and_merged_in_a_tree_with_its_citations(provider):
    result = rlm.run("How many refunds?", LOG, plan="scan", schema={"type": "integer"})
    assert (result.status, result.answer) == ("complete", 120)
    assert [(cited.line, cited.quote) for cited in result.citations] == [(8, "order 7 was refunded")]
    assert result.coverage.ok == result.coverage.items > 50 and result.usage.by_tier["subcall"].calls > 2
    assert "were dropped" in result.warnings[0] and "root" not in result.usage.by_tier


def test_a_limit_still_leaves_an_answer_and_resume_reads_the_rest(provider):
    stopped = rlm.run("How many refunds?", LOG, plan="scan", max_calls=16)
    assert stopped.status == "partial" and 0 < int(stopped.answer.split()[0]) < 120 and provider.count <= 16
    assert "may be incomplete" in provider.requests[-1].system
    assert rlm.resume("last", max_calls=500).answer == "120 refunds"
    prompts = [seen.prompt for seen in provider.requests if seen.model == "bulk"]
    assert len(prompts) == len(set(prompts))


def test_a_chunk_that_fails_is_a_gap_and_no_finding_is_not_found(provider):
    provider.script = lambda seen: Refuse(400) if "order 3000 " in seen.prompt else mapping(lambda text: None)(seen)
    result = rlm.run("Any fires?", LOG, plan="scan")
    assert (result.status, result.answer, result.coverage.failed) == ("partial", "not found", 1)


def test_a_scan_that_is_out_of_time_answers_and_counts_what_it_never_reached(provider, monkeypatch):
    monkeypatch.setattr(Budget, "deadline", lambda self, closing: None if closing or provider.count < 3 else 0)
    result = rlm.run("How many refunds?", LOG, plan="scan", timeout=60, concurrency=1)
    assert (result.stop_reason, result.coverage.ok) == ("timeout", 3) and result.coverage.items > 50
    assert 0 < int(result.answer.split()[0]) < 120 and "may be incomplete" in provider.requests[-1].system


def test_files_of_one_name_are_told_apart(provider, tmp_path):
    for name in ("acme/log.txt", "zeta/log.txt", "zeta/more.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("order 7 was refunded")
    assert rlm.run("How many refunds?", tmp_path, plan="scan").answer == "3 refunds"
    places = [json.loads(line)["place"] for line in provider.requests[-1].prompt.splitlines()]
    assert places == [f"{name}, from line 1" for name in ("acme/log.txt", "zeta/log.txt", "more.txt")]


def test_a_blank_corpus_has_nothing_to_find():
    assert rlm.run("Any fires?", rlm.Text(" \n"), plan="scan").answer == "not found"
