"""Channels' routes, served straight from ASGI: Django's handler would cost more than a reply."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Self
from urllib.parse import parse_qsl

from agents.models import Channel, Notice
from hermit.gateway.channels.pool import Pool
from hermit.logs import describe
from hermit.orm import run_orm
from hermit.raw_asgi import Receive, Scope, Send, respond
from hermit.sdk import Response, RetryLater, StorageError

log = logging.getLogger("hermit.channels")

HOOKS = "/hooks/"
WATCH_AFTER_SECONDS = 0.5
"""A request that takes longer is cancelled if its client leaves; a quick one is not watched."""


class _ClientLeft(Exception):
    pass


class _Body:
    """A request's chunks. After the last, it watches whether the client is still there."""

    def __init__(self, receive: Receive) -> None:
        self.watcher: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._receive = receive

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if self.watcher:
            raise StopAsyncIteration
        event = await self._receive()
        if event["type"] != "http.request":
            raise _ClientLeft
        if not event.get("more_body"):
            loop = asyncio.get_running_loop()
            task = asyncio.current_task(loop)
            assert task
            self.watcher = loop.call_later(WATCH_AFTER_SECONDS, self._start_watching, task)
        chunk: bytes = event.get("body", b"")
        return chunk

    def _start_watching(self, answering: asyncio.Task[None]) -> None:
        async def watch() -> None:
            await self._receive()
            answering.cancel()

        self.watcher = asyncio.create_task(watch())


async def serve(pool: Pool, scope: Scope, receive: Receive, send: Send) -> None:
    body = _Body(receive)
    try:
        await respond(send, await _answer(pool, scope, body))
    except _ClientLeft:
        pass
    except asyncio.CancelledError:
        if not (isinstance(body.watcher, asyncio.Task) and body.watcher.done()):
            raise
    finally:
        if body.watcher:
            body.watcher.cancel()


async def _answer(pool: Pool, scope: Scope, chunks: AsyncIterator[bytes]) -> Response:
    channel_id, _, path = scope["path"].removeprefix(HOOKS).partition("/")
    try:
        if channel_id not in pool.channels and not await run_orm(_exists, channel_id):
            return Response.text("No such channel.", 404)
        channel = await pool.channel(channel_id)
    except Exception as error:
        log.warning("A webhook could not be looked up: %s", describe(error))
        channel = None
    if channel is None or channel.handle is None:
        return Response.text("The channel is not running.", 503)
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    query = dict(parse_qsl(raw.decode("latin-1"))) if (raw := scope["query_string"]) else {}
    try:
        response = await channel.router.dispatch(
            scope["method"], f"/{path}", headers, query, chunks, (scope.get("client") or [""])[0]
        )
        cause = response.body if isinstance(response.body, bytes) else b""
    except _ClientLeft:
        raise
    except (StorageError, RetryLater) as error:
        log.warning("A webhook for %s was not stored: %s", channel_id, error)
        response, cause = Response.text("Try again later.", 503), describe(error).encode()
    except Exception as error:
        log.exception("A route of channel %s failed", channel_id)
        response, cause = Response.text("The channel failed.", 500), describe(error).encode()
    if response.status >= 400:
        text = f"{response.status} {cause[:200].decode(errors='replace')}"
        channel.health.notice(Notice.Kind.REFUSED.value, text)
    return response


def _exists(channel_id: str) -> bool:
    return channel_id.isidentifier() and Channel.objects.filter(id=channel_id).exists()
