"""The coordinator's hold on a Dask cluster: which workers are fit, and one try of a task on one of them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import dask.config
from distributed import Client, KilledWorker, Security

from rlm.cluster import LOCAL, ClusterError, worker
from rlm.store.database import new_id
from rlm.version import __version__

CONNECT_SECONDS = 4.0
VACANT_SECONDS = 6.0
"""How long to do without a worker. One that crashed is restarted within this time."""

ANSWER_SECONDS = 15.0
SILENT_SECONDS = 60.0
"""A scheduler whose machine loses power closes no connection."""

_POLL_SECONDS = 0.25
_LONGEST_REST = 30
_VERSION = "rlm:__version__"
_SAME_VERSION = f"Install rlm {__version__} there, and start it again."


class Lost(Exception):
    """The task was handed over, and nothing came back. It may have run."""


@dataclass(eq=False)
class Member:
    address: str
    threads: int
    cores: int
    pass_: str
    tasks: set["asyncio.Future[Any]"] = field(default_factory=set)
    load: int = 0
    faults: int = 0
    rests_until: float = 0

    def failed(self) -> None:
        """Rests the worker after a failure.

        A worker whose endpoint is down is always the least busy, and would draw every retry.
        """
        if self.rests_until <= time.monotonic():
            self.faults += 1
            self.rests_until = time.monotonic() + min(_LONGEST_REST, 2 ** min(self.faults, 8))


class Cluster:
    """Runs tasks on a cluster's workers.

    Each task is tied to one worker's process. Left to itself, Dask would rerun it elsewhere, unreserved.
    """

    def __init__(self, client: Any, address: str, wanted: Sequence[worker.Wanted], warn: Callable[[str], None]) -> None:
        self.members: dict[str, Member] = {}
        self.on_change: list[Callable[[], None]] = []
        self._client = client
        self._address = address
        self._wanted = list(wanted)
        self._warn = warn
        self._seen: set[str] = set()
        self._admissions: set[asyncio.Task[None]] = set()
        self._broken: ClusterError | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._started = False

    @asynccontextmanager
    async def member(self, room: Callable[[Member], int]) -> AsyncIterator[Member]:
        """The worker that is least busy for its `room`."""
        await self._occupied()
        now = time.monotonic()
        chosen = min(self.members.values(), key=lambda one: (one.rests_until > now, one.load / room(one)))
        chosen.load += 1
        try:
            yield chosen
        finally:
            chosen.load -= 1

    async def run(self, member: Member, function: Callable[..., object], *arguments: object) -> Any:
        """Runs a function on a worker, at most once. Raises Lost."""
        try:
            future = self._client.submit(
                function, member.pass_, *arguments, key=new_id(f"rlm-{function.__name__}-"), workers=[member.address]
            )
        except Exception as error:  # noqa: BLE001 - Dask raises a bare Exception once its scheduler is gone
            raise Lost(f"the scheduler took no more work ({error})") from None
        task = asyncio.ensure_future(future.result())
        member.tasks.add(task)
        try:
            await asyncio.wait([task])
            value = worker.UNKNOWN_PASS if task.cancelled() else task.result()
        except (KilledWorker, CancelledError, OSError):
            value = worker.UNKNOWN_PASS
        finally:
            task.cancel()
            member.tasks.discard(task)
            future.release()
        if value == worker.UNKNOWN_PASS:
            self._drop(member)
            raise Lost(f"worker {member.address} was lost")
        return value

    async def start(self) -> None:
        try:
            await self._check_version("The scheduler", self._client.run_on_scheduler(resolve_name, _VERSION))
        except OSError:
            raise ClusterError(f"The scheduler at {self._address} does not answer. Start it again.") from None
        self._watcher = asyncio.create_task(self._watch())
        await self._occupied()
        while self._admissions and not self._broken:
            await asyncio.wait(self._admissions, return_when=asyncio.FIRST_COMPLETED)
        await self._occupied()
        self._started = True

    async def close(self) -> None:
        for task in (*self._admissions, *filter(None, [self._watcher])):
            task.cancel()
        if self.members:
            passes = [member.pass_ for member in self.members.values()]
            with suppress(OSError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._client.run(worker.dismiss, passes, workers=list(self.members), on_error="ignore")

    def _check_scheduler(self, *, silent: bool = False) -> None:
        if silent or self._client.status != "running":
            self._broken = self._broken or ClusterError(f"The scheduler at {self._address} has gone. Start it again.")

    async def _occupied(self) -> None:
        self._check_scheduler()
        deadline = time.monotonic() + VACANT_SECONDS
        while not self.members and not self._broken:
            if time.monotonic() > deadline and not self._admissions:
                self._broken = ClusterError(
                    f"The cluster at {self._address} has no workers. Start one with: dask worker {self._address}"
                )
            await asyncio.sleep(0.02)
        if self._broken:
            raise ClusterError(str(self._broken))

    async def _watch(self) -> None:
        while True:
            try:
                if self._client.status != "running":
                    raise OSError
                async with asyncio.timeout(SILENT_SECONDS):
                    present: dict[str, int] = await self._client.nthreads()
            except (OSError, RuntimeError):
                self._check_scheduler(silent=True)
                present = {}
            for member in [member for address, member in self.members.items() if address not in present]:
                self._drop(member)
            if self._broken:
                return
            for address in present.keys() - self._seen:
                task = asyncio.create_task(self._admit(address, present[address]))
                self._admissions.add(task)
                task.add_done_callback(self._admissions.discard)
            self._seen = set(present)
            await asyncio.sleep(_POLL_SECONDS)

    async def _admit(self, address: str, threads: int) -> None:
        async def ask(function: Callable[..., object], *arguments: object) -> Any:
            return (await self._client.run(function, *arguments, workers=[address]))[address]

        pass_ = new_id("")
        try:
            # Asked through the standard library, as nothing of rlm's can be relied on before the answer.
            await self._check_version(f"Worker {address}", ask(resolve_name, _VERSION))
            cores = await ask(worker.admit, pass_, self._wanted)
            if isinstance(cores, str):
                raise ClusterError(f"Worker {address} cannot serve this run: {cores}")
        except ClusterError as error:
            self._refuse(error)
        except TimeoutError:
            self._warn(f"Worker {address} does not answer. It is left out.")
        except (OSError, KeyError):
            self._seen.discard(address)
        except Exception as error:  # noqa: BLE001 - Dask passes on whatever a broken installation raises
            self._refuse(ClusterError(f"Worker {address} cannot run rlm ({error!r}). {_SAME_VERSION}"))
        else:
            self.members[address] = Member(address, threads, cores, pass_)
            self._changed()

    def _refuse(self, error: ClusterError) -> None:
        if self._started:
            self._warn(f"{error} It is left out.")
        else:
            self._broken = error

    async def _check_version(self, who: str, asking: Any) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                version = await asking
        except (ImportError, AttributeError):
            raise ClusterError(f"{who} does not have rlm. {_SAME_VERSION}") from None
        if version != __version__:
            raise ClusterError(f"{who} has rlm {version}. {_SAME_VERSION}")

    def _drop(self, member: Member) -> None:
        if self.members.get(member.address) is not member:
            return
        del self.members[member.address]
        self._seen.discard(member.address)
        for task in member.tasks:
            task.cancel()
        self._check_scheduler()
        if not self._broken:
            self._warn(f"Worker {member.address} was lost. Its work goes to the others.")
        self._changed()

    def _changed(self) -> None:
        for listener in self.on_change:
            listener()


@asynccontextmanager
async def open_cluster(
    address: str, wanted: Sequence[worker.Wanted], calls: int, warn: Callable[[str], None]
) -> AsyncIterator[Cluster]:
    """Connects to a cluster, or starts a local one. `calls` is how many a local cluster is to take at once."""
    async with AsyncExitStack() as stack:
        # Dask logs each fault at length, and rlm reports them itself.
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}))
        target, security = address, None
        if address == LOCAL:
            from rlm.cluster.local import local_cluster

            target, security = await stack.enter_async_context(local_cluster(calls))
        client = await _connect(target, security)
        stack.push_async_callback(client.close, 2)
        cluster = Cluster(client, address, wanted, warn)
        stack.push_async_callback(cluster.close)
        await cluster.start()
        yield cluster


async def _connect(address: str, security: Security | None) -> Any:
    client = None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, security=security, asynchronous=True, set_as_default=False)
        # Dask's own timeout does not cover its handshake, which a web server such as its dashboard never answers.
        async with asyncio.timeout(2 * CONNECT_SECONDS):
            return await client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        if client:
            client.status = "closed"  # Or it would try to close itself once the event loop has gone.
        cause = "" if isinstance(error, TimeoutError) else str(error.__cause__ or error)
        detail = "it takes an address such as tcp://HOST:8786" if "scheme" in cause else cause.partition(": ")[2]
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({detail or cause or 'no reply'}). Check the address and "
            "Dask's TLS settings, or start one with: dask scheduler"
        ) from None
