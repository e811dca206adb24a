"""Models that users bring as Python objects."""

import asyncio
import threading

import pytest

from rlm.config.settings import Settings
from rlm.errors import UsageError
from rlm.models.catalog import choose_models, restore_models
from rlm.models.connect import connect
from rlm.models.custom import FunctionModel, describe
from rlm.models.protocol import ModelError, Reply, Request, Tokens


class Shouting:
    async def complete(self, request):
        return Reply(request.prompt.upper())


async def shout(request):
    return request.prompt.upper()


def ask(model, *prompts):
    async def main():
        connection = await connect(describe(model), Settings(), print)
        try:
            return await asyncio.gather(*(connection.complete(Request(prompt)) for prompt in prompts))
        finally:
            await connection.aclose()

    return asyncio.run(main())


@pytest.mark.parametrize(
    "model", [Shouting(), FunctionModel(shout), FunctionModel(lambda r: shout(r)), FunctionModel(lambda r: "AHOY ME")]
)
def test_a_class_or_a_function_answers_and_its_tokens_are_estimated(model):
    assert ask(model, "ahoy me") == [Reply("AHOY ME", "end", Tokens(2, 2))]


def test_sync_functions_run_side_by_side():
    together = threading.Barrier(20, timeout=30)
    replies = ask(FunctionModel(lambda request: str(together.wait())), *"x" * 20)
    assert {reply.text for reply in replies} == set(map(str, range(20)))


@pytest.mark.parametrize(
    ("reply", "said"),
    [(lambda r: 1 / 0, "ZeroDivisionError"), (lambda r: None, "NoneType"), (lambda r: next(iter(())), "StopIteration")],
)
def test_a_broken_function_is_fatal_and_named(reply, said):
    with pytest.raises(ModelError, match=said) as caught:
        ask(FunctionModel(reply), "x")
    assert caught.value.fault == "fatal"


def test_two_functions_never_share_a_name_and_one_keeps_its_own():
    names = {describe(FunctionModel(lambda request, n=n: str(n), name="same")).name for n in range(50)}
    assert len(names) == 50
    assert describe(FunctionModel(shout)).name == describe(FunctionModel(shout)).name


def test_a_model_is_free_unless_it_has_prices():
    million = Tokens(10**6, 10**6)
    assert describe(Shouting()).prices.cost(million) == 0
    priced = describe(FunctionModel(shout, input_price=1, output_price=2.5, context_window=8000))
    assert (priced.prices.cost(million), priced.context_window) == (3.5, 8000)


def test_wrong_arguments_are_named():
    with pytest.raises(UsageError, match="input_price"):
        FunctionModel(shout, input_price=-1)
    with pytest.raises(UsageError, match="FunctionModel"):
        choose_models(Settings(), {"root": shout})


def test_a_resume_needs_the_object_again_and_keeps_the_stored_name():
    stored = {tier: spec.name for tier, spec in choose_models(Settings(), {"bulk": Shouting()}).items()}
    with pytest.raises(UsageError, match="Pass it again"):
        restore_models(Settings(), stored, {})
    again = Shouting()
    restored = restore_models(Settings(), stored, {"bulk": again})
    assert {tier: spec.name for tier, spec in restored.items()} == stored
    assert restored["root"].model is again
