import asyncio
import signal
import sqlite3

import pytest

import rlm
from tests.provider import Say
from tests.scripts import cell, root, shown

TEXT = rlm.Text("user 7 complained", name="mail")


def test_events_tell_the_story_and_the_library_stays_quiet(provider, capfd):
    provider.script = root("print(llm_query('a'))", "FINAL(docs[0].source)")
    events, handlers = [], set()

    def listen(event):
        events.append(event)
        handlers.add(signal.getsignal(signal.SIGINT))

    result = rlm.run("q", [TEXT], on_event=listen)
    story = "started ready turn call code call output turn call code output warning finished"
    assert [event.kind for event in events if event.kind != "progress"] == story.split()
    assert all(isinstance(event, rlm.Event) for event in events)
    assert (events[-1].result, result.answer) == (result, "mail")
    assert handlers == {signal.getsignal(signal.SIGINT)}
    assert capfd.readouterr() == ("", "")


def test_tools_run_in_the_callers_thread_and_resume_repeats_none(provider):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE sent (user)")

    def notify(user: int) -> dict:
        """Sends a note."""
        database.execute("INSERT INTO sent VALUES (?)", (user,))
        if user == 0:
            raise LookupError("no such user")
        return {"sent": user}

    async def double(n):
        return 2 * n

    tools = {"notify": notify, "double": double}
    provider.script = root(
        "a = [notify(7), notify(user=7), double(2)]",
        "notify(0)",
        lambda seen: "Not yet." if "last turn" in seen.prompt else cell("FINAL(a + [notify(8)])"),
    )
    rlm.run("q", TEXT, tools=tools, max_turns=2)
    assert "`notify(user: int) -> dict`: Sends a note." in provider.requests[0].system
    assert "LookupError: no such user" in shown(provider)[2]
    assert "needs its tool notify" in rlm.resume("last", max_turns=5).message
    assert rlm.resume("last", tools=tools).answer == [{"sent": 7}, {"sent": 7}, 4, {"sent": 8}]
    assert database.execute("SELECT user FROM sent").fetchall() == [(7,), (7,), (0,), (8,)]


def test_a_tool_that_was_cut_short_is_not_run_again(provider):
    provider.script = root("pay()", "FINAL(1)")
    started = []

    async def interrupted():
        async def pay():
            started.append(True)
            task.cancel()
            await asyncio.Event().wait()

        task = asyncio.create_task(rlm.arun("q", TEXT, tools={"pay": pay}))
        await asyncio.wait([task])
        return await rlm.aresume("last", tools={"pay": pay})

    assert (asyncio.run(interrupted()).answer, started) == (1, [True])
    assert "may or may not have taken effect" in shown(provider)[1]


def test_cancelling_stops_the_spending(provider):
    provider.script = root("llm_query_batched(map(str, range(5000)))", sub=lambda seen: Say("x", delay=0.02))

    async def cancelled():
        def listen(event):
            if event.kind == "call" and event.calls == 30:
                task.cancel()

        task = asyncio.create_task(rlm.arun("q", TEXT, on_event=listen, concurrency=4))
        with pytest.raises(asyncio.CancelledError):
            await task
        return asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(cancelled()) == set()
    assert provider.count <= 40


def test_a_template_in_the_home_overrides_the_built_in_one(provider, home):
    (home / "prompts").mkdir()
    (home / "prompts" / "system.j2").write_text("Be brief. Output is cut to {{ output_chars }}.")
    (home / "prompts" / "sistem.j2").write_text("")
    provider.script = root("FINAL(1)")
    assert 'Did you mean "system.j2"' in rlm.run("q", TEXT).warnings[0]
    assert provider.requests[0].system == "Be brief. Output is cut to 8000."
    for broken in ("{% if %}", "{{ unknown }}"):
        (home / "prompts" / "system.j2").write_text(broken)
        with pytest.raises(rlm.RLMError, match=r"system\.j2 is broken"):
            rlm.run("q", TEXT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_costs": 1}, 'Did you mean "max_cost"'),
        ({"tools": {"grep": print}}, "cannot be called"),
        ({"plan": "x"}, "plan"),
    ],
)
def test_a_wrong_option_is_refused(provider, options, message):
    with pytest.raises(rlm.RLMError, match=message):
        rlm.run("q", TEXT, **options)


def test_a_listener_that_raises_on_progress_stops_arun(provider):
    def listen(event):
        if event.kind == "progress":
            raise LookupError

    with pytest.raises(LookupError):
        asyncio.run(rlm.arun("q", TEXT, on_event=listen))
    assert provider.count == 0


def test_an_async_listener_is_refused():
    async def listen(event): ...

    with pytest.raises(rlm.RLMError, match="plain function"):
        rlm.run("q", TEXT, on_event=listen)
