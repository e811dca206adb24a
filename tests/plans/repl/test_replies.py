import pytest

from rlm.models.protocol import Reply
from rlm.plans.repl.replies import parse


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("Plan: call FINAL(x).\n```repl\na = 1\n```", ["a = 1"]),
        ("```python\r\na = 1\r\n```\r\nthen\n```repl\nb\n```", ["a = 1", "b"]),
        ("1. First:\n   ```repl\n   if a:\n       b\n   ```", ["if a:\n    b"]),
        ("Here: ```repl\nprint(1)```", ["print(1)"]),
        ('```repl\np = """\n```json\n{}\n```\n"""\n```', ['p = """\n```json\n{}\n```\n"""']),
        ("```repl\nFINAL('```')\n```", ["FINAL('```')"]),
        ("```json\n{}\n```\n```repl\na\n```", ["a"]),
        ("<think>\n```repl\ndraft\n```\n</think>\n```repl\nreal\n```", ["real"]),
        ("```repl\ndraft\n```\n</think>```repl\nreal\n```", ["real"]),
        ("```repl\ngrep('<think>')\n```", ["grep('<think>')"]),
    ],
)
def test_code_is_found(text, cells):
    assert list(parse(Reply(text, "end", None)).cells) == cells


@pytest.mark.parametrize(
    ("text", "stop", "flaw"),
    [
        (" ", "end", "empty"),
        ("I will look.", "end", "no_code"),
        ("FINAL(42)", "end", "final_in_prose"),
        ("```repl\nFINAL(1)", "end", "unclosed"),
        ("```repl\nFINAL(1", "length", "cut"),
        ("```repl\n```python\nFINAL(1)\n```\n```", "end", "nested"),
        ("````markdown\n```repl\nFINAL(1)\n```\n````", "end", "nested"),
        ("<think>\n```repl\nFINAL(1)\n```\n</think>", "end", "reasoning_only"),
        ("<think>\n```repl\nFINAL(1)\n```", "end", "reasoning_only"),
        ("No.", "refusal", "refused"),
    ],
)
def test_a_flawed_reply_runs_nothing(text, stop, flaw):
    parsed = parse(Reply(text, stop, None))
    assert (parsed.cells, parsed.flaw) == ((), flaw)
