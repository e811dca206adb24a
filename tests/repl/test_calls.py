"""Calls that no name of the REPL would make, as a cell that writes to the wire itself could."""

import asyncio

import pytest

from rlm.repl import host_functions
from rlm.repl.calls import Calls
from rlm.world.functions import CorpusFunctions

NO_GROUPS = {"doc_id": None, "lines": [], "numbers": []}


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("_text", {"doc_id": "d"}, "_text() is not available here."),
        ("__init__", {}, "__init__() is not available here."),
        ("corpus", {"self": 1}, "unexpected keyword argument 'self'"),
        ("read", {"doc_id": "d", "start": 0}, "read(): end is missing. It takes doc_id, start, end."),
        ("read", {"doc_id": "d", "start": "0", "end": 1}, "start must be a valid integer, not '0'."),
        ("read", {"doc_id": "d", "start": True, "end": 1}, "start must be a valid integer, not True."),
        ("read", {"doc_id": "d", "start": 0, "end": 2**63}, "end must be less than or equal to"),
        ("read_lines", {"doc_id": "d", "first": 0, "last": 1}, "first must be greater than or equal to 1"),
        ("documents", {"offset": 0, "limit": 10_001}, "limit must be less than or equal to 10000"),
        ("rank", {"query": "q", "items": [1] * 1000}, "items must be a valid string, not 1."),
        ("grep", {"pattern": "a", "x" * 1000: 1}, "unexpected keyword argument"),
        ("grep", {"pattern": ["x" * 1000]}, "pattern must be a valid string"),
        ("patterns", {**NO_GROUPS, "known": [["p", "1", "e", 1]]}, "known must be a valid integer"),
        ("patterns", {**NO_GROUPS, "known": [["p", 1, "e", 1]] * 10_001}, "at most 10000 items"),
    ],
)
def test_a_hostile_call_gets_a_short_error_and_never_reaches_the_corpus(name, arguments, error):
    calls = Calls(host_functions(CorpusFunctions(pytest.fail)))
    reply, _ = asyncio.run(calls.answer(name, arguments))
    assert error in reply["error"]
    assert len(reply["error"]) < 300
