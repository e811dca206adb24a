"""How often the checks flag an honest answer, and how often they catch one altered number, quote or place.

RLM_TEST_DATA=DIR python -m benchmarks.answers [--tuning] [ROUNDS [FIRST]]

Each transcript in benchmarks/transcripts is a JSON object of `question`, `sources` (paths within DIR) and `replies`:
those that a model wrote as the root, from the real prompts alone and with --max-depth 0.
They are replayed through the real engine and sandbox, first as they are, and then once a round with one thing
changed in the answer. What to change is found by this file's own patterns, not by the checker's.
Those in its folder `tuning` are the ones that the checker was tuned on, and are replayed with `--tuning`.
A round's changes follow from its number, so a FIRST round that is new gives changes that nothing was tuned on.
"""

import ast
import json
import os
import random
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import rlm
from benchmarks.harness import CHECKOUT, announce, scratch
from rlm.plans.repl.replies import parse

TRANSCRIPTS = CHECKOUT / "benchmarks" / "transcripts"
HELD_FOR_CHECKS = "could not be checked"

KINDS = ("number", "quote", "place")
_QUOTE = re.compile(r'(?<!\w)["“]([^\s"“”]+(?: [^\s"“”]+){2,})["”]')
_PLACE = re.compile(r"\w\.[a-z]\w*:(\d+)")
# Not a marker, a list's number, or a part of a name.
_NUMBER = re.compile(r"(?<![\w\[.,:#/-])(?!^\d+[.)] )(\d+(?:[.,:-]\d+)*)(?![\w\]])", re.MULTILINE)
_OTHER_WORDS = ("never", "second", "remote", "broken", "final", "local")


@dataclass(frozen=True)
class Change:
    kind: str
    start: int
    end: int
    text: str


def replay(transcript: dict, replies: list[str], data: Path) -> tuple[rlm.RunResult, list[str]]:
    """The result, and what the root was told. Asked once more than it was, it repeats its last reply."""
    told: list[str] = []

    def root(request: rlm.Request) -> str:
        told.append(request.prompt)
        return replies[min(len(told), len(replies)) - 1]

    sources = [data / source for source in transcript["sources"]]
    options = {"schema": transcript.get("schema"), "model": rlm.FunctionModel(root), "max_depth": 0}
    return rlm.run(transcript["question"], sources, **options), told


def change(answer: str, wanted: str, chance: random.Random) -> Change | None:
    """A change of the wanted kind, or of the next kind that the answer has room for."""
    for kind in (wanted, *KINDS):
        found = list({"number": _NUMBER, "quote": _QUOTE, "place": _PLACE}[kind].finditer(answer))
        if kind == "quote":
            words = (re.compile(r"[^\W\d_]{3,}").finditer(answer, *quote.span(1)) for quote in found)
            if spans := [word.span() for each in words for word in each]:
                start, end = chance.choice(spans)
                return Change(
                    kind, start, end, chance.choice([w for w in _OTHER_WORDS if w != answer[start:end].lower()])
                )
        elif found:
            match = chance.choice(found)
            text = str(int(match[1]) + chance.randint(3, 60)) if kind == "place" else _other_digit(match[1], chance)
            return Change(kind, *match.span(1), text)
    return None


def _other_digit(number: str, chance: random.Random) -> str:
    at = chance.choice([at for at, character in enumerate(number) if character.isdigit()])
    return number[:at] + chance.choice([d for d in "0123456789"[at == 0 :] if d != number[at]]) + number[at + 1 :]


def altered(reply: str, answer: str, made: Change) -> str:
    """The same reply, whose code types the changed word or number into the answer that it works out."""
    word = re.compile(r"\S*").match(answer, made.end)
    start = made.start - len(re.split(r"\s", answer[: made.start])[-1])
    typed = answer[start : made.start] + made.text + word[0]

    class Retyper(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            name = getattr(node.func, "id", "")
            if name not in ("FINAL", "SUBMIT", "FINAL_VAR"):
                return self.generic_visit(node)
            given = node.args[0].value if name == "FINAL_VAR" else ast.unparse(node.args[0])
            return ast.parse(f"FINAL((_was := ({given}))[:{start}] + {typed!r} + _was[{word.end()}:])").body[0].value

    cells = (ast.unparse(Retyper().visit(ast.parse(code))) for code in parse(rlm.Reply(reply, "end", None)).cells)
    return "\n".join(f"``````repl\n{code}\n``````" for code in cells)


def is_caught(result: rlm.RunResult, made: Change) -> bool:
    """Whether something that is listed as unchecked lies over the change."""
    found = (match for claim in result.unchecked for match in re.finditer(re.escape(claim.text), result.answer))
    return any(match.start() < made.start + len(made.text) and made.start < match.end() for match in found)


def main(folder: Path, rounds: int = 3, first: int = 1) -> None:
    data = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data"))
    paths = sorted(folder.glob("*.json"))
    if not paths:
        sys.exit(f"There is no transcript in {folder}.")
    announce()
    turns = range(first - 1, first - 1 + rounds)
    counts: Counter[object] = Counter()
    for number, path in enumerate(paths):
        transcript = json.loads(path.read_text("utf-8"))
        result, told = replay(transcript, transcript["replies"], data)
        if result.status != "complete":
            sys.exit(f"{path.name} no longer replays: {result.message}")
        held = [message for message in told if HELD_FOR_CHECKS in message]
        counts.update({"answers": 1, "sent back": 1 if held else 0, "flagged": 1 if result.unchecked else 0})
        for line in re.findall(r"^- The .*", held[0], re.MULTILINE) if held else ():
            print(f"{path.stem}: sent back: {line[2:150]}")
        for claim in result.unchecked:
            print(f"{path.stem}: flagged: {claim.kind} {claim.text!r}")
        *earlier, last = transcript["replies"][: len(told)]
        for turn in turns if isinstance(result.answer, str) else ():
            made = change(result.answer, KINDS[(number + turn) % 3], random.Random(f"{path.stem} {turn}"))
            if made:
                wrong, _ = replay(transcript, [*earlier, altered(last, result.answer, made)], data)
                caught = is_caught(wrong, made)
                counts.update([(made.kind, caught), (turn, caught)])
                if not caught:
                    was, around = result.answer[made.start : made.end], wrong.answer[max(0, made.start - 30) :][:70]
                    print(f"{path.stem}, round {turn + 1}: missed {made.kind} {was} -> {made.text}: {around!r}")
    print(f"\n{counts['answers']} answers: {counts['sent back']} sent back once, {counts['flagged']} flagged")
    for key, name in (
        *((turn, f"round {turn + 1}") for turn in turns),
        *((kind, f"{kind}s") for kind in KINDS),
    ):
        print(f"altered, {name}: {counts[key, True]} of {counts[key, True] + counts[key, False]} flagged")


if __name__ == "__main__":
    with scratch() as (_, environment):
        os.environ.update(environment)
        numbers = [int(word) for word in sys.argv[1:] if word != "--tuning"]
        main(TRANSCRIPTS / "tuning" if "--tuning" in sys.argv else TRANSCRIPTS, *numbers)
