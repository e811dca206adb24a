"""The defaults that hooks need too, apart from the settings' models: hooks cannot wait for pydantic."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOK_DEFAULTS: "dict[str, Any]" = {
    "repetitive_kb": 8,
    "other_kb": 128,
    "exclude_tools": (),
    "exclude_paths": (),
    "exclude_commands": (),
}
RESPONSE_CHARS = 50_000
PEEK_CHARS = 10_000
