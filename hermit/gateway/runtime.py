"""The bridge between Django's threads and the gateway's event loop."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from django.conf import settings
from django.db import close_old_connections, connection

from hermit.gateway.containment import isolated
from hermit.sdk.http import Http, open_session

if TYPE_CHECKING:
    from hermit.gateway.core import Gateway

P = ParamSpec("P")
T = TypeVar("T")

running: "Gateway | None" = None
"""None in commands that serve nothing."""


def gateway() -> "Gateway":
    if running is None:
        raise RuntimeError("The gateway is not running in this process.")
    return running


def call(function: Callable[["Gateway"], Awaitable[T]]) -> T:
    """From a thread, and outside any transaction: run this on the gateway's loop, and wait."""
    current = gateway()
    if settings.HERMIT_SCALED_OUT:
        connection.close()  # back to the pool, which the function may need

    async def run() -> T:
        return await function(current)

    # A fresh context, so that tasks started here do not outlive a request while holding its state.
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, run(), current.loop).result()


def call_out(function: Callable[[Http], Awaitable[T]], proxy: str | None = None) -> T:
    """Like `call`, for work that needs only an HTTP client. It works with no gateway too."""
    if running:
        return call(lambda current: isolated(function, Http(current.session, proxy)))

    async def alone() -> T:
        async with open_session() as session:
            return await isolated(function, Http(session, proxy))

    return asyncio.run(alone())


async def db(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """From the loop: run code that uses the ORM, in a thread."""

    def run() -> T:
        try:
            return function(*args, **kwargs)
        finally:
            close_old_connections()

    return await asyncio.to_thread(run)
