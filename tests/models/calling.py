"""Calls a model through its connection, with no engine around it."""

import asyncio

from rlm.config.settings import Settings
from rlm.models.catalog import resolve
from rlm.models.connect import connect
from rlm.models.protocol import Message, Request

HELLO = (Message("user", "Hello there!"),)


def using(name, work, **settings):
    async def main():
        config = Settings(**settings)
        model = await connect(resolve(name, config), config, print)
        try:
            return await work(model)
        finally:
            await model.aclose()

    return asyncio.run(main())


def ask(name, request=None, on_text=None, **settings):
    return using(name, lambda model: model.complete(request or Request(HELLO), on_text), **settings)


def ask_twice(name, request=None, **settings):
    """On one connection, which learns from the first call."""

    async def twice(model):
        return [await model.complete(request or Request(HELLO)) for _ in range(2)]

    return using(name, twice, **settings)
