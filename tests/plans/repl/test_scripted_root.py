import asyncio
import os
import re
import sysconfig
from pathlib import Path

import pytest

import rlm
from tests.provider import Refuse, Say
from tests.scripts import cell, root, shown, subcalls
from tests.systems import needs_linux

LOG = rlm.Text("boot ok\nthe “ﬁrst”  valve\nburst at noon\nboot ok\n", "app.log")


def ask(provider, *turns, sources=LOG, **options):
    provider.script = root(*turns)
    return rlm.run("What happened?", sources, **options)


@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_a_root_works_through_the_standard_library(provider, api):
    library = Path(sysconfig.get_path("stdlib"))
    provider.script = root(
        "hits = search('heap queue priority heappush')\nprint(hits[0].source)",
        "defs = grep(r'^def heap\\w+\\(', path=hits[0].source)\nprint(defs.total)",
        "names = llm_query_batched(['Name this: ' + hit.text for hit in defs])\ncite(defs[0])",
        "FINAL(names)",
        sub=lambda seen: re.search(r"def (\w+)", seen.prompt)[1],
    )
    result = rlm.run("What does heapq offer?", f"{library}/*.py", root_model=f"{api}:root", subcall_model=f"{api}:sub")

    lines = (library / "heapq.py").read_text().split("\n")
    expected = [(number, line) for number, line in enumerate(lines, 1) if re.match(r"def heap\w+\(", line)]
    assert result.answer == [re.search(r"def (\w+)", line)[1] for _, line in expected]
    assert [(cited.source, cited.line, cited.quote) for cited in result.citations] == [
        (str(library / "heapq.py"), *expected[0])
    ]
    assert (result.status, result.usage.calls, result.coverage.ok) == ("complete", 4 + len(expected), len(expected))
    assert result.usage.cost_usd == pytest.approx(sum(sent + 5 * got for _, sent, got in provider.billed) / 1e6)
    assert {seen.api for seen in provider.requests} == {api}
    assert max(len(seen.raw) for seen in provider.requests) < 8000
    assert (b"cache_control" in provider.requests[0].raw) == (api == "anthropic")


def test_the_root_sees_no_corpus_text_and_its_history_only_grows(provider):
    ask(provider, "print(1)", "print(2)", "FINAL(1 + 2)")
    first, second, third = provider.requests
    assert b"valve" not in third.raw and '"app.log"' in first.prompt
    assert (second.messages[:1], third.messages[:3]) == (first.messages, second.messages)


def test_a_flawed_reply_is_explained_and_three_in_a_row_fail(provider):
    result = ask(
        provider, Say(None), Say("FINAL(1)"), "print(1)", Say("```repl\nx"), Say("Hm."), Say("<think>x</think>")
    )
    told = shown(provider)
    assert ["was empty" in told[1], "only when it is run" in told[2], "never closed" in told[4]] == [True] * 3
    assert (result.status, result.stop_reason, result.answer, len(told)) == ("failed", "no_progress", None, 6)


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ('FINAL("f(x) = (a+b)")', "f(x) = (a+b)"),
        ("found = {'n': [1, None]}\nFINAL_VAR('found')", {"n": [1, None]}),
        ("answer['content'] = 0\nanswer['ready'] = True", 0),
        ("SUBMIT([line for line in docs[0].lines() if 'noon' in line])", ["burst at noon"]),
        ("FINAL([(piece.line, piece.text) for piece in chunks(30)][1])", [3, "burst at noon\nboot ok\n"]),
        ("FINAL(context[:23])", "=== app.log ===\nboot ok"),
        ("FINAL([grep('boot', 1).total, rank('noon', ['a', 'at noon'])])", [2, ["at noon"]]),
    ],
)
def test_the_answer_arrives_intact(provider, code, answer):
    assert ask(provider, code).answer == answer


@needs_linux
def test_the_root_recovers_from_its_mistakes(provider, configure):
    configure(sandbox={"cell_seconds": 0.5})
    mistakes = ["kept = 1\ncontext = llm_query = None", "ctx", "FINAL_VAR('nothing')", "while True: pass"]
    result = ask(provider, *mistakes, "import os; os._exit(1)", "FINAL(llm_query(context[4:11]))")
    told = shown(provider)
    assert "llm_query" in told[2] and "kept" in told[2]
    assert "nothing" in told[3] and "0.5" in told[4] and "kept" in told[5]
    assert (result.status, result.answer) == ("complete", "APP.LOG")


def test_printing_the_corpus_shows_its_head_and_tail(provider):
    ask(provider, "print(context)", "FINAL(1)", sources=rlm.Text("HEAD" + "x" * 10_000_000 + "TAIL"))
    assert re.search(r"HEAD.*9,99\d,\d{3}.*TAIL", shown(provider)[1], re.DOTALL)
    assert len(shown(provider)[1]) < 9000


@pytest.mark.parametrize("max_turns", [3, 30])
def test_when_every_cell_fails_there_is_no_answer(provider, max_turns):
    result = ask(provider, "1 / 0", max_turns=max_turns)
    assert (result.status, result.answer) == ("failed", None)
    assert "ZeroDivisionError" in result.message


@pytest.mark.parametrize("closing", [cell("FINAL(f'about {n}')"), "about 2"])
def test_at_the_turn_limit_the_best_answer_is_partial(provider, closing):
    result = ask(provider, "n = 1", "n += 1", Say(closing), max_turns=2)
    assert "last turn" in shown(provider)[2]
    assert (result.status, result.stop_reason, result.answer) == ("partial", "max_turns", "about 2")


