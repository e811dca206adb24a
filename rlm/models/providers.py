"""The providers that have a name, and where the environment says that each is. A new one is one entry in PROVIDERS."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlsplit

from rlm.errors import UsageError

VENDOR_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
VENDOR_KEYS = {"anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "openai": ("OPENAI_API_KEY",)}

_OLLAMA_PORT = 11434
# Ollama's own default on a machine with less than 24 GiB of video memory.
_OLLAMA_WINDOW = 4096
# Ollama queues calls in silence, and a long queue would pass for a dead connection.
_OLLAMA_CONCURRENCY = 4
_VERTEX_REGIONAL_MARKUP = 1.1
# An inference profile, an ARN or a versioned id, none of which Bedrock's Messages endpoint takes.
_BEDROCK_RUNTIME_ID = re.compile(r"^arn:|^[\w-]+\.anthropic\.|-v\d+(:\d+)?$")


@dataclass(frozen=True, slots=True)
class Address:
    """Where a model is, and what follows from that."""

    api: str
    url: str | None
    """None leaves it to the SDK."""
    key_env: str | None = None
    needs_key: bool = False
    cloud: str | None = None
    """The function of `rlm.models.clouds` that makes the SDK's client for it."""
    window: int | None = None
    """For a model that the price table lacks."""
    free: bool = False
    markup: float = 1
    """How many times the table's prices it costs."""
    most_concurrent: int | None = None


@dataclass(frozen=True, slots=True)
class Provider:
    locate: Callable[[str], Address]
    """Takes a model's id."""
    priced_as: str | None
    """Its name in the price table."""
    example: str


