"""`patterns` in a run."""

from tests.plans.repl.test_scripted_root import ask


def test_a_root_can_answer_with_patterns(provider):
    answer = ask(provider, "FINAL(patterns(['took 5 ms\\n', 'up', 'took 71 ms']))").answer
    assert answer == [
        {"pattern": "took * ms", "count": 2, "example": "took 5 ms", "line": 1},
        {"pattern": "up", "count": 1, "example": "up", "line": 2},
    ]
