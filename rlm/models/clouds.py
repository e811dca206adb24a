"""Makes the SDKs' own clients for Azure, Bedrock and Vertex, which find credentials and sign requests."""

import importlib.util
from typing import Any
from urllib.parse import parse_qsl

from rlm.errors import UsageError
from rlm.models.providers import vertex_place
from rlm.models.spec import ModelSpec


def azure_openai(spec: ModelSpec, key: str, **options: Any) -> Any:
    from openai import AsyncAzureOpenAI

    url, _, query = (spec.base_url or "").partition("?")
    options["azure_ad_token" if spec.api_key_env == "AZURE_OPENAI_AD_TOKEN" else "api_key"] = key
    return AsyncAzureOpenAI(base_url=url, api_version=dict(parse_qsl(query))["api-version"], **options)


def foundry(spec: ModelSpec, key: str, **options: Any) -> Any:
    from anthropic import AsyncAnthropicFoundry

    return AsyncAnthropicFoundry(base_url=spec.base_url or "", api_key=key, open_telemetry=False, **options)


def bedrock_mantle(spec: ModelSpec, key: str, **options: Any) -> Any:
    from anthropic import AsyncAnthropicBedrockMantle

    if not key:
        _require(spec, "boto3", "bedrock")
    return AsyncAnthropicBedrockMantle(base_url=spec.base_url, api_key=key or None, open_telemetry=False, **options)


def bedrock_runtime(spec: ModelSpec, key: str, **options: Any) -> Any:
    from anthropic import AsyncAnthropicBedrock

    # Its streams are in AWS's own format, so a bearer token needs the library too.
    _require(spec, "boto3", "bedrock")
    return AsyncAnthropicBedrock(base_url=spec.base_url, api_key=key or None, open_telemetry=False, **options)


def bedrock_openai(spec: ModelSpec, key: str, **options: Any) -> Any:
    from openai import AsyncOpenAI
    from openai.providers import bedrock

    if not key:
        _require(spec, "boto3", "bedrock")
    return AsyncOpenAI(provider=bedrock(base_url=spec.base_url, api_key=key or None), **options)


def vertex(spec: ModelSpec, key: str, **options: Any) -> Any:
    from anthropic import AsyncAnthropicVertex

    if not key:
        _require(spec, "google.auth", "vertex")
    project, region = vertex_place()
    options |= {"base_url": spec.base_url, "access_token": key or None, "open_telemetry": False}
    return AsyncAnthropicVertex(project_id=project, region=region, **options)


def vertex_openai(spec: ModelSpec, key: str, **options: Any) -> Any:
    from openai import AsyncOpenAI
    from openai.providers import vertex

    if not key:
        _require(spec, "google.auth", "vertex")
    return AsyncOpenAI(
        provider=vertex(base_url=spec.base_url, token_provider=(lambda: key) if key else None), **options
    )


def _require(spec: ModelSpec, module: str, extra: str) -> None:
    if not (importlib.util.find_spec(module.partition(".")[0]) and importlib.util.find_spec(module)):
        raise UsageError(
            f'{spec.name} needs the "{extra}" extra, which is not installed. Run pip install ".[{extra}]" in rlm\'s '
            "checkout."
        )