def read_variable(*names: str | None) -> str:
    """The value of the first of these environment variables that is set, or an empty string."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names if name)), "")


def is_vendor_address(api: str, base_url: str | None) -> bool:
    """Whether calls go to Anthropic or OpenAI themselves, regional hosts included."""
    if api not in VENDOR_URLS:
        return False
    return base_url is None or f".{urlsplit(base_url).hostname}".endswith(f".{urlsplit(VENDOR_URLS[api]).hostname}")


def check_url(url: str, origin: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(f"{origin} is not an http or https URL. Write it in full, as in http://127.0.0.1:8000/v1.")
    return url


def _first_set(*names: str) -> str:
    """The name of the first of these variables that is set, or else the first."""
    return next((name for name in names if read_variable(name)), names[0])


def _url(*names: str) -> str | None:
    url = read_variable(*names)
    return check_url(url, _first_set(*names)) if url else None


def _number(name: str, default: int) -> int:
    value = read_variable(name)
    return int(value) if value.isdecimal() and int(value) else default


def _vendor(api: str) -> Callable[[str], Address]:
    def locate(_: str) -> Address:
        url = _url(f"{api.upper()}_BASE_URL")
        return Address(api, url, _first_set(*VENDOR_KEYS[api]), needs_key=is_vendor_address(api, url))

    return locate


def _compatible(prefix: str, default: str) -> Callable[[str], Address]:
    def locate(_: str) -> Address:
        url = _url(f"{prefix}_BASE_URL", f"{prefix}_API_BASE") or default
        return Address("openai", url, f"{prefix}_API_KEY", needs_key=True, window=128_000)

    return locate


def _gemini(model: str) -> Address:
    # Google's own SDK takes a host, where others take the whole path.
    url = _url("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL") or "https://generativelanguage.googleapis.com"
    if not re.search(r"/(openai|v1)/?$", url):
        url = f"{url.rstrip('/').removesuffix('/v1beta')}/v1beta/openai"
    key_env = _first_set("GEMINI_API_KEY", "GOOGLE_API_KEY")
    return Address("openai", url, key_env, needs_key=True, window=_google_window(model))


def _google_window(model: str) -> int:
    return 1_000_000 if "gemini-" in model else 128_000


def _ollama(model: str) -> Address:
    host = read_variable("OLLAMA_BASE_URL", "OLLAMA_HOST", "OLLAMA_API_BASE") or "127.0.0.1"
    if "://" not in host:
        # As Ollama reads it: the server's own setting may name only a port, or every interface.
        name, slash, path = re.sub(r"^(0\.0\.0\.0)?(?=:\d+$)|^0\.0\.0\.0$", "127.0.0.1", host).partition("/")
        port = "" if re.search(r":\d+$", name) else f":{_OLLAMA_PORT}"
        host = f"http://{name}{port}{slash}{path}"
    url = check_url(host, _first_set("OLLAMA_HOST", "OLLAMA_BASE_URL", "OLLAMA_API_BASE"))
    url = f"{url.rstrip('/').removesuffix('/v1')}/v1"
    if urlsplit(url).hostname == "ollama.com" or model.endswith("cloud"):
        return Address("openai", url, "OLLAMA_API_KEY")
    return Address(
        "openai",
        url,
        "OLLAMA_API_KEY",
        window=_number("OLLAMA_CONTEXT_LENGTH", _OLLAMA_WINDOW),
        free=True,
        most_concurrent=_number("OLLAMA_NUM_PARALLEL", _OLLAMA_CONCURRENCY),
    )


def _azure(deployment: str) -> Address:
    if "claude" in deployment.lower():
        return _foundry()
    if not (endpoint := _url("AZURE_OPENAI_ENDPOINT")):
        raise UsageError(f"azure:{deployment} needs AZURE_OPENAI_ENDPOINT, such as https://NAME.openai.azure.com.")
    # The portal shows a deployment's whole URL, and people paste that.
    root, _, query = endpoint.partition("?")
    root = re.sub(r"(?<!/)/openai(/.*)?$", "", root.rstrip("/"))
    version = dict(parse_qsl(query)).get("api-version") or read_variable(
        "AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION"
    )
    path = f"deployments/{quote(deployment, safe='')}" if version[:1].isdecimal() else "v1"
    url = f"{root}/openai/{path}?api-version={version or 'v1'}"
    key_env = _first_set("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    return Address("openai", url, key_env, needs_key=True, cloud="azure_openai", window=128_000)


def _foundry() -> Address:
    url = _url("ANTHROPIC_FOUNDRY_BASE_URL")
    if not url and (resource := read_variable("ANTHROPIC_FOUNDRY_RESOURCE")):
        url = check_url(f"https://{resource}.services.ai.azure.com/anthropic", "ANTHROPIC_FOUNDRY_RESOURCE")
    if not url:
        raise UsageError("Claude on Azure needs ANTHROPIC_FOUNDRY_RESOURCE, or ANTHROPIC_FOUNDRY_BASE_URL. Set one.")
    return Address("anthropic", url, "ANTHROPIC_FOUNDRY_API_KEY", needs_key=True, cloud="foundry", window=200_000)


def _bedrock(model: str) -> Address:
    key_env = "AWS_BEARER_TOKEN_BEDROCK"
    if not re.search(r"claude|^arn:", model):
        return Address("openai", _url("AWS_BEDROCK_BASE_URL"), key_env, cloud="bedrock_openai", window=128_000)
    runtime = _url("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
    mantle = _url("ANTHROPIC_BEDROCK_MANTLE_BASE_URL")
    # An address that the user has set is never passed over for a default one.
    by_runtime = bool(runtime) if bool(runtime) != bool(mantle) else bool(_BEDROCK_RUNTIME_ID.search(model))
    if by_runtime:
        return Address("anthropic", runtime, key_env, cloud="bedrock_runtime", window=200_000)
    return Address("anthropic", mantle, key_env, cloud="bedrock_mantle", window=200_000)


def vertex_place() -> tuple[str, str]:
    """The Google Cloud project and region."""
    project = read_variable("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
    if not project:
        raise UsageError("A model on Vertex needs GOOGLE_CLOUD_PROJECT or ANTHROPIC_VERTEX_PROJECT_ID. Set one.")
    return project, read_variable("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION") or "global"


def _vertex(model: str) -> Address:
    project, region = vertex_place()
    url = _url("ANTHROPIC_VERTEX_BASE_URL", "GOOGLE_VERTEX_BASE_URL")
    key_env = _first_set("GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN")
    if "claude" in model:
        markup = 1 if region == "global" else _VERTEX_REGIONAL_MARKUP
        return Address("anthropic", url, key_env, cloud="vertex", window=200_000, markup=markup)
    host = "aiplatform.googleapis.com" if region == "global" else f"{region}-aiplatform.googleapis.com"
    root = (url or f"https://{host}").rstrip("/").removesuffix("/v1")
    url = f"{root}/v1/projects/{project}/locations/{region}/endpoints/openapi"
    return Address("openai", url, key_env, cloud="vertex_openai", window=_google_window(model))


PROVIDERS = {
    "anthropic": Provider(_vendor("anthropic"), "anthropic", "claude-opus-5-5"),
    "openai": Provider(_vendor("openai"), "openai", "gpt-6.2-sol"),
    "ollama": Provider(_ollama, None, "qwen3"),
    "openrouter": Provider(
        _compatible("OPENROUTER", "https://openrouter.ai/api/v1"), "openrouter", "anthropic/claude-sonnet-5.5"
    ),
    "gemini": Provider(_gemini, "google", "gemini-3.8-flash"),
    "deepseek": Provider(_compatible("DEEPSEEK", "https://api.deepseek.com"), "deepseek", "deepseek-v4-pro"),
    "azure": Provider(_azure, "azure", "DEPLOYMENT"),
    "bedrock": Provider(_bedrock, "aws", "anthropic.claude-opus-5-5"),
    "vertex": Provider(_vertex, "google", "claude-opus-5-5"),
}
