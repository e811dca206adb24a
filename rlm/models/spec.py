"""All that is known of a model before it is called."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rlm.models.apis import APIS, Capabilities
from rlm.models.prices import Prices
from rlm.models.protocol import Model


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """Canonical: `provider:id`."""
    provider: str
    api: str
    """A key of `APIS`."""
    id: str
    base_url: str | None
    """None for the vendor's own address, and for a model that has none."""
    api_key_env: str | None
    context_window: int
    max_output_tokens: int
    params: Mapping[str, Any]
    prices: Prices | None
    """None when unpriced. A local model is priced at zero."""
    batch_prices: Prices | None = None
    model: Model | None = field(default=None, compare=False)
    """The user's own object, where one was given in place of a name."""

    @property
    def can(self) -> Capabilities:
        return APIS[self.api].can

    @property
    def batched(self) -> "ModelSpec":
        return replace(self, prices=self.batch_prices)
