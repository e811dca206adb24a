"""Cells, answers and the host's functions, whatever the backend."""

import asyncio

import pytest

from rlm.errors import SandboxError, UsageError
from rlm.repl import CallError, Count, Limits, Noted, Repl, host_function, wire


@pytest.fixture(params=["none", "monty"])
def backend(request):
    return request.param


@pytest.fixture
def run(backend):
    async def main(*cells, functions=None, context=None, **limits):
        async with Repl(backend, functions or {}, Limits(**limits), context=context) as repl:
            return [await repl.run(cell) for cell in cells]

    return lambda *cells, **options: asyncio.run(main(*cells, **options))


def test_variables_persist_and_a_trailing_expression_is_shown(run):
    first, second = run("import re\nhits = [1, 2]\nn = 3", "print('a', end='')\nhits + [n]")
    assert (first.output, first.variables) == ("", ("hits: list[2]", "n: int"))
    assert second.output == "a[1, 2, 3]\n"


def test_a_traceback_shows_only_the_cells_own_lines(run):
    _, error, syntax = run("import json\ndef parse(text):\n    return json.loads(text)", "parse('')", "x = (")
    assert error.failed
    assert error.output == (
        "Traceback (most recent call last):\n"
        "  cell 2, line 1: parse('')\n"
        "  cell 1, line 3, in parse: return json.loads(text)\n"
        "JSONDecodeError: Expecting value: line 1 column 1 (char 0)\n"
    )
    assert syntax.output.endswith("  cell 3, line 1: x = (\nSyntaxError: '(' was never closed\n")


def test_odd_errors_leave_the_worker_running(run, backend):
    cells = run("x = 1", "exit(2)", "def f(): f()\nf()", "input()", "\0", "print('\\ud83d')", "'\ud83d'", "x")
    assert [cell.failed for cell in cells] == [False, True, True, True, True, False, True, False]
    assert (cells[5].output, cells[7].output) == ("\ufffd\n" if backend == "monty" else "\\ud83d\n", "1\n")


def test_built_in_names_are_restored_and_a_wrong_name_lists_them(run):
    spoiled, wrong, after = run("mine = context = FINAL = 1", "ctx", "FINAL(context)", context={"a": 1})
    assert "use another name for: FINAL, context" in spoiled.output
    assert "names: answer, context, FINAL, FINAL_VAR, SHOW_VARS, SUBMIT. Your variables: mine." in wrong.output
    assert after.value == {"a": 1}


def test_long_output_keeps_its_head_and_tail_and_the_notes(run):
    async def llm_query(prompt, model):
        return Noted("reply", "[3 of 100 failed]")

    code = "print(llm_query('q') + 'é' * 10_000_000 + 'end')"
    (cell,) = run(code, functions={"llm_query": llm_query}, output_chars=20)
    assert cell.output == "replyééééé\n[... 9,999,989 characters left out ...]\nééééééend\n[3 of 100 failed]\n"


def test_an_address_in_the_data_is_not_masked(run):
    (cell,) = run("print(context, '<object object at 0x' + '7f00c0ffee00>')", context="<Pool object at 0x7f00deadbee0>")
    assert cell.output == "<Pool object at 0x7f00deadbee0> <object object at 0x...>\n"


def test_final_stops_the_cell_through_any_except_clause(run):
    for cell in run(
        *(f"try:\n    FINAL('f(x) = (a+b)')\nexcept{kind}:\n    pass\n1 / 0" for kind in (" Exception", ""))
    ):
        assert (cell.final, cell.failed, cell.value, cell.output) == (True, False, "f(x) = (a+b)", "")


def test_only_executed_code_gives_an_answer(run):
    cells = run("# FINAL(1)\nif False: FINAL(2)", "FINAL_VAR('missing')", "FINAL(print)", "FINAL(answer)")
    assert [(cell.final, cell.failed) for cell in cells] == [(False, False), *[(False, True)] * 3]
    assert "there is no 'missing'" in cells[1].output
    assert "cannot become JSON" in cells[2].output


def test_every_way_to_answer_gives_what_was_meant(run):
    cells = run(
        "answer['content'] = [1]\nanswer['ready'] = True",
        "pass",
        "FINAL_VAR('answer')",
        "answer = 'text'; FINAL(answer)",
        "FINAL_VAR('answer')",
        "answer['content'] = 2\nanswer['ready'] = True",
        "answer = {'content': 3, 'ready': True}",
        "rows = [4]; FINAL_VAR(rows)",
        "SUBMIT(None)",
    )
    assert [cell.value for cell in cells] == [[1], None, [1], "text", "text", 2, 3, [4], None]
    assert [cell.final for cell in cells] == [True, False, *[True] * 7]


