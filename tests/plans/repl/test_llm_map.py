import pytest

import rlm
from tests.plans.map.analyst import analyst
from tests.scripts import root, shown

LEASE = rlm.Text("Terms\nAcme must give 30 days.\nRent is due monthly.\nAcme must give 30 days.\n", "lease.txt")
HOSTING = rlm.Text("Hosting\n\nCedar must give 90 days.\n", "hosting.txt")


def cited(result):
    return [(each.source, each.line, each.quote) for each in result.citations]


@pytest.mark.parametrize("sandbox", ["auto", "monty"])
@pytest.mark.parametrize("items", ["docs", "chunks(1000)"])
def test_each_thing_comes_with_evidence_that_cites_its_own_place(provider, sandbox, items):
    code = (
        f"found = [one for some in llm_map({items}, 'Notices?', schema='party, days int', each=True) for one in some]"
    )
    provider.script = root(
        f"{code}\nprint(len(found))", "FINAL([f\"{one['result']['days']} {cite(one)}\" for one in found])", sub=analyst
    )
    result = rlm.run("Notices?", [LEASE, HOSTING], sandbox=sandbox)
    assert result.status == "complete", result.message
    assert result.answer == ["30 [1]", "30 [2]", "90 [3]"]
    assert cited(result) == [
        ("lease.txt", 2, "Acme must give 30 days"),
        ("lease.txt", 4, "Acme must give 30 days"),
        ("hosting.txt", 3, "Cedar must give 90 days"),
    ]


def test_a_result_can_come_with_its_checked_quote(provider):
    code = "found = llm_map(list(docs[0].lines()), 'Notice?', schema='party, days int', cite=True)\nprint(found)"
    provider.script = root(code, "cite(found[2])\nFINAL(found)", sub=analyst)
    result = rlm.run("Notice?", HOSTING)
    assert result.answer == [
        None,
        None,
        {"result": {"party": "Cedar", "days": 90}, "quote": "Cedar must give 90 days", "item": 2},
    ]
    assert cited(result) == [("hosting.txt", 3, "Cedar must give 90 days.")]


def test_labels_keep_their_descriptions_and_a_would_be_schema_is_refused(provider):
    calls = (
        "llm_map(['login'], 'Team?', schema={'team': 'string'})",
        "print(llm_map(['login'], 'Team?', {'billing': 'money', 'auth': 'access'}, multi=True))",
    )
    provider.script = root(*calls, "FINAL('done')", sub=analyst)
    rlm.run("Team?", HOSTING)
    assert "Write schema=team" in shown(provider)[1] and "[['auth']]" in shown(provider)[2]
    assert any("- auth: access" in seen.system for seen in provider.requests)


def test_a_dear_map_gives_its_estimate_first_and_the_same_again_on_resume(provider):
    code = "print(len(llm_map([f'login {n} ' * 40 for n in range(1500)], 'Team?', ['billing', 'auth'])))"
    provider.script = root("print(len(docs))", code, code, "FINAL('done')", sub=analyst)
    stopped = rlm.run("Team?", HOSTING, max_cost=0.7, max_turns=2)
    assert "These 1,500 items would cost about $0." in shown(provider)[2]
    before = len(shown(provider))
    result = rlm.resume(stopped.run_id, max_cost=50, max_turns=9)
    assert (result.status, result.coverage.ok, len(shown(provider)) - before) == ("complete", 1500, 2)
