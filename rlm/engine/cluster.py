"""Sends a run's sub-calls to a cluster."""

from contextlib import AsyncExitStack

from rlm.cluster import ClusterError, require_dask
from rlm.engine.context import RunContext
from rlm.runs.budget import Stopped


async def join_cluster(run: RunContext, stack: AsyncExitStack) -> None:
    assert run.spec.cluster is not None
    specs = {run.models[tier].name: run.models[tier] for tier in run.spec.remote(run.tiers)}
    run.reporter.progress("Joining the cluster", 0, None)
    try:
        require_dask()
        from rlm.cluster.calls import ClusterModel, wanted
        from rlm.cluster.connection import open_cluster

        calls = run.spec.limits.width
        opening = open_cluster(run.spec.cluster, list(map(wanted, specs.values())), calls, run.warn)
        cluster = await stack.enter_async_context(opening)
    except ClusterError as error:
        raise Stopped("provider", str(error)) from None
    run.reporter.progress("Joining the cluster", 1, 1)
    for spec in specs.values():
        model = ClusterModel(cluster, spec)
        tiers = [tier for tier in run.spec.remote(run.tiers) if run.models[tier].name == spec.name]
        model.watch_capacity(run.caller.route(tiers, model).resize)