def test_an_answer_becomes_json(run):
    code = """
import collections, dataclasses, datetime, decimal
@dataclasses.dataclass
class Point:
    x: tuple
FINAL([{3, 1}, collections.Counter("aab"), datetime.date(2026, 1, 2), decimal.Decimal("1.5"), Point((1, 2)),
       {1: "a", (2, 3): "b", None: "c"}, float("nan"), {"k": 1}.items()])
"""
    good, loop = run(code, "a = []; a.append(a); FINAL(a)")
    keys = {"1": "a", "[2, 3]": "b", "null": "c"}
    assert good.value == [[1, 3], {"a": 2, "b": 1}, "2026-01-02", 1.5, {"x": [1, 2]}, keys, None, [["k", 1]]]
    assert "contains itself" in loop.output


def test_refusals_and_wrong_arguments_are_errors_in_the_cell(run):
    async def grep(pattern: str, limit: Count, ignore_case: bool = False):
        raise (CallError if pattern == "call" else UsageError)(f"no {pattern}")

    cells = run("grep('call')", "grep('use')", "grep(5)", "grep('a', -1)", "grep('a', x=1)", functions={"grep": grep})
    assert [cell.output.splitlines()[-1].removeprefix("RuntimeError: ") for cell in cells] == [
        "no call",
        "no use",
        "grep(): pattern must be a valid string, not 5.",
        "grep(): limit must be greater than or equal to 0, not -1.",
        "grep(): got an unexpected keyword argument 'x'. It takes pattern, limit, ignore_case.",
    ]


@pytest.mark.slow
def test_the_clock_stops_for_models_but_not_for_other_calls(run):
    @host_function(free_time=True)
    async def llm_query(prompt, model):
        return await asyncio.sleep(0.6, "reply")

    async def chunks(size):
        return []

    functions = {"llm_query": llm_query, "chunks": chunks}
    waiting, looping = run("llm_query('q')", "while True: chunks()", functions=functions, cell_seconds=0.3)
    assert waiting.output == "'reply'\n"
    assert "time limit" in looping.output


@pytest.mark.parametrize("cancel", [False, True])
def test_a_host_failure_or_cancellation_propagates_and_the_next_cell_is_told(backend, cancel):
    async def main():
        async def llm_query(prompt, model):
            if cancel:
                cell.cancel()
                await asyncio.Event().wait()
            raise LookupError

        async with Repl(backend, {"llm_query": llm_query}) as repl:
            await repl.run("x = 1")
            cell = asyncio.create_task(repl.run("llm_query('q')"))
            with pytest.raises(asyncio.CancelledError if cancel else LookupError):
                await cell
            return await repl.run("print('x' in dir())")

    output = asyncio.run(main()).output
    assert output.startswith("False\n")
    assert "variables are gone: x." in output


def test_concurrent_callers_take_turns_and_closing_ends_a_running_cell(backend):
    async def main():
        running = asyncio.Event()

        async def chunks(size):
            running.set()
            return []

        repl = Repl(backend, {"chunks": chunks})
        cells = await asyncio.gather(repl.run("n = 0"), *(repl.run("n += 1; n") for _ in range(3)))
        assert [cell.output for cell in cells] == ["", "1\n", "2\n", "3\n"]
        endless = asyncio.create_task(repl.run("chunks()\nwhile True: pass"))
        await running.wait()
        await repl.aclose()
        with pytest.raises(SandboxError, match="closed"):
            await endless

    asyncio.run(main())


@pytest.mark.parametrize(
    "line",
    [
        b"\xff",
        b"[]",
        b'{"kind": []}',
        b'{"kind": "done"}',
        b'{"kind": "call", "id": "1", "function": "f", "arguments": {}}',
        b'{"kind": "ready", "x": NaN}',
        b'{"kind": "ready", "x": 1e999}',
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_a_line_that_is_no_message_is_rejected(line):
    with pytest.raises(wire.GarbledError):
        wire.decode(line)


def test_half_a_surrogate_pair_never_reaches_the_host():
    assert wire.decode(rb'{"kind": "ready", "x": "\ud83d \ud83d\ude00"}')["x"] == "? 😀"
