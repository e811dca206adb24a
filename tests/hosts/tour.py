"""One conversation that takes any of the five hosts through all that rlm does there, and what must come of it."""

import re
from collections.abc import Iterator
from pathlib import Path

from tests.hosts.other_server import PIXEL
from tests.hosts.others import Host
from tests.hosts.scenes import log
from tests.hosts.script import Call, Part, Script, cue

FILES = {
    "mid.log": log(18_000, "mid"),
    "big.log": log(300_000, "big"),
    "failing.log": log(300_000, "failing"),
    "read.log": log(18_000, "read"),
    "long.log": log(80_000, "long"),
    "served.log": log(18_000, "served"),
    "child.log": log(18_000, "child"),
    "wide.txt": "".join(
        f"entry {n:04} wanted {' '.join(f'w{n * k % 997:03}' for k in range(1, 85))}\n" for n in range(110)
    ),
}
MEASURED = {
    "small": "Shell, 6 bytes",
    "mid": "Shell, 18 KB",
    "big": "Shell, 300 KB",
    "failing": "Shell, 300 KB, exit 3",
    "read": "Read, 18 KB",
    "long": "Read, 80 KB",
    "search": "Search, 48 KB",
    "served": "MCP, 18 KB",
}
REQUEST = "Find the mismatch."
BRIEF = b"This task shares rlm session"
_ERROR = "ERROR checksum mismatch in "


def furnish(project: Path) -> None:
    for name, text in FILES.items():
        (project / name).write_text(text)


def outputs(host: Host) -> Part:
    """The calls that are made both with rlm and without."""
    results = {}
    calls = [
        # On a busy machine, OpenCode and Qwen Code can lose what a command prints just before it exits.
        host.shell("small", "echo small; sleep 1"),
        host.shell("mid", "cat mid.log; sleep 1"),
        host.shell("big", "cat big.log; sleep 1"),
        host.shell("failing", "cat failing.log; sleep 1; exit 3"),
        host.read("read", "read.log"),
        host.read("long", "long.log"),
        host.mcp("served", "other", "report", name="served.log"),
        host.mcp("pictured", "other", "report", name="served.log", image=True),
    ]
    if host.search_tool:
        calls.append(Call("search", host.search_tool, {"pattern": "wanted"}))
    for call in calls:
        results[call.label] = yield call
    return results


def play(host: Host) -> Script:
    def main() -> Part:
        results = yield from outputs(host)
        mid = results["mid"]
        yield host.mcp("peek", "rlm", "rlm_docs_peek", doc_id=mid.doc_id, start_line=170, end_line=178)
        yield host.mcp("peek end", "rlm", "rlm_docs_peek", doc_id=results["big"].doc_id, start_line=5769, end_line=5769)
        yield host.mcp("find", "rlm", "rlm_search_query", query="checksum mismatch mid")
        if command := re.search(r"`(.* peek \w+) --lines A-B`", mid.text):
            yield host.shell("shell peek", f"{command[1]} --lines 170-178; sleep 1")
        yield host.read("range", "read.log", **host.range)
        if host.write_tool:
            path = {host.read_tool[1]: str(host.project / "read.log")}
            yield Call("overwrite", host.write_tool[0], path | {host.write_tool[1]: "gone"})
        yield from host.delegate("delegate", f"Look. {cue('child')}")
        yield host.mcp("list", "rlm", "rlm_docs_list")

    def child() -> Part:
        yield host.mcp("child list", "rlm", "rlm_docs_list")
        yield host.shell("child", "cat child.log; sleep 1")
        if host.nests:
            yield from host.delegate("delegate again", f"Look. {cue('grandchild')}")
        yield from host.finish()

    def grandchild() -> Part:
        yield host.mcp("grandchild list", "rlm", "rlm_docs_list")

    return host.converse(REQUEST, main=main(), child=child(), grandchild=grandchild())


def resume(host: Host) -> Script:
    return host.converse("Go on.", resume=True, again=(call for call in ()))


def checks(host: Host, bare: Script, run: Script, resumed: Script | None) -> Iterator[tuple[str, bool]]:
    got = run.results

    def said(label: str) -> str:
        return got[label].text if label in got else ""

    def pictured(script: Script) -> bool:
        return any(PIXEL.encode() in request.raw for request in script.requests)

    digests = [label for label in MEASURED if "[rlm digest." in said(label)]
    mid, big, failing = got["mid"], got["big"], got["failing"]
    yield "a small output passes", "small" in said("small") and "small" not in digests
    yield "large outputs become digests", {"mid", "big", "served"} & {*got} <= {*digests}
    yield "a file that the host shows whole passes", "read" not in digests
    yield (
        "no digest is larger than the host's own result",
        all(got[one].size <= bare.results[one].size for one in digests),
    )
    yield "a digest shows the error", f"{_ERROR}mid" in mid.text
    whole = f"{_ERROR}big" in big.text and "job 005768" in said("peek end")
    yield "300 KB is stored whole, or said to be cut", whole != ("The host cut this output" in big.text)
    yield "a success says so", "succeeded" in mid.text and "succeeded" in big.text
    yield "a failure says so", "succeeded" not in failing.text and bool(re.search("(status|Code:) 3", failing.text))
    if pictured(bare):
        yield "an image is not lost", pictured(run)
    named = re.search(r"[\w-]*rlm_docs_peek", mid.text)
    yield (
        "the digest names the host's tool",
        bool(named) and named[0] == host.mcp_name.format("rlm", "rlm_docs_peek").split("/")[-1],
    )
    yield "the handle reads back through the server", f"{_ERROR}mid" in said("peek")
    yield "a search with no session finds it", mid.doc_id in said("find")
    yield "the digest's shell command reads it", f"{_ERROR}mid" in said("shell peek")
    yield "a ranged read passes", "job 000100" in said("range") and "rlm digest" not in said("range")
    if host.briefs:
        yield "a child is told of the session", any(BRIEF in request.raw for request in run.by_part["child"])
    yield "a child sees the parent's output", mid.doc_id in said("child list")
    yield "the parent sees the child's output", "child" in got and got["child"].doc_id in said("list")
    if host.nests:
        yield "a child's child shares the session", mid.doc_id in said("grandchild list")
    if resumed:
        note = rb"s notes on this conversation.{0,200}" + REQUEST.encode() + rb".{0,600}Exit code 3"
        yield "a resumed conversation gets its notes", any(re.search(note, one.raw) for one in resumed.requests)
    yield "no hook had a fault", not (host.home / ".rlm/hook-faults.jsonl").exists()
