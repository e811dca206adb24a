"""Reads and checks config.yaml."""

import os
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, IPvAnyNetwork, ValidationError, field_validator

from rlm.config.defaults import HOOK_DEFAULTS, PEEK_CHARS, RESPONSE_CHARS
from rlm.config.home import config_file, home_dir
from rlm.errors import UsageError, did_you_mean

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"

_IGNORED = ("database_path", "blob_dir", "index_dir")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), allow_inf_nan=False)


class ModelHints(Section):
    root_model: str | None = Field(default=None, max_length=500)
    subcall_model: str | None = Field(default=None, max_length=500)
    bulk_model: str | None = Field(default=None, max_length=500)


class EffortSettings(Section):
    """How hard each tier's model thinks."""

    root: Literal["low", "medium", "high"] | None = None
    subcall: Literal["low", "medium", "high"] | None = None
    bulk: Literal["low", "medium", "high"] | None = None


class ProviderSettings(Section):
    """An endpoint that speaks one of the two APIs."""

    api: Literal["openai", "anthropic"] = "openai"
    base_url: str
    api_key_env: str | None = None
    batch_discount: float = Field(default=0, ge=0, lt=1)


class ModelSettings(Section):
    """Overrides the price table. Prices are USD per million tokens."""

    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    cache_read_price: float | None = Field(default=None, ge=0)
    cache_write_price: float | None = Field(default=None, ge=0)
    context_window: int | None = Field(default=None, ge=512)
    max_output_tokens: int | None = Field(default=None, ge=1)
    thinks: bool | None = None
    stream: bool = True
    silence_seconds: float | None = Field(default=None, gt=0)
    params: dict[str, Any] = {}


class SandboxSettings(Section):
    backend: Literal["auto", "bubblewrap", "landlock", "monty", "none"] = "auto"
    memory_mb: int = Field(default=2048, ge=64)
    cell_seconds: float = Field(default=120, gt=0)


class ServerSettings(Section):
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    token_env: str = "RLM_HTTP_TOKEN"
    exec_over_http: bool = False
    exec_sees_project: bool = False
    idle_repl_seconds: float = Field(default=1800, gt=0)


class UrlSettings(Section):
    allow_private: bool | tuple[IPvAnyNetwork, ...] = False
    """What the server may fetch besides public addresses: everything, or these networks."""
    max_mb: float = Field(default=1024, gt=0)
    seconds: float = Field(default=300, gt=0)
    max_redirects: int = Field(default=5, ge=0)


class HookSettings(Section):
    repetitive_kb: float = Field(default=HOOK_DEFAULTS["repetitive_kb"], ge=3)
    other_kb: float = Field(default=HOOK_DEFAULTS["other_kb"], ge=3)
    exclude_tools: tuple[str, ...] = ()
    exclude_paths: tuple[str, ...] = ()
    exclude_commands: tuple[str, ...] = ()


class RetentionSettings(Section):
    days: float = Field(default=30, ge=0)
    max_mb: float = Field(default=10 * 1024, ge=0)


class SearchSettings(Section):
    method: Literal["hybrid", "bm25"] = "hybrid"
    """For a ranked search that names none."""
    encoder: str = Field(default=DEFAULT_ENCODER, min_length=1)
    vector_mb: float = Field(default=20, ge=0)
    """The most text of a session that gets a vector index."""

    @property
    def usual_method(self) -> str:
        method = os.environ.get("RLM_SEARCH_METHOD") or self.method
        if method not in ("hybrid", "bm25"):
            raise UsageError(f'RLM_SEARCH_METHOD is "{method}". Set it to hybrid or bm25, or unset it.')
        return method


