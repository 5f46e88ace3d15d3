"""A WebSocket to a platform."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import orjson
from aiohttp import ClientWebSocketResponse, ClientWSTimeout, WSMsgType

from hermit.sdk.context import ChannelContext
from hermit.sdk.errors import RetryLater
from hermit.sdk.gaps import skipping
from hermit.sdk.payloads import read_json
from hermit.sdk.tasks import Background


class SocketClosed(RetryLater):
    def __init__(self, code: int | None) -> None:
        cause = f"The platform closed the connection ({code})."
        super().__init__(cause if code else "The connection ended.")
        self.code = code


@dataclass
class Socket:
    raw: ClientWebSocketResponse
    _ctx: ChannelContext
    _alive: Callable[[], None]

    async def receive(self) -> str | bytes:
        """The next text or binary frame. Raises `SocketClosed`."""
        while (frame := await self.raw.receive()).type in (WSMsgType.PING, WSMsgType.PONG):
            self._alive()
            if frame.type is WSMsgType.PING:
                with suppress(ConnectionError):
                    await self.raw.pong(frame.data)
        if isinstance(frame.data, str | bytes):
            return frame.data
        raise SocketClosed(frame.data if frame.type is WSMsgType.CLOSE else None)

    async def receive_json(self) -> dict[str, Any]:
        """The next JSON object. Any other frame is skipped, with a notice."""
        while True:
            frame = await self.receive()
            with skipping(self._ctx.notice, "a frame"):
                return {**read_json(frame)}  # Raises for a list or a scalar.

    async def send(self, frame: bytes | dict[str, Any]) -> None:
        """Does nothing once the socket has closed, since `receive` raises with the cause."""
        with suppress(ConnectionError):
            if isinstance(frame, bytes):
                await self.raw.send_bytes(frame)
            else:
                await self.raw.send_frame(orjson.dumps(frame), WSMsgType.TEXT)


@asynccontextmanager
async def open_socket(
    ctx: ChannelContext,
    url: str,
    *,
    ping_seconds: float | None = None,
    alive: Callable[[], None] = lambda: None,
    **options: Any,
) -> AsyncIterator[Socket]:
    """`alive` is called for each ping and pong that arrives. Takes `Http.websocket`'s options."""
    options.setdefault("timeout", ClientWSTimeout(ws_close=1))
    async with ctx.http.websocket(url, autoping=False, **options) as raw, Background() as tasks:
        if ping_seconds:
            tasks.spawn(_ping(raw, ping_seconds))
        yield Socket(raw, ctx, alive)


async def _ping(raw: ClientWebSocketResponse, seconds: float) -> None:
    with suppress(ConnectionError):
        while True:
            await asyncio.sleep(seconds)
            await raw.ping()
