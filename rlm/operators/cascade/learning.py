"""Trains the proxy on the model's answers, in rounds that favour the texts that it is least sure of."""

import asyncio
import random
from collections.abc import Sequence
from functools import partial

import numpy as np

from rlm.operators.cascade.needs import Sizes
from rlm.operators.cascade.proxy import Guesses, Proxy
from rlm.operators.cascade.teacher import Teacher
from rlm.operators.cascade.texts import Texts
from rlm.search.encoder import Vectors

_POOL = 30_000
_GROWTH = 0.35
_LEAST_ROUND = 100
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 9


class Learner:
    """Trains the proxy. It picks from a random pool of the texts, whose vectors are all that it holds in memory.

    A text that would go to the model anyway costs nothing more to learn from, so the rounds go on while there are
    enough of those. The pilot, a random sample that is held out until the end, shows about where the cut will fall.
    """

    def __init__(self, texts: Texts, teacher: Teacher, sizes: Sizes, rng: random.Random, agreement: float) -> None:
        self._texts, self._teacher, self._agreement = texts, teacher, agreement
        self._pilot = texts.draw_rows(sizes.pilot, rng)
        drawn = rng.sample(range(texts.count), min(texts.count, _POOL))
        self._first = drawn[: sizes.first]
        self._pool = sorted({*drawn, *self._pilot})
        self._places = {id: place for place, id in enumerate(self._pool)}
        self._rows = np.array([texts[id].rows for id in self._pool])
        self._answers: dict[int, int | None] = {}
        self._vectors: Vectors | None = None
        self._proxy: Proxy | None = None

    async def learn(self) -> bool:
        """Has the model label texts, round by round. False if the model gave too little to learn from."""
        await self._ask([*self._first, *self._pilot], 0)
        if not self._examples(self._pilot):
            return False
        for number in range(1, _MOST_ROUNDS + 1):
            picked = await self._teacher.remembered(partial(self._pick, number), "picked", number)
            if not picked:
                break
            await self._ask(picked, number)
        return True

    async def guess(self, ids: Sequence[int]) -> Guesses:
        """Guesses the texts' labels, by the proxy that has learnt from every answer.

        A resumed job may never need it.
        """
        self._proxy = self._proxy or await self._fit(self._examples(()))
        pool = await self._pool_vectors()
        vectors = pool[[self._places.get(id, 0) for id in ids]]
        if outside := [at for at, id in enumerate(ids) if id not in self._places]:
            vectors[outside] = await self._teacher.embed([ids[at] for at in outside])
        return self._proxy.guess(vectors, np.array([self._texts[id].rows for id in ids]))

    async def _ask(self, ids: list[int], number: int) -> None:
        self._texts.assign(ids)
        await self._teacher.label()
        if self._teacher.stop:
            raise self._teacher.stop

        async def answers() -> list[int | None]:
            return [self._texts[id].label for id in ids]

        # A text that failed may succeed on resume, and the proxy must not change once its cut has been tested.
        self._answers.update(zip(ids, await self._teacher.remembered(answers, "answers", number), strict=True))

    async def _pick(self, number: int) -> list[int]:
        """The next round's texts, or none if it is not worth having."""
        examples = self._examples(self._pilot)
        proxy = await self._fit(examples)
        guesses = await asyncio.to_thread(proxy.guess, await self._pool_vectors(), self._rows)
        unasked = [
            place for place in np.argsort(-guesses.doubts, kind="stable") if self._pool[place] not in self._answers
        ]
        wanted = max(_LEAST_ROUND, round(len(examples) * _GROWTH))
        free = int((guesses.doubts[unasked] >= self._likely_cut(guesses)).sum())
        if free < wanted // 2 and number > _LEAST_ROUNDS:
            return []
        return [self._pool[place] for place in unasked[: max(_LEAST_ROUND // 2, min(wanted, free))]]

    def _likely_cut(self, guesses: Guesses) -> float:
        """Estimates the cut from the pilot sample.

        It leaves out the bound's margin, since a round too many wastes more than a round too few.
        """
        pilot = [(self._places[id], self._answers[id]) for id in self._pilot]
        errors = sorted(guesses.doubts[place] for place, label in pilot if guesses.labels[place] != label)
        allowed = round((1 - self._agreement) * len(pilot))
        return float(errors[allowed]) if allowed < len(errors) else np.inf

    def _examples(self, held_out: Sequence[int]) -> dict[int, int]:
        skipped = set(held_out)
        return {id: label for id, label in self._answers.items() if label is not None and id not in skipped}

    async def _fit(self, examples: dict[int, int]) -> Proxy:
        vectors = (await self._pool_vectors())[[self._places[id] for id in examples]]
        return await asyncio.to_thread(Proxy, vectors, np.array(list(examples.values())))

    async def _pool_vectors(self) -> Vectors:
        if self._vectors is None:
            self._vectors = await self._teacher.embed(self._pool)
        return self._vectors
