"""Tries a request to a batch queue again, through a busy provider or a network that is just waking up."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from rlm.engine import caller
from rlm.engine.context import ROOT, RunContext
from rlm.models.protocol import ModelError

T = TypeVar("T")

_LONGEST_WAIT = 60


async def patiently(attempt: Callable[[], Awaitable[T]], run: RunContext, attempts: int = 5) -> T:
    def passing(error: BaseException) -> bool:
        return isinstance(error, ModelError) and error.fault in caller.ATTEMPTS and error.status != 501

    def wait(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, ModelError)
        run.caller.report(ROOT, "bulk", error)
        return min(
            _LONGEST_WAIT, max(caller.BACKOFF_SECONDS * 2.0 ** (state.attempt_number - 1), error.retry_after or 0)
        )

    async def once() -> T:
        return await attempt()

    retrying = AsyncRetrying(
        retry=retry_if_exception(passing), stop=stop_after_attempt(attempts), wait=wait, reraise=True
    )
    result: T = await retrying(once)
    return result
