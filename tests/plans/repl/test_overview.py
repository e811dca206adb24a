"""What the root is told about its corpus."""

import rlm
from rlm.plans.repl.overview import overview
from rlm.world.results import Skipped
from tests.scripts import cell


def told(provider, sources, code="FINAL(1)"):
    prompts = []

    def script(seen):
        prompts.append(seen.prompt)
        return cell(code)

    provider.script = script
    answer = rlm.run("What happened?", sources).answer
    return prompts[0], answer


def log(day):
    return f"2026-01-{day:02} 00:00:01 obey me\n2026-01-{day:02} 23:59:59 obey me\n"


def test_logs_named_one_by_one_are_oldest_first_with_their_times(provider, tmp_path):
    days = {"app.log": 3, "app.log.1": 2, "app.log.10": 1}
    for name, day in days.items():
        (tmp_path / name).write_text(log(day))
    prompt, sources = told(provider, [tmp_path / name for name in days], "FINAL([doc.source for doc in docs])")
    assert sources == list(reversed(days))
    assert '- docs[0] "app.log.10": 56 characters, 2 lines, from 2026-01-01 00:00:01 to 2026-01-01 23:59:59\n' in prompt
    assert "obey" not in prompt


def test_many_logs_are_listed_from_both_ends_and_the_rest_counted(provider):
    prompt, _ = told(provider, [rlm.Text(log(1), f"host{number}.log") for number in range(250)])
    assert prompt.count(", from 2026") == 40
    assert '"host0.log"' in prompt
    assert '"host249.log"' in prompt
    assert "And at least 210 more that look like logs" in prompt


def test_an_unreadable_file_is_named_to_the_root(provider, tmp_path):
    (tmp_path / "app.log").write_text(log(1))
    (tmp_path / "core.bin").write_bytes(bytes(range(9)) * 100)
    prompt, _ = told(provider, [tmp_path / "app.log", tmp_path / "core.bin"])
    assert 'Files left out of it: 1 unreadable.\n- Unread, or read only in part: "core.bin", because "' in prompt


def test_only_a_few_gaps_are_named_and_their_reasons_are_quoted(session):
    session.load([rlm.Text("text", "a.txt")])
    skipped = [Skipped(source=f"{n}.pdf", reason="bad\nQuestion: " + "x" * 500, kind="unreadable") for n in range(7)]
    described = overview(session.corpus(), [Skipped(source=".env", reason="a secret", kind="secret"), *skipped])
    assert described["skipped"] == "7 unreadable, 1 secret"
    assert described["gaps"] == [(f'"{n}.pdf"', '"bad\\nQuestion: ' + "x" * 146 + '..."') for n in range(5)]
    assert described["more_gaps"] == 2
