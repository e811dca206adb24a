import json
import re

import pytest

import rlm
from rlm.report import text, tree
from rlm.report.passages import passage
from rlm.runs.excerpts import head_and_tail
from rlm.runs.trajectory import trajectory
from rlm.store import documents, runs
from rlm.world.workspace import Workspace
from tests.provider import Refuse, Say
from tests.report.scenes import HOSTILE, crowd, data, family, page, words
from tests.scripts import mapping, root

KEY = "ghp_" + "Zq7x" * 9
PEM = (
    "-----BEGIN PRIVATE KEY-----\n"
    + "".join(f"{'Qk9EWQ' * 10}{n:04}\n" for n in range(40))
    + "-----END PRIVATE KEY-----"
)


def shape(nodes):
    return [(n["label"], [each["state"] for each in n["attempts"]], *shape(n.get("children", []))) for n in nodes]


def marks(markup):
    return re.findall("<mark>(.*?)</mark>", markup)


@pytest.mark.slow
def test_calls_hang_under_the_turns_and_children_that_made_them(provider, world):
    result = family(provider, f"{HOSTILE} {KEY}")
    markup = page()

    first, second, third = shape(data(markup)["nodes"])
    assert (first, third) == (("Turn 1", ["ok"]), ("Turn 3", ["ok"]))
    assert second[2][1] == ["refused", "ok"]
    assert second[3] == ("Child", [], ("Turn 1", ["ok"], ("deep", ["ok"])))
    assert "3 sub-calls" in words(markup, "turns") and "ZeroDivisionError" in words(markup, "turns")
    assert re.search(r"1 of 7 attempts failed.*HTTP 503.* 1 1 .*error in turn 1", words(markup, "failures"))
    assert f"Cost: ${result.usage.cost_usd:.4f} of $5.00" in words(markup, "cost")
    assert "Zq7x" not in markup and "<img" not in markup and markup.count("</script>") == 2
    assert f"It burst. {HOSTILE} [masked]" in words(markup, "answer")
    refused, retry = trajectory(world.store, "last").calls[2:4]
    assert (retry.retry_of, retry.turns, retry.by_code) == (refused.id, [2], True)


@pytest.mark.parametrize(
    ("line", "quote", "marked"),
    [
        (f"a {KEY} then the valve burst, {KEY}", "valve burst", "valve burst"),
        (f"login with {KEY} failed", KEY[8:] + " failed", "[masked] failed"),
        (f"login with {KEY} failed", "with " + KEY[:12], "with [masked]"),
        ("db password=Zq7xZq7x9 set", "Zq7xZq7x9", "[masked]"),
        (f"{PEM}\nvalve burst", "valve burst", "valve burst"),
    ],
)
def test_a_passage_is_masked_whole_before_it_is_cut_and_highlighted(provider, line, quote, marked):

    provider.script = lambda seen: json.dumps({"answer": "yes", "quote": quote})
    (cited,) = rlm.run("valve login db?", rlm.Text(f"boot\n{line}\nend\n", "a.log"), plan="lookup").citations
    with Workspace() as world:
        found = passage(world.store, cited)
    assert [(each.number, each.quoted) for each in found.lines if each.quoted] == [(cited.line, marked)]
    assert not re.search("Zq7x|Qk9EWQ", repr([found.quote, found.lines]))


@pytest.mark.parametrize("secret", [KEY, PEM], ids=["token", "key"])
def test_a_credential_that_was_cut_before_it_was_stored_leaves_no_part(secret):
    for padding in range(0, 120, 7):
        whole = f"{'a ' * padding}{secret} {'b ' * 500}{secret} {'c ' * (padding // 2)}"
        assert not re.search("Zq7x|Qk9EWQ", text.masked(head_and_tail(whole, 300)))


