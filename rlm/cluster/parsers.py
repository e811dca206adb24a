"""Gives a load a cluster's parsers, importing Dask only once it is known to be there."""

from collections.abc import Callable

from rlm.cluster import require_dask
from rlm.ingest.workers import Workers


def parsers_at(address: str, warn: Callable[[str], None]) -> Workers:
    """What a load extracts its documents with."""
    require_dask()
    from rlm.cluster.extraction import ClusterParsers

    return ClusterParsers(address, warn)