class Settings(Section):
    home: Path = Field(default_factory=lambda: Path(home_dir()))
    warnings: tuple[str, ...] = ()

    data_dir: Path | None = None
    model_hints: ModelHints = ModelHints()
    effort: EffortSettings = EffortSettings()
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    search: SearchSettings = SearchSettings()
    sandbox: SandboxSettings = SandboxSettings()
    server: ServerSettings = ServerSettings()
    urls: UrlSettings = UrlSettings()
    hooks: HookSettings = HookSettings()
    retention: RetentionSettings = RetentionSettings()

    max_concurrent_loads: int = Field(default=20, ge=1)
    max_file_size_mb: float = Field(default=20 * 1024, gt=0)
    max_archive_ratio: float = Field(default=500, ge=1)
    ocr: bool = True
    max_extract_seconds: float = Field(default=300, gt=0, le=86_400)
    max_extract_memory_mb: float | None = Field(default=None, gt=0)
    default_max_tool_calls: int = Field(default=500, ge=1)
    default_max_chars_per_response: int = Field(default=RESPONSE_CHARS, ge=1000)
    default_max_chars_per_peek: int = Field(default=PEEK_CHARS, ge=100)
    allow_noncanonical_tool_names: bool = False
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = "INFO"
    structured_logging: bool = True
    log_file: Path | None = None

    @field_validator("data_dir", "log_file")
    @classmethod
    def _expand(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("log_level", mode="before")
    @classmethod
    def _upper(cls, level: object) -> object:
        return level.upper() if isinstance(level, str) else level

    @property
    def store_dir(self) -> Path:
        """The store's folder.

        A relative `data_dir` counts from the home, so that every working directory sees one store.
        """
        return self.home / (self.data_dir or "") / "world"


_DERIVED = ("home", "warnings")


def load_settings(home: str | os.PathLike[str] | None = None) -> Settings:
    folder = home_dir(home)
    path = config_file(folder)
    if path is None:
        return Settings(home=Path(folder))
    values = _read_yaml(path)
    warnings = [f"{path}: {key} is ignored; the store lies in <data_dir>/world." for key in _IGNORED if key in values]
    values = {key: value for key, value in values.items() if key not in _IGNORED and value is not None}
    warnings += [f"{path}: {problem}" for problem in _unknown_keys(values, Settings, "")]
    try:
        return Settings.model_validate({**values, "home": folder, "warnings": warnings})
    except ValidationError as error:
        raise UsageError(f"{path} has a wrong setting: {explain(error)}. Correct or remove it.") from None


def explain(error: ValidationError) -> str:
    """pydantic's findings as one line."""
    findings = ((".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")) for item in error.errors())
    return "; ".join(f"{place}: {message}" if place else message for place, message in findings)


def _read_yaml(path: str) -> dict[str, Any]:
    import yaml

    try:
        # As bytes, so that the parser honours a UTF-16 byte order mark.
        values = yaml.safe_load(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Fix its permissions or remove it.") from None
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path} is not valid YAML{line}: {error.problem}. Correct or remove the file.") from None
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"{path} is not valid YAML: {cause}. Correct it, and save it as UTF-8.") from None
    if values is not None and not isinstance(values, dict):
        raise UsageError(f"{path} must hold `key: value` lines, but holds a {type(values).__name__}. Correct it.")
    return {str(key): value for key, value in (values or {}).items()}


def _unknown_keys(values: object, section: object, prefix: str) -> list[str]:
    if not isinstance(values, dict):
        return []
    if get_origin(section) is dict:
        entry = get_args(section)[1]
        return [found for name, value in values.items() for found in _unknown_keys(value, entry, f"{prefix}{name}.")]
    if not (isinstance(section, type) and issubclass(section, Section)):
        return []
    known = [name for name in section.model_fields if name not in _DERIVED]
    problems = []
    for key, value in values.items():
        if key in known:
            problems += _unknown_keys(value, section.model_fields[key].annotation, f"{prefix}{key}.")
        else:
            problems.append(f'unknown key "{prefix}{key}" is ignored.{did_you_mean(str(key), known)}')
    return problems
