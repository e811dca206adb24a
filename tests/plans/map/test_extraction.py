import json
import os

import pydantic
import pytest

import rlm
from rlm.operators.fields import fields_schema
from tests.plans.map.analyst import analyst, sent

FIELDS = "party, days int"
THINGS = [
    ("hosting.txt", None, "Cedar", 90),
    ("lease.pdf", 1, "Acme", 30),
    ("lease.pdf", 3, "Birch", 60),
    ("lease.pdf", 3, "Acme", 30),
]


class Notice(pydantic.BaseModel):
    party: str
    days: int


def things(records):
    return [(os.path.basename(each["source"]), each["page"], *dict(each["result"]).values()) for each in records]


@pytest.mark.parametrize(
    "how",
    [["--fields", FIELDS], ["--schema", json.dumps(Notice.model_json_schema())], ["--fields", FIELDS, "--by", "page"]],
)
@pytest.mark.slow
def test_each_thing_has_its_own_record_quote_and_page(cli, provider, how):
    done = cli("map", "Every notice period.", "contracts", "--each", *how)
    records = list(map(json.loads, done.stdout.splitlines()))
    assert (done.returncode, things(records)) == (0, THINGS)
    assert (records[0]["line"], records[0]["quote"]) == (3, "Cedar must give 90 days")
    assert {text.splitlines()[0] for text in sent(provider)} == {
        "File: hosting.txt",
        "File: lease.pdf",
        "File: memo.txt",
    }


def test_things_are_instances_of_a_class():
    result = rlm.map("Every notice period.", "contracts", schema=Notice, each=True)
    assert things(result.answer) == THINGS and result.answer[0]["result"] == Notice(party="Cedar", days=90)
    assert (result.records, result.coverage.items) == (4, 3)
    assert list(result.to_frame()["days"]) == [90, 30, 60, 30]


def test_by_page_gives_a_record_for_every_page():
    result = rlm.map("The notice period.", "contracts/lease.pdf", fields=FIELDS, by="page", cite=True)
    assert [(each["page"], each["result"] and each["result"]["days"]) for each in result.answer] == [
        (1, 30),
        (2, None),
        (3, 60),
    ]


def test_a_long_document_is_read_in_parts_that_know_its_opening_and_need_no_merge(tmp_path, provider):
    lines = [
        f"P{n} must give {n} days." if n % 700 == 0 else "Filler, and more of the same filler." for n in range(1, 4001)
    ]
    (tmp_path / "long.txt").write_text("\n".join(["Between Acme and Birch", *lines[1:]]))
    result = rlm.map("Every notice period.", "long.txt", fields=FIELDS, each=True)
    assert [(each["line"], each["result"]["days"]) for each in result.answer] == [(n, n) for n in range(700, 4001, 700)]
    assert len(provider.requests) > 5 and {seen.model for seen in provider.requests} == {"bulk"}
    assert all(text.startswith("File: long.txt\n") and "Between Acme and Birch" in text for text in sent(provider))


def test_an_invented_quote_loses_only_its_own_thing_and_is_a_gap(provider):
    def inventing(seen):
        reply = json.loads(analyst(seen))
        reply["found"] += [
            {"quote": quote, "result": {"party": "Dogwood", "days": 5}} for quote in ("File: lease.pdf",)
        ]
        return json.dumps(reply)

    provider.script = inventing
    result = rlm.map("Every notice period.", "contracts/lease.pdf", fields=FIELDS, each=True)
    *good, gap = result.answer
    assert (result.status, things(good), gap["result"]) == ("partial", THINGS[1:], None)
    assert "was not in the item's text" in gap["error"]
    provider.script = analyst
    assert things(rlm.resume(result.run_id).answer) == THINGS[1:]


def test_a_thing_that_is_listed_twice_but_is_there_once_has_one_record(provider):
    provider.script = lambda seen: json.dumps({"found": 2 * json.loads(analyst(seen))["found"]})
    assert (
        things(rlm.map("Every notice period.", "contracts/hosting.txt", fields=FIELDS, each=True).answer) == THINGS[:1]
    )


@pytest.mark.parametrize(
    ("given", "types"),
    [
        ("party, days int,fee FLOAT, open bool, due date", ["string", "integer", "number", "boolean", "string"]),
        ("party: who gives it, in full; days int: how long", ["string", "integer"]),
        (["party", "days: int"], ["string", "integer"]),
        ({"party": str, "days": int}, ["string", "integer"]),
    ],
)
def test_fields_may_each_be_null(given, types):
    fields = fields_schema(given)["properties"]
    assert list(fields)[:2] == ["party", "days"] and [field["type"] for field in fields.values()] == [
        [kind, "null"] for kind in types
    ]


@pytest.mark.parametrize(
    ("listed", "lines"),
    [
        ([("Acme", "30 days"), ("Birch", "30 days")], [1, 2]),
        ([("Cedar", "90 days"), ("Dell", "30 days")], [3, 4]),
        ([("Cedar", "90 days"), ("Elm", "90 days"), ("Cedar", "90 days")], [3, 3]),
    ],
)
def test_a_quote_that_is_there_many_times_is_placed_by_the_order_of_the_things(provider, tmp_path, listed, lines):
    (tmp_path / "terms.txt").write_text("Acme: 30 days\nBirch: 30 days\nCedar and Elm: 90 days\nDell: 30 days\n")
    provider.script = lambda seen: json.dumps({"found": [{"quote": quote, "result": who} for who, quote in listed]})
    assert [record["line"] for record in rlm.map("Who gives notice?", "terms.txt", each=True).answer] == lines
