"""All that is known of a model before it is called."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rlm.models.apis import Capabilities
from rlm.models.prices import Prices
from rlm.models.protocol import Effort, Model
from rlm.models.providers import is_vendor_address

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
"""What servers call the output limit."""


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """Canonical: `provider:id`."""
    provider: str
    api: str
    """A key of `APIS`."""
    id: str
    base_url: str | None
    """None where the SDK knows the address, and for a model that has none."""
    api_key_env: str | None
    context_window: int
    max_output_tokens: int
    params: Mapping[str, Any]
    prices: Prices | None
    """None when unpriced. A local model is priced at zero."""
    can: Capabilities
    batch_prices: Prices | None = None
    model: Model | None = field(default=None, compare=False)
    """The user's own object, where one was given in place of a name."""
    cloud: str | None = None
    """The function of `rlm.models.clouds` that makes the SDK's client for it."""
    stream: bool = True
    silence_seconds: float | None = None
    output_limit_set: bool = False
    """Whether `max_output_tokens` is the user's own."""
    thinks: bool | None = None
    """Whether it thinks unasked. None if that is not known."""

    # These depend on the tier, and `thinking.with_efforts` sets them.
    effort: Effort | None = None
    unusual_effort: bool = False
    """Whether the effort is not the tier's default, in which case cached answers are kept apart."""
    thinking_room: int = 0
    """The tokens that are added to each call's output limit."""

    @property
    def at_vendor(self) -> bool:
        """Whether calls go to Anthropic or OpenAI themselves."""
        return not self.cloud and is_vendor_address(self.api, self.base_url)

    @property
    def window_advice(self) -> str:
        """How to tell rlm the model's real window."""
        if self.provider == "ollama":
            return "set OLLAMA_CONTEXT_LENGTH higher, both for Ollama's server and for rlm"
        return "set this model's context_window in config.yaml"

    @property
    def body_params(self) -> dict[str, Any]:
        return flattened(self.params)

    @property
    def batched(self) -> "ModelSpec":
        return replace(self, prices=self.batch_prices)


def flattened(params: Mapping[str, Any]) -> dict[str, Any]:
    """A user's params, with those under the SDKs' `extra_body` among the rest."""
    extra = params.get("extra_body")
    return {name: value for name, value in params.items() if name != "extra_body"} | (
        dict(extra) if isinstance(extra, Mapping) else {}
    )
