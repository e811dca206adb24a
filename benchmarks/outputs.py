"""Scores what the hooks let a model see of real tools' output: python -m benchmarks.outputs [SET...]

The outputs are in tests/digest/outputs.tar.xz. outputs.json, beside it, gives each one's tool, command and set, and the
strings that a reader needs from it.
"""

import io
import json
import os
import re
import sys
import tarfile
import uuid
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import CHECKOUT, announce, scratch
from rlm.hooks.entry import run_hook

_FOLDER = CHECKOUT / "tests" / "digest"
CASES = json.loads((_FOLDER / "outputs.json").read_text(encoding="utf-8"))
_OWN_WORDS = r"…|^\[(\d+ lines have|differs from|followed by)|\[masked\]|By (code|file):|^[\d,]+x "
_SHOWN_CHARS, _PREVIEW_CHARS = 30_000, 2000


@cache
def outputs() -> dict[str, str]:
    with tarfile.open(_FOLDER / "outputs.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read().decode() for member in archive}


def seen(text: str, command: str, folder: Path) -> str:
    """What reaches the model in Claude Code, in a new conversation."""
    response = {"stdout": text[:_SHOWN_CHARS], "stderr": "", "interrupted": False}
    if len(text) > _SHOWN_CHARS:
        (folder / "saved").write_bytes(text.encode())
        response["persistedOutputPath"] = str(folder / "saved")
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}
    payload = json.dumps({"session_id": str(uuid.uuid4()), "cwd": str(folder), **call}).encode()
    with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(payload))), redirect_stdout(io.StringIO()) as reply:
        run_hook(["claude-code", "posttooluse"])
    if reply.getvalue():
        return json.loads(reply.getvalue())["hookSpecificOutput"]["updatedToolOutput"]["stdout"]
    return text if len(text) <= _SHOWN_CHARS else text[:_PREVIEW_CHARS]


def lost(needs: list[str], shown: str) -> list[str]:
    """White space aside."""
    return [need for need in needs if " ".join(need.split()) not in " ".join(shown.split())]


def misleading(text: str, command: str, shown: str) -> list[str]:
    """The false claims that a program can find: lines altered, moved or called the same, and a false total."""
    lines, faults = text.split("\n"), []
    for opening, number in re.findall(r"(.*)\n\[followed by the same lines as .*\(L(\d+)\)\]", shown):
        if _first_after(lines, lines.index(opening)) != _first_after(lines, int(number) - 1):
            faults.append(f"{opening} is not as L{number}")
    if re.match(r"\[rlm digest.*\ntest output: .* lines\n", shown):
        ahead = iter(lines)
        quoted = (line for line in shown.split("\n")[2:-2] if line.strip() and not re.search(_OWN_WORDS, line))
        faults += [f"{line} is not in its place" for line in quoted if line not in ahead][:1]
    if "[rlm digest" in shown and re.search(r"\| *(head|tail)\b", command) and "may not be totals" not in shown:
        faults.append("counts are not said to be of a part")
    return faults


def _first_after(lines: list[str], at: int) -> list[str]:
    return [line for line in lines[at + 1 : at + 12] if line.strip()][:2]


def main() -> None:
    announce()
    with scratch() as (folder, env), patch.dict(os.environ, env, clear=True):
        for chosen in sys.argv[1:] or sorted({case["set"] for case in CASES.values()}):
            cases = {name: case for name, case in CASES.items() if case["set"] == chosen}
            held = misled = replaced = before = after = 0
            for name, case in cases.items():
                text = outputs()[name]
                shown = seen(text, case["command"], folder)
                missing, faults = lost(case["keep"], shown), misleading(text, case["command"], shown)
                held, misled = held + (not missing), misled + bool(faults)
                replaced, before, after = replaced + ("[rlm digest" in shown), before + len(text), after + len(shown)
                print(f"  {name}: {len(text):,} to {len(shown):,}", *missing, *faults, sep="; ")
            print(
                f"{chosen}: {held} of {len(cases)} hold what was needed, {misled} mislead, "
                f"{replaced} were replaced; {before:,} characters became {after:,}"
            )


if __name__ == "__main__":
    main()
