"""A model that is served by a cluster's workers."""

from collections.abc import Callable

from rlm.cluster import ClusterError, worker
from rlm.cluster.connection import Cluster, Lost, Member
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import ModelError, OnText, Reply, Request


def wanted(spec: ModelSpec) -> worker.Wanted:
    return worker.Wanted(spec.name, spec.context_window, spec.max_output_tokens, dict(spec.params))


class ClusterModel:
    def __init__(self, cluster: Cluster, spec: ModelSpec) -> None:
        self._cluster = cluster
        self._spec = spec

    def watch_capacity(self, tell: Callable[[int], None]) -> None:
        """Says, now and at each change, how many calls the workers can take at once."""

        def count() -> None:
            tell(sum(map(self._room, self._cluster.members.values())))

        self._cluster.on_change.append(count)
        count()

    def _room(self, member: Member) -> int:
        return self._spec.can.most_concurrent or member.threads

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        try:
            async with self._cluster.member(self._room) as member:
                outcome = await self._cluster.run(member, worker.complete, self._spec.name, request)
        except ClusterError as error:
            raise ModelError(str(error), "fatal") from None
        except Lost as lost:
            raise ModelError(f"{self._spec.name}: {lost} during the call.", "transient", billed=True) from None
        if isinstance(outcome, Reply):
            member.faults = 0
            return outcome
        message, fault, retry_after, billed, tokens, request_id = outcome
        if fault == "unreachable":
            member.failed()
        failure = ModelError(f"Worker {member.address}: {message}", fault, retry_after=retry_after, billed=billed)
        failure.tokens, failure.request_id = tokens, request_id
        raise failure

    async def aclose(self) -> None:
        """Does nothing. The cluster closes the workers' models."""
