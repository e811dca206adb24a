import json
import math

import pytest

import rlm
from rlm.operators.labels import split_labels
from rlm.operators.shares import estimate_shares, fewest
from tests.plans.map.analyst import TEAMS, analyst, sent, teams, write_tickets

LABELS = ["billing", "auth", "other"]


def test_the_model_is_told_what_labels_mean(cli, provider):
    meanings = {"billing": "charges, and refunds", "auth": "signing in", "other": ""}
    assert rlm.map("Which team?", "tickets.csv", labels=meanings).counts == {"other": 16, "auth": 8, "billing": 6}
    assert all("- billing: charges, and refunds\n- auth: signing in" in seen.system for seen in provider.requests)
    done = cli(
        "map",
        "Which team?",
        "tickets.csv",
        "--labels",
        "billing: charges, and refunds; auth: signing in; other",
        "--json",
    )
    assert (json.loads(done.stdout)["labels"], json.loads(done.stdout)["usage"]["calls"]) == (meanings, 0)


@pytest.mark.parametrize("text", ["type:bug,type:task", "P1: now,P2: later", ">=5,<5", "[a],[b]"])
def test_labels_that_hold_punctuation_stay_whole(text):
    assert split_labels(text) == text.split(",")


def test_multi_gives_every_label_that_applies(cli):
    done = cli("map", "Which teams?", "tickets.csv", "--labels", "billing,auth", "--multi")
    records = list(map(json.loads, done.stdout.splitlines()))
    assert [each["result"] for each in records] == [teams(each["item"]["body"]) for each in records]
    assert records[0]["result"] == ["billing", "auth"] and records[1]["result"] == []
    assert "10   33.3%  auth" in done.stderr
    assert rlm.map("Which teams?", "tickets.csv", labels=list(TEAMS), multi=True).counts == {"auth": 10, "billing": 6}


@pytest.mark.slow
def test_proposed_labels_are_printed_keep_an_other_and_hold_from_a_sample_to_the_whole(cli, provider):
    done = cli("map", "Which team?", "tickets.csv", "--labels", "auto", "--sample", "10")
    assert "    billing: says charged\n    auth: says login\n    other: " in done.stderr
    result = rlm.map("Which team?", "tickets.csv", labels="auto")
    assert (list(result.labels), result.counts) == (LABELS, {"other": 16, "auth": 8, "billing": 6})
    assert sum("Propose" in seen.system for seen in provider.requests) == 1


def test_a_resumed_map_keeps_its_proposed_labels_though_a_later_map_got_others(provider):
    stopped = rlm.map("Which team?", "tickets.csv", labels="auto", max_calls=2, pack=10, concurrency=1)
    provider.script = lambda seen: analyst(seen).replace('"auth"', '"access"')
    assert "access" in rlm.map("Which team?", "tickets.csv", labels="auto", fresh=True).labels
    provider.script = analyst
    assert rlm.resume(stopped.run_id, max_calls=99).counts == {"other": 16, "auth": 8, "billing": 6}


@pytest.mark.slow
def test_a_sample_estimates_the_whole(cli, provider, tmp_path):
    write_tickets(tmp_path / "many.csv", 3000)
    result = rlm.map("Which team?", "many.csv", labels=LABELS, sample=200)
    assert (result.sampled_from, len(set(sent(provider)))) == (3000, 200)
    for label, truth in {"billing": 600, "auth": 800, "other": 1600}.items():
        found = result.shares[label]
        assert found.low <= truth / 3000 <= found.high < found.low + 0.15
        assert (found.share, found.items) == (result.counts[label] / 200, result.counts[label] * 15)
    done = cli("map", "Which team?", "many.csv", "--labels", ",".join(LABELS), "--sample", "200")
    assert "as a share of all 3,000 items with a 95% interval" in done.stderr


@pytest.mark.parametrize(
    ("total", "sampled", "held"), [(60, 20, 1), (60, 20, 31), (500, 40, 12), (30, 30, 7), (90, 5, 88)]
)
def test_an_interval_misses_at_most_once_in_forty_on_each_side(total, sampled, held):
    def chance(seen):
        return math.comb(held, seen) * math.comb(total - held, sampled - seen) / math.comb(total, sampled)

    every = range(sampled + 1)
    assert sum(chance(seen) for seen in every if fewest(seen, sampled, total) > held) <= 0.025
    assert sum(chance(seen) for seen in every if total - fewest(sampled - seen, sampled, total) < held) <= 0.025


def test_items_with_no_answer_widen_the_interval():
    whole, gappy = (estimate_shares({"a": 30}, sampled=100, unanswered=n, total=10**6)["a"] for n in (0, 40))
    assert (round(whole.low, 3), round(whole.high, 3)) == (0.212, 0.4)
    assert gappy.low == whole.low and gappy.high > 0.7 and gappy.share == 0.5


def test_a_sample_replaces_only_a_sample(tmp_path):
    def rows(name, **options):
        result = rlm.map("Which team?", "tickets.csv", labels=LABELS, out="teams.csv", **options)
        assert result.out == str(tmp_path / name)
        return len((tmp_path / "teams.csv").read_text().splitlines()) - 1

    assert [rows("teams.csv", sample=5), rows("teams.csv", sample=8), rows("teams.csv")] == [5, 8, 30]
    assert [rows("teams.sample.csv", sample=5), rows("teams.sample.csv", sample=8)] == [30, 30]
