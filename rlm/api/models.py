"""Says which model each tier would use, and tries each with one tiny call."""

import asyncio
import time
from contextlib import aclosing
from typing import NamedTuple

from rlm.api.options import ModelOptions
from rlm.config.settings import Settings, load_settings
from rlm.errors import RLMError
from rlm.models.catalog import choose_models, price_hint, resolve
from rlm.models.connect import connect
from rlm.models.protocol import Message, ModelError, Request
from rlm.models.spec import ModelSpec
from rlm.models.thinking import with_efforts
from rlm.search.index import Progress
from rlm.world.results import Result

_QUESTION = (Message("user", "Reply with the word OK."),)
_CHECK_SECONDS = 120
_CHECK_OUTPUT = 256


class TierModel(Result):
    """One tier's model, with its prices and limits.

    Prices are USD per million tokens of a short prompt, and None where they are unknown.
    """

    tier: str
    model: str
    effort: str | None
    input_price: float | None
    output_price: float | None
    context_window: int
    max_output_tokens: int
    ok: bool | None = None
    """Whether it answered. None if it was not tried."""
    error: str | None = None
    seconds: float | None = None


class ModelList(Result):
    tiers: list[TierModel]
    warnings: list[str]
    cost_usd: float | None
    """That of the check."""


class _Check(NamedTuple):
    error: str | None = None
    seconds: float | None = None
    cost: float | None = 0.0


async def list_models(options: ModelOptions, *, check: bool, progress: Progress) -> ModelList:
    """Lists each tier's model, and with `check`, tries it.

    A missing key is reported with its tier, and not raised, so that the rest can still be seen.
    """
    settings = load_settings(options.home)
    chosen = choose_models(settings, options.named_models, keyless=True)
    specs = with_efforts(chosen, settings, {"root": options.effort, "subcall": options.effort})
    distinct = {spec.name: spec for spec in reversed(specs.values())}
    checks = {name: await _check(spec, settings, progress, call=check) for name, spec in distinct.items()}
    tiers = [
        TierModel(
            tier=tier,
            model=spec.name,
            effort=spec.effort,
            input_price=spec.prices.tiers[0].input if spec.prices else None,
            output_price=spec.prices.tiers[0].output if spec.prices else None,
            context_window=spec.context_window,
            max_output_tokens=spec.max_output_tokens,
            ok=not checks[spec.name].error if check else None,
            error=checks[spec.name].error,
            seconds=checks[spec.name].seconds,
        )
        for tier, spec in specs.items()
    ]
    unpriced = [
        f"{name} has no known price, so --max-cost cannot be kept. Add to config.yaml:\n\n{price_hint(spec)}\n"
        for name, spec in distinct.items()
        if spec.prices is None
    ]
    costs = [found.cost for found in checks.values() if found.cost is not None]
    cost = sum(costs) if len(costs) == len(checks) else None
    return ModelList(tiers=tiers, warnings=[*settings.warnings, *unpriced], cost_usd=cost)


async def _check(spec: ModelSpec, settings: Settings, progress: Progress, *, call: bool) -> _Check:
    try:
        resolve(spec.name, settings)
        if not call:
            return _Check()
        # The limit has to be above any thinking budget in the model's params, or the call would be rejected for that.
        limit = _CHECK_OUTPUT + (spec.thinking_room if "thinking" in spec.body_params else 0)
        async with aclosing(await connect(spec, settings, progress)) as model, asyncio.timeout(_CHECK_SECONDS):
            progress(f"Calling {spec.name}", 0, None)
            began = time.monotonic()
            reply = await model.complete(Request(_QUESTION, max_tokens=limit, effort=spec.effort))
    except TimeoutError:
        return _Check(f"{spec.name} gave no reply in {_CHECK_SECONDS} seconds.", cost=None)
    except ModelError as error:
        return _Check(error.with_id, cost=None if error.billed else 0.0)
    except RLMError as error:
        return _Check(str(error))
    cost = spec.prices.cost(reply.tokens) if spec.prices and reply.tokens else None
    problem = None
    if reply.stop == "refusal":
        problem = f"{spec.name} {reply.refused}."
    elif reply.stop == "end" and not reply.text.strip():
        problem = f"{spec.name} gave an empty reply."
    return _Check(problem, time.monotonic() - began, cost)
