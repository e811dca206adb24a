"""What a call costs, from the bundled price table and the user's overrides."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from rlm.config.settings import ModelSettings
from rlm.models.protocol import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_MILLION = 1_000_000
_PRICED_PARAMS = ("service_tier", "speed")
# Models that the table lacks, each with one that it has, and that the vendor sells at the same price and window.
_PRICED_ALIKE = {r"(claude-(?:opus|sonnet)-5[-.])6\b": r"\g<1>5", r"claude-mythos-5\b": "claude-fable-5"}
# OpenAI keeps 128,000 tokens of these windows for output, whatever the output limit.
_INPUT_LIMITS = {1_050_000: 922_000, 400_000: 272_000}


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = -1
    """These rates hold for every token of a call whose input is longer than this."""


@dataclass(frozen=True, slots=True)
class Prices:
    tiers: tuple[Rates, ...]
    """From the shortest input to the longest."""

    def cost(self, tokens: Tokens) -> float:
        """USD for one call."""
        rates = self._reached(tokens.input)[-1]
        fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
        cached = tokens.cache_read * rates.cache_read + tokens.cache_write * rates.cache_write
        return (fresh * rates.input + cached + tokens.output * rates.output) / _MILLION

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call within these counts can cost, however its input is cached."""
        highest = max(
            input_tokens * max(rates.input, rates.cache_read, rates.cache_write) + output_tokens * rates.output
            for rates in self._reached(input_tokens)
        )
        # `cost` adds its terms in another order, so it may round a few last bits higher.
        return highest / _MILLION * (1 + 1e-14)

    def times(self, factor: float) -> "Prices":
        return Prices(
            tuple(
                Rates(r.input * factor, r.output * factor, r.cache_read * factor, r.cache_write * factor, r.above)
                for r in self.tiers
            )
        )

    def _reached(self, input_tokens: int) -> list[Rates]:
        return [rates for rates in self.tiers if input_tokens > rates.above]


FREE = Prices((Rates(0, 0, 0, 0),))


@dataclass(frozen=True, slots=True)
class Listing:
    """What the price table knows of a model."""

    prices: Prices | None = None
    context_window: int | None = None


def look_up(provider: str, model_id: str, params: Mapping[str, Any], *, batch: bool = False) -> Listing:
    """Today's entry for a model, at the service tier that `params` asks for. `provider` is the table's name for it."""
    model = _find(provider, model_id.lower())
    if model is None:
        return Listing()
    variant = {name: str(params[name]) for name in _PRICED_PARAMS if name in params}
    variant |= {"processing": "batch"} if batch else {}
    # A price that changes with the hour is taken at its peak, since a run may last into that.
    now = datetime.now(UTC)
    day = [model.get_prices(now + timedelta(hours=hours), variant) for hours in range(24)]
    priced = filter(None, map(_extract, {id(price): price for price in day}.values()))
    peak = max(priced, key=lambda prices: prices.worst(1, 1), default=None)
    return Listing(peak, _INPUT_LIMITS.get(model.context_window or 0, model.context_window))


def _find(provider: str, model_id: str) -> "ModelInfo | None":
    # The bundled data, not genai-prices' snapshot, which a host program may have set to refresh from the network.
    from genai_prices.data import providers

    table = next(entry for entry in providers if entry.id == provider)
    twins = (re.sub(pattern, twin, model_id) for pattern, twin in _PRICED_ALIKE.items())
    found = (table.find_model(name, all_providers=providers) for name in dict.fromkeys((model_id, *twins)))
    model = next(filter(None, found), None)
    vendor, _, bare = model_id.partition("/")
    if model is None and provider == "openrouter" and vendor in ("anthropic", "openai", "google") and ":" not in bare:
        # OpenRouter charges what the vendor does, and the table may know a new model only there.
        return _find(vendor, bare)
    return model


def _extract(price: "ModelPrice") -> Prices | None:
    from genai_prices.types import TieredPrices

    if price.input_mtok is None or price.output_mtok is None:
        return None
    cache = [price.input_mtok if rate is None else rate for rate in (price.cache_read_mtok, price.cache_write_mtok)]
    ladders = [
        {-1: rate.base} | {tier.start: tier.price for tier in rate.tiers}
        if isinstance(rate, TieredPrices)
        else {-1: rate}
        for rate in (price.input_mtok, price.output_mtok, *cache)
    ]

    def rates_above(length: int) -> Rates:
        fresh, output, read, write = (float(rungs[max(at for at in rungs if at <= length)]) for rungs in ladders)
        return Rates(fresh, output, read, write, length)

    return Prices(tuple(rates_above(length) for length in sorted({at for rungs in ladders for at in rungs})))


def override(listed: Prices | None, settings: ModelSettings, write_markup: float, share: float = 1) -> Prices | None:
    """`listed` with the user's prices laid over every tier; None if either direction is left without a price.

    An input price also sets the cache prices that are not given, since the table's would belong to another input price.
    `share` is how much of the user's prices is charged.
    """
    if listed is None and (settings.input_price is None or settings.output_price is None):
        return None
    rates: dict[str, Any] = {}
    if (price := settings.input_price) is not None:
        rates = {"input": price, "cache_read": price, "cache_write": price * write_markup}
    given = {
        "output": settings.output_price,
        "cache_read": settings.cache_read_price,
        "cache_write": settings.cache_write_price,
    }
    rates |= {name: rate for name, rate in given.items() if rate is not None}
    rates = {name: rate * share for name, rate in rates.items()}
    return Prices(tuple(replace(tier, **rates) for tier in (listed or FREE).tiers))
