"""Turns model names into specs, and picks a model for each tier."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from rlm.config.settings import ModelSettings, Settings
from rlm.errors import UsageError, did_you_mean
from rlm.models.apis import APIS
from rlm.models.custom import PROVIDER, describe
from rlm.models.local import DEFAULT_MODEL, LARGE_MODEL
from rlm.models.prices import FREE, Listing, look_up, override
from rlm.models.protocol import TIERS, Model, Tier
from rlm.models.providers import PROVIDERS, VENDOR_KEYS, Address, check_url, is_vendor_address, read_variable
from rlm.models.spec import OUTPUT_LIMITS, flattened
from rlm.models.spec import ModelSpec as ModelSpec
from rlm.models.thinking import thinks
from rlm.models.wire import count

# In order of preference when no model is named.
DEFAULTS: Mapping[str, Mapping[Tier, str]] = {
    "anthropic": {"root": "claude-opus-5-5", "subcall": "claude-sonnet-5-5", "bulk": "claude-haiku-5-5"},
    "openai": {"root": "gpt-6.2-sol", "subcall": "gpt-6.1-terra", "bulk": "gpt-6-luna"},
}

_ALIASES = {"local": DEFAULT_MODEL, "local:large": LARGE_MODEL}
_BARE_NAMES = {"anthropic": r"claude-", "openai": r"(ft:)?(gpt-|chatgpt-|o\d\b)"}
_LOCAL_WINDOW = 4096
_VENDOR_WINDOW = 128_000
_OTHER_WINDOW = 32_768
_MAX_OUTPUT = 16_384
_MAX_THINKING_OUTPUT = 64_000
_ANTHROPIC_WRITE_MARKUP = 1.25
_VENDOR_BATCH_DISCOUNT = 0.5
_NO_OVERRIDES = ModelSettings.model_validate({})


def resolve(name: str, settings: Settings, *, keyless: bool = False) -> ModelSpec:
    """Checks all that can be known of a model without calling it. `keyless` is for one that others will call."""
    provider, model_id = _split(name.strip(), settings)
    name = f"{provider}:{model_id}"
    address = _locate(provider, model_id, settings)
    if address.key_env and not keyless and (address.needs_key or read_variable(address.key_env)):
        _check_key(name, address.key_env)
    keys = (name, model_id, *(alias for alias, local in _ALIASES.items() if name == f"local:{local}"))
    entry = next((settings.models[key] for key in keys if key in settings.models), _NO_OVERRIDES)

    custom = settings.providers.get(provider)
    priced_as = PROVIDERS[provider].priced_as if provider in PROVIDERS and not custom else None
    listing, in_batch = (_listing(priced_as, model_id, address, entry, batch=batch) for batch in (False, True))
    markup = _ANTHROPIC_WRITE_MARKUP if address.api == "anthropic" else 1
    discount = custom.batch_discount if custom else _VENDOR_BATCH_DISCOUNT
    prices = override(listing.prices, entry, markup)
    if prices is None and any(field.endswith("_price") for field in entry.model_dump(exclude_none=True)):
        missing = " and ".join(field for field in ("input_price", "output_price") if getattr(entry, field) is None)
        raise UsageError(f"{name} has only part of a price. Add {missing} to its entry under models in config.yaml.")

    fallback = _VENDOR_WINDOW if is_vendor_address(address.api, address.url) else _OTHER_WINDOW
    window = entry.context_window or listing.context_window or address.window or fallback
    thinking = thinks(model_id) if entry.thinks is None else entry.thinks
    can = APIS[address.api].can
    return ModelSpec(
        name=name,
        provider=provider,
        api=address.api,
        id=model_id,
        base_url=address.url,
        api_key_env=address.key_env,
        context_window=window,
        max_output_tokens=_output_limit(entry, window, thinking),
        params=entry.params,
        prices=prices,
        can=replace(
            can,
            batch=can.batch and bool(custom or provider in DEFAULTS),
            most_concurrent=address.most_concurrent or can.most_concurrent,
        ),
        batch_prices=override(in_batch.prices, entry, markup, 1 - discount),
        cloud=address.cloud,
        stream=entry.stream,
        silence_seconds=entry.silence_seconds,
        output_limit_set=entry.max_output_tokens is not None,
        thinks=thinking,
    )


def _listing(priced_as: str | None, model_id: str, address: Address, entry: ModelSettings, *, batch: bool) -> Listing:
    if priced_as is None:
        return Listing(FREE if address.free else None)
    listed = look_up(priced_as, model_id, entry.params, batch=batch)
    return replace(listed, prices=listed.prices and listed.prices.times(address.markup))


def _output_limit(entry: ModelSettings, window: int, thinking: bool | None) -> int:
    """The most that a call may ask for. An output limit in `params` can only lower it."""
    usual = min(_MAX_THINKING_OUTPUT if thinking else _MAX_OUTPUT, window // 4)
    params = flattened(entry.params)
    return min([entry.max_output_tokens or usual, *filter(None, (count(params, name) for name in OUTPUT_LIMITS))])


def choose_models(
    settings: Settings, *layers: Mapping[Tier, str | Model | None], keyless: bool = False
) -> dict[Tier, ModelSpec]:
    """A model for every tier: from the first layer that names one, else from the settings, else a default."""
    hints: dict[Tier, str | None] = {tier: getattr(settings.model_hints, f"{tier}_model") for tier in TIERS}
    named: dict[Tier, ModelSpec] = {}
    for tier in TIERS:
        choices = (layer.get(tier) for layer in (*layers, hints))
        choice = next((choice for choice in choices if choice not in (None, "")), None)
        if isinstance(choice, str):
            named[tier] = resolve(choice, settings, keyless=keyless)
        elif choice is not None:
            named[tier] = describe(choice)
    if named:
        return {tier: named.get(tier) or _fill(tier, named, settings) for tier in TIERS}
    provider = next((name for name in DEFAULTS if read_variable(*VENDOR_KEYS[name])), None)
    return {
        tier: resolve(f"{provider}:{DEFAULTS[provider][tier]}" if provider else "local", settings) for tier in TIERS
    }


def restore_models(
    settings: Settings, stored: Mapping[Tier, str], given: Mapping[Tier, Model | None], *, keyless: bool = False
) -> dict[Tier, ModelSpec]:
    """The models of a run that is resumed. `given` holds those that were objects, and so could not be stored."""
    objects = {stored[tier]: model for tier, model in given.items() if model is not None}
    own = {name: describe(model, name) for name, model in objects.items() if name.startswith(f"{PROVIDER}:")}
    if objects and not own:
        raise UsageError(f"The run was started with {next(iter(objects))}, and resumes with it. Leave the model out.")
    return {tier: own.get(name) or resolve(name, settings, keyless=keyless) for tier, name in stored.items()}


def price_hint(spec: ModelSpec) -> str:
    """The lines of config.yaml that would price this model."""
    return (
        "models:\n"
        f"  {json.dumps(spec.name, ensure_ascii=False)}:\n"
        "    input_price: 1.0   # USD per million tokens; put in the real prices\n"
        "    output_price: 5.0"
    )


def _fill(tier: Tier, named: Mapping[Tier, ModelSpec], settings: Settings) -> ModelSpec:
    """A model for a tier that nobody named, at a provider that somebody did. A tie goes to the stronger tier."""
    nearest = named[min(named, key=lambda other: abs(TIERS.index(other) - TIERS.index(tier)))]
    if _serves_defaults(nearest):
        return resolve(f"{nearest.provider}:{DEFAULTS[nearest.provider][tier]}", settings, keyless=True)
    return nearest


def _serves_defaults(spec: ModelSpec) -> bool:
    if spec.provider not in DEFAULTS:
        return False
    if spec.at_vendor:
        return True
    # A base URL that serves one of the vendor's closed models is a gateway to the vendor. Anyone can serve gpt-oss.
    return "gpt-oss" not in spec.id and look_up(spec.provider, spec.id, {}).prices is not None


def _split(name: str, settings: Settings) -> tuple[str, str]:
    if name in _ALIASES:
        return "local", _ALIASES[name]
    providers = list(dict.fromkeys([*PROVIDERS, "local", *settings.providers]))
    prefix, colon, model_id = name.partition(":")
    if prefix in providers:
        if not model_id.strip():
            example = PROVIDERS[prefix].example if prefix in PROVIDERS else "MODEL"
            raise UsageError(f'"{name}" names a provider but no model. Write it as {prefix}:{example}.')
        return prefix, model_id.strip()
    if prefix == PROVIDER and colon:
        raise UsageError(f"{name} is a Python object, which cannot be stored. Pass it again from Python, as model=.")
    for provider, pattern in _BARE_NAMES.items():
        if re.match(pattern, name):
            return provider, name
    choices = ", ".join(providers)
    if colon:
        raise UsageError(
            f'Unknown provider "{prefix}" in "{name}".{did_you_mean(prefix.lower(), providers)} '
            f"Use one of {choices}, or add it under providers in config.yaml."
        )
    known = [*_ALIASES, *(model for tiers in DEFAULTS.values() for model in tiers.values())]
    raise UsageError(
        f'Unknown model "{name}".{did_you_mean(name, known)} Write PROVIDER:MODEL, where PROVIDER is one of {choices}.'
    )


def _locate(provider: str, model_id: str, settings: Settings) -> Address:
    # An entry in config.yaml goes before a named provider, such as ollama, that is spelt the same.
    if custom := settings.providers.get(provider):
        if provider in (*DEFAULTS, "local"):
            raise UsageError(f"providers.{provider} in config.yaml takes the name of a built-in provider. Rename it.")
        check_url(custom.base_url, f"providers.{provider}.base_url")
        if custom.api_key_env and not custom.api_key_env.isidentifier():
            raise UsageError(f"providers.{provider}.api_key_env must name a variable, such as LAB_KEY, not a key.")
        return Address(custom.api, custom.base_url, custom.api_key_env, needs_key=True)
    if provider == "local":
        return Address("local", None, window=_LOCAL_WINDOW, free=True)
    return PROVIDERS[provider].locate(model_id)


def _check_key(name: str, variable: str) -> None:
    key = read_variable(variable)
    if not key:
        raise UsageError(f"{name} needs a key, and {variable} is not set. Set it, or use the model local.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a line break or another character that no key has. Set it again.")
