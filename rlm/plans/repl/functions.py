"""The host's answers to what an agent's code asks of the corpus, the models and the caller's tools."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from rlm.engine.caller import SUBCALL
from rlm.engine.context import ROOT, RunContext
from rlm.engine.fanout import Batch, fan_out
from rlm.models.protocol import TIERS, Message, Request, Tier
from rlm.operators.cascade.needs import check_job, checked_agreement
from rlm.plans.repl.citing import Citing, FirstEditionCiting, QueryResult
from rlm.plans.repl.first_edition import FirstEditionReading
from rlm.plans.repl.operators import Maps
from rlm.plans.repl.review import Review
from rlm.repl import CallError, Count, HostFunction, Noted, host_function, host_functions
from rlm.runs.excerpts import as_text
from rlm.runs.journal import digest
from rlm.world.functions import CorpusFunctions
from rlm.world.querying import QueryFunctions

Spawn = Callable[[str, Tier, str, Any], Awaitable[Any]]
"""Runs a child, given its name, tier, question and context."""


class _JournalledQueries(QueryFunctions):
    def __init__(self, run: RunContext, agent: str, citing: Citing) -> None:
        super().__init__(lambda: run.corpus, run.settings.sandbox.memory_mb, run.journal.reads.add)
        self._journal, self._agent, self._citing = run.journal, agent, citing

    async def rows(self, query: str) -> Any:
        """Runs a query, and journals its rows.

        Without ORDER BY, they may come in another order when the run resumes.
        """
        found = await self._journal.remembered(partial(super().rows, query), self._agent, "sql", query)
        self._citing.queried(QueryResult(query, found["columns"], found["rows"], found["total"], found["read"]))
        return found


class AgentFunctions:
    def __init__(self, run: RunContext, agent: str, depth: int, spawn: Spawn, review: Review) -> None:
        self._run = run
        self._agent = agent
        self._levels = run.budget.limits.max_depth - depth
        self._spawn = spawn
        self._review = review
        self._maps = Maps(run, agent)
        self._corpus = CorpusFunctions(lambda: run.corpus, run.journal.reads.add, short_sources=run.spec.edition > 1)

    def table(self) -> dict[str, HostFunction]:
        if self._run.spec.edition < 2:
            reading = FirstEditionReading(lambda: self._run.corpus, self._run.journal.reads.add)
            return host_functions(reading, self, FirstEditionCiting(self._run))
        queries = _JournalledQueries(self._run, self._agent, self._review.citing)
        functions = host_functions(self._corpus, queries, self, self._review.citing, self._run.files)
        if self._agent != ROOT:
            # What its siblings had saved by then would differ on resume, so a child's out/ starts empty.
            del functions["saved_names"]
        return functions

    @host_function()
    async def search(self, query: str, limit: Count = 10, offset: Count | None = None, path: str | None = None) -> Any:
        """Searches the corpus. It is journalled, since a growing index can rank differently when the run resumes."""
        given = {"query": query, "limit": limit, "offset": offset, "path": path}
        arguments: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        search = partial(asyncio.to_thread, self._corpus.search, **arguments)
        found = await self._run.journal.remembered(search, self._agent, "search", arguments)
        self._run.note_search(found)
        return found

    @host_function()
    async def artifacts(self, type: str | None, offset: Count) -> Any:
        """Lists the session's artifacts. It is journalled, since the session may hold more when the run resumes."""
        read = partial(asyncio.to_thread, self._corpus.artifacts, type, offset)
        return await self._run.journal.remembered(read, self._agent, "artifacts", {"type": type, "offset": offset})

    @host_function(free_time=True)
    async def tool(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if name not in self._run.spec.tools:
            raise CallError(f"There is no tool called {name}.")
        return await self._run.toolbox.call(self._agent, name, args, kwargs)

    @host_function(free_time=True)
    async def llm_query(self, prompt: str, model: str | None = None) -> Any:
        return _only(await self._subcalls([prompt], model))

    @host_function(free_time=True)
    async def llm_query_batched(self, prompts: list[str], model: str | None = None) -> Any:
        return self._noted(await self._subcalls(prompts, model))

    @host_function(free_time=True)
    async def llm_map(
        self,
        items: list[Any],
        instruction: str,
        labels: list[str] | dict[str, str] | None = None,
        schema: dict[str, Any] | str | None = None,
        model: str | None = None,
        cite: bool = False,
        each: bool = False,
        multi: bool = False,
        agreement: float | None = None,
    ) -> Any:
        tier = self._checked([], model or "bulk")
        task = self._maps.task(instruction, labels, schema, cite=cite, each=each, multi=multi)
        if agreement is not None:
            agreement = checked_agreement(agreement)
            check_job(labelled=labels is not None, quoted=cite or each, multi=multi)
        return self._noted(*await self._maps.over(items, task, tier, agreement))

    @host_function(free_time=True)
    async def rlm_query(self, prompt: str, model: str | None = None, context: Any = None) -> Any:
        return _only(await self._children([prompt], model, [context]))

    @host_function(free_time=True)
    async def rlm_query_batched(
        self, prompts: list[str], model: str | None = None, contexts: list[Any] | None = None
    ) -> Any:
        if contexts is not None and len(contexts) != len(prompts):
            raise CallError(f"There are {len(prompts)} prompts but {len(contexts)} contexts. Give one for each.")
        return self._noted(await self._children(prompts, model, contexts or [None] * len(prompts)))

    async def _subcalls(self, prompts: list[str], model: str | None) -> Batch:
        tier = self._checked(prompts, model)

        async def ask(index: int) -> str:
            request = Request((Message("user", prompts[index]),))
            return (await self._run.caller.ask(self._agent, tier, request, SUBCALL)).text

        keys = [digest(self._agent, prompt) for prompt in prompts]
        batch = await fan_out(self._run, keys, ask, self._label("Sub-calls", prompts))
        self._review.evidence.relay(batch.values)
        return batch

    async def _children(self, prompts: list[str], model: str | None, contexts: list[Any]) -> Batch:
        tier = self._checked(prompts, model)
        pairs = list(zip(prompts, contexts, strict=True))
        if self._levels < 2:
            # At the depth limit a child has no REPL, so its context has to travel in the prompt.
            joined = [prompt if context is None else f"{prompt}\n\n{as_text(context)}" for prompt, context in pairs]
            return await self._subcalls(joined, model)
        keys = [digest(self._agent, *pair) for pair in pairs]
        names = [f"{self._agent}/{self._run.journal.place(key, tier)}" for key in keys]
        label = self._label("Children", prompts)
        return await fan_out(self._run, keys, lambda index: self._spawn(names[index], tier, *pairs[index]), label)

    def _noted(self, batch: Batch, note: str = "") -> Any:
        if self._run.limit and self._agent == ROOT and len(batch.failures) < len(batch.values):
            self._run.salvage = batch.values
        if batch.failures:
            note = f"{note} {batch.report()}".lstrip()
        return Noted(batch.values, note) if note else batch.values

    def _label(self, label: str, prompts: list[str]) -> str | None:
        return label if self._agent == ROOT and len(prompts) > 1 else None

    def _checked(self, prompts: list[str], model: str | None) -> Tier:
        if self._levels < 1:
            raise CallError("Sub-calls are turned off for this run (max depth 0). Use search and code.")
        blank = next((index for index, prompt in enumerate(prompts) if not prompt.strip()), None)
        if blank is not None:
            raise CallError(f"Prompt {blank} is empty, and nothing was sent. Leave empty prompts out.")
        for tier in TIERS:
            if tier == (model or "subcall"):
                return tier
        raise CallError(f'model must be "root", "subcall" or "bulk", not {model!r}.')


def _only(batch: Batch) -> Any:
    if batch.failures:
        raise CallError(batch.failures[0])
    return batch.values[0]