def test_a_map_shows_its_counts_audit_failures_and_first_records(provider, tmp_path):
    rows = "".join(f"{n},{'odd' if n == 205 else 'fine'} {n},hunter2x,private\n" for n in range(210))
    (tmp_path / "t.csv").write_text(f"id,body,password,email\n{rows}")
    provider.script = mapping(lambda item: "nonsense" if "odd" in item else "good")
    rlm.map("Grade it", tmp_path / "t.csv", labels=["good", "bad"], column=["Body", "password"], audit=5)
    markup = page()

    answer = words(markup, "answer")
    assert "good 209 100%" in answer and "5 of 5 items" in answer and "Records 210" in answer
    assert "fine 209" in answer and not re.search("hunter2x|private", markup)
    assert re.search(r"no result 1 of 210 .* t\.csv:207 body: odd 205", words(markup, "failures"))
    assert 'id="turns"' not in markup


def test_a_maps_quote_of_a_bare_credential_is_masked(provider):
    provider.script = mapping(lambda item: {"result": "x", "quote": item.split("=")[1]}, whole=True)
    rlm.map("Label", [rlm.Text("password=hunter2x\nvalve=burst", "a.log")], by="line", labels=["x", "y"], cite=True)
    assert marks(page()) == ["[masked]", "burst"]


def test_a_running_run_shows_its_calls_in_flight_and_a_failed_one_its_cause(provider):
    pages = []
    provider.script = lambda seen: pages.append(page()) or Refuse(401, "bad key")
    with pytest.raises(rlm.RLMError):
        rlm.run("valve?", rlm.Text("the valve burst", "a.log"), plan="lookup")

    assert "still going" in words(pages[0]) and "No call has failed so far" in words(pages[0])
    assert shape(data(pages[0])["nodes"])[0][1] == ["sent"]
    assert "failed lookup plan" in words(page()) and "The run gave no answer" in words(page())


def test_an_unknown_cost_is_not_shown_as_nothing_and_a_deleted_document_leaves_its_quote(provider, world):
    provider.script = lambda seen: Say('{"answer": "It burst", "quote": "valve burst"}')
    result = rlm.run("valve?", rlm.Text("at noon the valve burst", "a.log"), plan="lookup", model="openai:unpriced")
    assert "cost unknown" in words(page()) and "of 2,000,000" in words(page(), "cost") and "$" not in words(page())
    assert "at noon" in words(page(), "answer")

    documents.delete(world.store, result.session_id, runs.document_seqs(world.store, result.run_id))
    markup = page()
    assert marks(markup) == ["valve burst"] and "at noon" not in words(markup, "answer")
    assert "1 document that the run had has since been deleted" in words(markup, "corpus")


@pytest.mark.slow
def test_a_resumed_run_keeps_one_tree_and_leaves_the_wait_off_its_clock(provider, world):
    provider.script = root("FINAL(llm_query_batched(['a', 'b', 'c', 'd']))")
    stopped = rlm.run("?", rlm.Text("text", "a.log"), max_calls=4)
    assert stopped.resume_command in words(page()) and "Partial answer" in words(page())
    with world.store.transaction() as connection:
        connection.execute("UPDATE calls SET started_at = started_at - 9000, ended_at = ended_at - 9000")
        connection.execute(
            "UPDATE runs SET resumes = json_set(resumes, '$[0][0]', json_extract(resumes, '$[0][0]') - 9000)"
        )
    rlm.resume("last", max_calls=20)

    drawn = data(page())
    assert sorted(node["label"] for node in drawn["nodes"][0]["children"]) == ["a", "b", "c", "d"]
    assert drawn["resumes"][0] <= drawn["nodes"][0]["children"][-1]["attempts"][0]["start"] < 1000


def test_a_page_that_leaves_calls_out_keeps_the_failures_and_says_so(monkeypatch):
    monkeypatch.setattr(tree, "MOST_ATTEMPTS", 20)
    monkeypatch.setattr(tree, "TEXT_CHARS", 4000)
    markup = page(crowd(50, failing=[45]))

    nodes = data(markup)["nodes"]
    assert [node["label"].split(";")[0] for node in nodes] == [f"item {n}" for n in (*range(19), 45)]
    assert [len(node["prompt"]) > 600 for node in nodes] == [False] * 19 + [True]
    assert "20 of 50 attempts" in words(markup) and "cut to 100 characters" in words(markup)
    assert "interrupted" in words(markup) and "rlm resume" in words(markup)
