"""Whole runs on Monty."""

import re

import rlm
from rlm.repl.monty.gaps import GAPS
from tests.plans.repl.test_scripted_root import ask
from tests.scripts import cell, mapping, subcalls
from tests.systems import needs_posix


@needs_posix
def test_only_montys_root_is_told_of_its_gaps(provider):
    ask(provider, "FINAL(1)", sandbox="none")
    ask(provider, "FINAL(1)", sandbox="monty")
    usual, monty = (seen.system for seen in provider.requests)
    whole = re.search(r"The standard library is there.*; the network and the user's files are not.\n\nNames", usual)[0]
    assert monty == usual.replace(whole, f"{GAPS} The network and the user's files are out of reach.\n\nNames")


def test_children_maps_tools_and_citations_work_and_resume_repeats_none(provider):
    notified = []

    def notify(user):
        notified.append(user)
        return {"sent": user}

    work = """
found = [notify(7), llm_query(grep("burst")[0]), llm_map(docs[0].lines(), "Fine?", labels=["yes", "no"])]
found += rlm_query_batched(["Add.", "Add."], contexts=[[1, 2], range(4)])
print(found, cite(grep("burst")[0])["line"], lambda: 0)
"""

    def script(seen):
        if seen.model == "root":
            return "Not yet." if "last turn" in seen.prompt else cell("FINAL(found)" if seen.turn else work)
        if GAPS in seen.system:
            return cell("FINAL(sum(context))")
        return mapping(lambda text: "yes" if "ok" in text else "no")(seen) if "Fine?" in seen.system else "reply"

    provider.script = script
    options = {"tools": {"notify": notify}, "max_depth": 2}
    stopped = rlm.run("q", rlm.Text("ok\nburst\n", "app.log"), sandbox="monty", max_turns=1, **options)
    paid = len(subcalls(provider))
    result = rlm.resume(stopped.run_id, tools=options["tools"], max_turns=3)
    assert result.answer == [{"sent": 7}, "reply", ["yes", "no"], 3, 6]
    assert [citation.quote for citation in result.citations] == ["burst"]
    assert (notified, len(subcalls(provider))) == ([7], paid)
