"""Delays at random inside a daemon, for `pytest --jitter`. They bring out races."""

import random
from contextvars import ContextVar

import trio

from recalld.core.host import watch
from recalld.core.startup import Startup
from recalld.core.store.store import Store

_POLL_SECONDS = 1.2
# How likely a delay is, and its longest in seconds. Background work gets more than requests.
_odds = ContextVar("odds", default=(0.12, 0.06))
_BACKGROUND = (0.4, 0.3)


def install():
    Store.read, Store.maintain = _delayed(Store.read), _delayed(Store.maintain)
    Startup.run = _in_background(Startup.run)
    watch._POLL_SECONDS = _POLL_SECONDS


def _delayed(method):
    async def late(*arguments, **options):
        chance, seconds = _odds.get()
        if random.random() < chance:
            await trio.sleep(random.uniform(0, seconds))
        return await method(*arguments, **options)

    return late


def _in_background(run):
    async def marked(startup):
        _odds.set(_BACKGROUND)
        await run(startup)

    return marked