@needs_linux
def test_a_long_history_is_compacted_to_fit(provider, configure):
    configure(models={"root": {"input_price": 1, "output_price": 5, "context_window": 6000}})
    provider.script = lambda seen: cell("n = globals().get('n', 0) + 1\nprint('x' * 2000)\nif n == 20: FINAL(n)")
    assert rlm.run("What happened?", LOG).answer == 20
    assert max(len(seen.raw) for seen in provider.requests) < 6000 * 3
    assert "What happened?" in provider.requests[-1].messages[0]["content"]
    assert (
        "n: int" in provider.requests[-1].messages[0]["content"]
        or "n = " in provider.requests[-1].messages[0]["content"]
    )


@needs_linux
def test_a_history_that_the_provider_finds_too_long_is_shrunk(provider):
    def script(seen):
        if len(seen.raw) > 25_000:
            return Refuse(400, "This model's maximum context length is 6000 tokens", "context_length_exceeded")
        return cell("n = globals().get('n', 0) + 1\nprint('x' * 5000)\nif n == 9: FINAL(n)")

    provider.script = script
    assert rlm.run("What happened?", LOG).answer == 9


def test_an_answer_outside_the_schema_is_handed_back(provider):
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    result = ask(provider, "FINAL({'count': 'two'})", "FINAL('{\"count\": 2}')", schema=schema)
    assert "$.count: 'two' is not of type 'integer'" in shown(provider)[1]
    assert result.answer == {"count": 2}


@pytest.mark.parametrize("schema", [{"type": "nonsense"}, {"$ref": "other.json"}, "missing.json"])
def test_a_bad_schema_costs_nothing(provider, schema):
    with pytest.raises(rlm.RLMError, match="The schema"):
        ask(provider, "FINAL(1)", schema=schema)
    assert provider.count == 0


def test_only_stored_text_is_cited(provider):
    result = ask(
        provider, "cite('burst at midnight')", "cite('\"first\" valve burst')\ncite(grep('boot')[1])\nFINAL(1)"
    )
    assert "not in the corpus" in shown(provider)[1]
    assert [(cited.line, cited.quote) for cited in result.citations] == [(2, "“ﬁrst”  valve\nburst"), (4, "boot ok")]
    assert all(LOG.body[cited.start : cited.end] == cited.quote for cited in result.citations)


def test_a_reply_with_no_usage_has_an_unknown_cost(provider):
    result = ask(provider, Say(cell("FINAL(1)"), usage=None))
    assert (result.answer, result.usage.cost_usd) == (1, None)
    assert result.usage.output_tokens == provider.requests[0].max_tokens


def test_a_run_keeps_its_versions_and_the_next_gets_the_new(provider, tmp_path):
    (tmp_path / "a.log").write_text("old valve")
    (tmp_path / "b.log").write_text("gone valve")

    def edit_meanwhile(seen):
        (tmp_path / "a.log").write_text("new valve")
        with rlm.World() as world:
            other = world.session(world.sessions().sessions[0].session_id)
            other.load(tmp_path)
            other.search("valve")
        return cell("FINAL(sorted(hit.text for hit in search('valve')))")

    first = ask(provider, edit_meanwhile, sources=tmp_path)
    os.remove(tmp_path / "b.log")
    second = ask(provider, "FINAL([hit.text for hit in search('valve')])", sources=tmp_path)
    assert (first.answer, second.answer) == (["gone valve", "old valve"], ["new valve"])
    assert first.session_id == second.session_id


def test_asking_again_reuses_the_documents_and_the_index(provider, tmp_path):
    (tmp_path / "a.log").write_text("valve")
    labels = []
    listen = lambda event: labels.append(getattr(event, "label", ""))  # noqa: E731
    first = ask(provider, "FINAL(search('valve')[0].doc_id)", sources=tmp_path, on_event=listen)
    assert "Indexing" in labels
    labels.clear()
    assert ask(provider, "FINAL(search('valve')[0].doc_id)", sources=tmp_path, on_event=listen).answer == first.answer
    assert "Indexing" not in labels


def test_flags_beat_a_sessions_hints_which_beat_the_config(provider, world):
    hints = {"subcall_model": "anthropic:bulk", "bulk_model": "anthropic:sub"}
    world.session("hinted", config={"model_hints": hints}).load(LOG)
    ask(
        provider,
        "llm_query('a'); FINAL(llm_query('b', 'bulk'))",
        sources=(),
        session="hinted",
        bulk_model="openai:bulk",
    )
    assert [(seen.api, seen.model) for seen in provider.requests] == [
        ("openai", "root"),
        ("anthropic", "bulk"),
        ("openai", "bulk"),
    ]


def test_depth_zero_allows_no_subcall(provider):
    ask(provider, "llm_query('a')", "FINAL(1)", max_depth=0)
    assert subcalls(provider) == [] and "llm_query" not in provider.requests[0].system
    assert "turned off" in shown(provider)[1]


def test_the_code_is_confined(provider, tmp_path):
    (tmp_path / "private").write_text("x")
    keys = "[name for name in os.environ if 'KEY' in name]"
    code = f"import os\ntry: open({str(tmp_path / 'private')!r})\nexcept OSError: FINAL({keys})"
    assert ask(provider, code, "FINAL('read it')").answer == []


def test_run_works_inside_a_running_loop_and_equals_arun(provider):
    provider.script = root("FINAL(llm_query('hi'))")

    async def notebook():
        return rlm.run("q", LOG), await rlm.arun("q", LOG)

    blocking, awaited = asyncio.run(notebook())
    assert blocking.answer == "HI"
    assert blocking.model_dump(exclude={"run_id"}) == awaited.model_dump(exclude={"run_id"})
