"""Model calls and document extraction on Dask workers."""

from importlib.util import find_spec

from rlm.errors import RLMError

LOCAL = "local"
"""The address of a cluster that rlm starts itself."""


class ClusterError(RLMError):
    """The cluster cannot take work."""


def require_dask() -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise ClusterError("--cluster needs Dask. Install it with: pip install 'rlm-world[cluster]'.")
