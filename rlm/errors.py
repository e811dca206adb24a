"""The errors that rlm raises. Each message names the cause and the remedy."""


class RLMError(Exception):
    """The base of every error that rlm raises on purpose."""

    exit_status = 1


class UsageError(RLMError):
    """An argument, a setting or a source is wrong, and nothing was changed."""

    exit_status = 2


class NotFoundError(UsageError):
    """No session, document, span, artifact, run or path goes by that name."""


class StoreError(RLMError):
    """The store cannot be read or written."""


class DiskFull(StoreError):
    """The store's disk has no room for a write."""


class InUse(RLMError):
    """Something was not deleted, because a running job needs it."""


class SandboxError(RLMError):
    """Code cannot be run in confinement on this machine."""


def did_you_mean(name: str, known: "list[str]") -> str:
    """A sentence, with a leading space, that offers the nearest known name; empty if none is near."""
    import difflib

    nearest = difflib.get_close_matches(name, known, n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
