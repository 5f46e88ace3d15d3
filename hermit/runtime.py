"""The bridge from Django's views and threads to this process's gateway."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from django.conf import settings
from django.db import connection, transaction

from agents.models import Channel
from hermit.gateway.app import Gateway
from hermit.gateway.channels.containment import isolated
from hermit.sdk.http import Http, open_session

T = TypeVar("T")

running: Gateway | None = None
"""None in commands that serve nothing."""


def gateway() -> Gateway:
    if running is None:
        raise RuntimeError("The gateway is not running in this process.")
    return running


def call(function: Callable[[Gateway], Awaitable[T]]) -> T:
    """From a thread, and outside any transaction: run this on the gateway's loop, and wait."""
    current = gateway()
    if settings.HERMIT_SCALED_OUT:
        connection.close()  # back to the pool, which the function may need

    async def run() -> T:
        return await function(current)

    # A fresh context, so that tasks started here do not outlive a request while holding its state.
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, run(), current.loop).result()


def after_commit(function: Callable[[Gateway], Awaitable[object]]) -> None:
    """Like `call`, once any transaction has ended. With no gateway here, a server's sweep does."""
    if running:
        transaction.on_commit(lambda: call(function))


def call_out(function: Callable[[Http], Awaitable[T]], proxy: str | None = None) -> T:
    """Like `call`, for work that needs only an HTTP client. It works with no gateway too."""
    if running:
        return call(lambda current: isolated(function, Http(current.session, proxy)))

    async def alone() -> T:
        async with open_session() as session:
            return await isolated(function, Http(session, proxy))

    return asyncio.run(alone())


def publish(topic: str, **payload: Any) -> None:
    if current := running:
        current.loop.call_soon_threadsafe(lambda: current.bus.publish(topic, **payload))


def channel_status(stored: str, error: str = "") -> tuple[str, str]:
    """A row cannot say that the database takes no writes, so no message is received."""
    if running and stored == Channel.Status.CONNECTED and (why := running.vitals.why_not_storing):
        return Channel.Status.RETRYING.value, why
    return stored, error


def config_changed(*channel_ids: str) -> None:
    """Returns once the change has taken effect in this process.

    Inside a transaction, that is left until the commit. Servers also notice changes by themselves.
    """

    async def apply(gateway: Gateway) -> None:
        await gateway.pool.refresh()
        gateway.bus.publish("config")
        for channel_id in channel_ids:
            await gateway.pool.settled(channel_id)

    after_commit(apply)
