"""Turns model names into specs, and picks a model for each tier."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from rlm.config.settings import ModelSettings, Settings
from rlm.errors import UsageError, did_you_mean
from rlm.models.custom import PROVIDER, describe
from rlm.models.local import DEFAULT_MODEL, LARGE_MODEL
from rlm.models.prices import FREE, Listing, look_up, override
from rlm.models.protocol import TIERS, Model, Tier
from rlm.models.spec import ModelSpec as ModelSpec

DEFAULTS: Mapping[str, Mapping[Tier, str]] = {
    "anthropic": {"root": "claude-opus-5-5", "subcall": "claude-sonnet-5-5", "bulk": "claude-haiku-5-5"},
    "openai": {"root": "gpt-6.2-sol", "subcall": "gpt-6.1-terra", "bulk": "gpt-6-luna"},
}

_ALIASES = {"local": DEFAULT_MODEL, "local:large": LARGE_MODEL}
_LOCAL_WINDOW = 4096
_VENDOR_WINDOW = 128_000
_OTHER_WINDOW = 32_768
_MAX_OUTPUT = 16_384
_ANTHROPIC_WRITE_MARKUP = 1.25
_VENDOR_BATCH_DISCOUNT = 0.5
_NO_OVERRIDES = ModelSettings.model_validate({})


@dataclass(frozen=True)
class Vendor:
    api: str
    url: str
    url_env: str
    key_envs: tuple[str, ...]
    bare_names: str
    """A pattern for the ids that need no prefix."""

    def key_env(self) -> str | None:
        """The first of the key variables that is set."""
        return next((name for name in self.key_envs if read_key(name)), None)


# In order of preference when no model is named.
VENDORS = {
    "anthropic": Vendor(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        r"claude-",
    ),
    "openai": Vendor(
        "openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), r"(ft:)?(gpt-|chatgpt-|o\d\b)"
    ),
}
_BUILT_IN = (*VENDORS, "local")


def resolve(name: str, settings: Settings, *, keyless: bool = False) -> ModelSpec:
    """Checks all that can be known of a model without calling it. `keyless` is for one that others will call."""
    provider, model_id = _split(name.strip(), settings)
    name = f"{provider}:{model_id}"
    api, base_url, key_env = _endpoint(name, provider, settings, keyless)
    keys = (name, model_id, *(alias for alias, local in _ALIASES.items() if name == f"local:{local}"))
    entry = next((settings.models[key] for key in keys if key in settings.models), _NO_OVERRIDES)

    if provider in VENDORS:
        listing, in_batch = (look_up(provider, model_id, entry.params, batch=batch) for batch in (False, True))
    else:
        listing = in_batch = Listing(FREE, _LOCAL_WINDOW) if api == "local" else Listing()
    fallback_window = _VENDOR_WINDOW if is_vendor_address(api, base_url) else _OTHER_WINDOW
    window = entry.context_window or listing.context_window or fallback_window
    max_output = entry.max_output_tokens or min(_MAX_OUTPUT, window // 4)
    markup = _ANTHROPIC_WRITE_MARKUP if api == "anthropic" else 1
    discount = custom.batch_discount if (custom := settings.providers.get(provider)) else _VENDOR_BATCH_DISCOUNT
    prices, reduced = override(listing.prices, entry, markup), override(in_batch.prices, entry, markup, 1 - discount)

    spec = ModelSpec(
        name, provider, api, model_id, base_url, key_env, window, max_output, entry.params, prices, reduced
    )
    if prices is None and any(field.endswith("_price") for field in entry.model_dump(exclude_none=True)):
        missing = " and ".join(field for field in ("input_price", "output_price") if getattr(entry, field) is None)
        raise UsageError(f"{name} has only part of a price. Add {missing} to its entry under models in config.yaml.")
    return spec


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
    provider = next((name for name, vendor in VENDORS.items() if vendor.key_env()), None)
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


def read_key(variable: str | None) -> str:
    """The key that an environment variable holds, or an empty string."""
    return os.environ.get(variable, "").strip() if variable else ""


def is_vendor_address(api: str, base_url: str | None) -> bool:
    """Whether calls go to Anthropic or OpenAI themselves, regional hosts included."""
    if api not in VENDORS:
        return False
    return base_url is None or f".{urlsplit(base_url).hostname}".endswith(f".{urlsplit(VENDORS[api].url).hostname}")


def _fill(tier: Tier, named: Mapping[Tier, ModelSpec], settings: Settings) -> ModelSpec:
    """A model for a tier that nobody named, at a provider that somebody did. A tie goes to the stronger tier."""
    nearest = named[min(named, key=lambda other: abs(TIERS.index(other) - TIERS.index(tier)))]
    if _serves_defaults(nearest):
        return resolve(f"{nearest.provider}:{DEFAULTS[nearest.provider][tier]}", settings, keyless=True)
    return nearest


def _serves_defaults(spec: ModelSpec) -> bool:
    if spec.provider not in VENDORS:
        return False
    if is_vendor_address(spec.api, spec.base_url):
        return True
    # A base URL that serves one of the vendor's closed models is a gateway to the vendor. Anyone can serve gpt-oss.
    return "gpt-oss" not in spec.id and look_up(spec.provider, spec.id, {}).prices is not None


def _split(name: str, settings: Settings) -> tuple[str, str]:
    if name in _ALIASES:
        return "local", _ALIASES[name]
    providers = [*_BUILT_IN, *settings.providers]
    prefix, colon, model_id = name.partition(":")
    if prefix in providers:
        if not model_id.strip():
            example = DEFAULTS[prefix]["root"] if prefix in DEFAULTS else "MODEL"
            raise UsageError(f'"{name}" names a provider but no model. Write it as {prefix}:{example}.')
        return prefix, model_id.strip()
    if prefix == PROVIDER and colon:
        raise UsageError(f"{name} is a Python object, which cannot be stored. Pass it again from Python, as model=.")
    for provider, vendor in VENDORS.items():
        if re.match(vendor.bare_names, name):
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


def _endpoint(name: str, provider: str, settings: Settings, keyless: bool) -> tuple[str, str | None, str | None]:
    """A provider's API, its base URL and the variable that holds its key."""
    if custom := settings.providers.get(provider):
        if provider in _BUILT_IN:
            raise UsageError(f"providers.{provider} in config.yaml takes the name of a built-in provider. Rename it.")
        _check_url(custom.base_url, f"providers.{provider}.base_url")
        if custom.api_key_env:
            if not custom.api_key_env.isidentifier():
                raise UsageError(f"providers.{provider}.api_key_env must name a variable, such as LAB_KEY, not a key.")
            if not keyless:
                _check_key(name, custom.api_key_env)
        return custom.api, custom.base_url, custom.api_key_env
    if provider == "local":
        return "local", None, None
    vendor = VENDORS[provider]
    base_url = os.environ.get(vendor.url_env, "").strip() or None
    if base_url:
        _check_url(base_url, vendor.url_env)
    key_env = vendor.key_env() or vendor.key_envs[0]
    if not keyless and (read_key(key_env) or is_vendor_address(vendor.api, base_url)):
        _check_key(name, key_env)
    return vendor.api, base_url, key_env


def _check_url(url: str, origin: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(f"{origin} is not an http or https URL. Write it in full, as in http://127.0.0.1:8000/v1.")


def _check_key(name: str, variable: str) -> None:
    key = read_key(variable)
    if not key:
        raise UsageError(f"{name} needs a key, and {variable} is not set. Set it, or use the model local.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a line break or another character that no key has. Set it again.")
