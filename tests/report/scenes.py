"""Runs that the report's tests share, and ways to look into a page."""

import html
import json
import re

import rlm
from rlm.report.page import render
from rlm.runs.spec import Limits, RunSpec
from rlm.store import runs
from rlm.world.workspace import Workspace
from tests.provider import Refuse
from tests.scripts import cell

# Were any of it taken for markup, it would set window.hacked or ask for a file.
HOSTILE = (
    "</script></pre></title><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
    "\"'><svg onload=window.hacked=1><link rel=stylesheet href=x.css><!--<script>{{7*7}}"
)


def page(run="last"):
    with Workspace() as world:
        return render(world.store, run)


def words(markup, section=None):
    """The text of a page, or of one of its sections."""
    pattern = f'<section id="{section}">.*?</section>' if section else "<main.*</main>"
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.search(pattern, markup, re.DOTALL)[0])).split())


def data(markup):
    return json.loads(re.search('id="data">(.*?)</script>', markup, re.DOTALL)[1])


def family(provider, text="plain"):
    """A root whose first cell fails, whose sub-call is retried, and which has a child. `text` is everywhere."""
    refusals = [Refuse(503, f"busy {text}")]
    turns = [
        f"print({text!r})\n1 / 0",
        f"print(llm_query_batched([{'one ' + text!r}]), rlm_query({'dig ' + text!r}))",
        f"cite({'the valve burst ' + text!r})\nFINAL({'It burst. ' + text!r})",
    ]

    def script(seen):
        if seen.model == "root":
            return f"Thinking {text}\n{cell(turns[seen.turn])}"
        if seen.system:
            return cell("FINAL(llm_query('deep', model='bulk'))")
        return refusals.pop() if refusals else f"said {text}"

    provider.script = script
    log = rlm.Text(f"boot ok\nat noon the valve burst {text} loudly\nshut down\n", f"app {text}.log")
    return rlm.run(f"What happened? {text}", log)


def crowd(count, failing=()):
    """A stored map that died after so many calls, written straight to the store."""
    setup = RunSpec(plan="map", models=dict.fromkeys(("root", "subcall", "bulk"), "m"), limits=Limits())
    with Workspace() as world:
        store, session_id = world.store, world.session("crowd").id
        run_id = runs.create(store, session_id, "Label each", setup.model_dump_json(), [])
        began = runs.get(store, run_id).created_at
        with store.transaction():
            for n in range(count):
                state, error = ("refused", "Overloaded.") if n in failing else ("ok", None)
                facts = (state, True, 100, 10, 0.001, began + n / 10, began + n / 10 + 1, "end", error)
                row = runs.CallRow(
                    "root", "bulk", "m", *facts, f"item {n}; {'lorem ' * 100}", f"reply {n}", "[]", 0, None
                )
                runs.add_call(store, run_id, str(n), 0, row)
    return run_id
