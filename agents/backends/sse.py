"""Reads server-sent events."""

import asyncio
import time
from codecs import BOM_UTF8
from functools import lru_cache
from typing import Self

from aiohttp import ClientResponse

from agents.backends import wire

GATHER_SECONDS = 0.1
"""Waking for each token costs more than all the rest of a reply, so a trickle is read in gulps."""
TRICKLE_BYTES = 16 << 10
_CR = ord("\r")


class Reader:
    """A stream's bytes: at once for the first moment, or while there are many, else in gulps."""

    def __init__(self, response: ClientResponse) -> None:
        self._response = response
        self._gathers_from = 0.0
        self._is_trickle = False

    async def read(self) -> bytes:
        response = self._response
        chunk = await (_gulp(response) if self._is_trickle else response.content.readany())
        now = time.monotonic()
        self._gathers_from = self._gathers_from or now + GATHER_SECONDS
        self._is_trickle = len(chunk) < TRICKLE_BYTES and now > self._gathers_from
        return chunk


class EventBatches:
    """The `data` of each event, grouped by network read so that a reader can work in bulk.

    It is no generator, since asyncio starts a task to close each one that is left before its end.
    """

    def __init__(self, response: ClientResponse) -> None:
        self._read = Reader(response).read
        self._unfinished = bytearray()
        self._mark, self._after_cr, self._has_ended = BOM_UTF8, False, False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[bytes]:
        while not self._has_ended:
            chunk = await self._read()
            self._has_ended = not chunk
            # Many servers leave out the last blank line.
            if events := _data_of(self._finished(chunk or b"\n\n")):
                return events
        raise StopAsyncIteration

    def _finished(self, chunk: bytes) -> bytes:
        """The events that end in this chunk, whole."""
        if self._after_cr or _CR in chunk:
            # A CRLF may be split between two reads.
            half, self._after_cr = b"\n" if self._after_cr else b"", chunk[-1] == _CR
            chunk = chunk.removeprefix(half).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        searched = max(len(self._unfinished) - 1, 0)
        self._unfinished += chunk
        if len(self._unfinished) > wire.MAX_BYTES:
            raise wire.too_large()
        if (end := self._unfinished.rfind(b"\n\n", searched)) < 0:
            return b""
        finished = bytes(self._unfinished[: end + 1]).removeprefix(self._mark)
        self._unfinished, self._mark = self._unfinished[end + 2 :], b""
        return finished


def _data_of(finished: bytes) -> list[bytes]:
    events = finished[5:].split(b"\n\ndata:")
    # Nearly every server sends each event as one line.
    if finished[:5] == b"data:" and finished.count(b"\n") == 2 * len(events) - 1:
        return list(map(bytes.strip, events))
    events, data = [], []
    for line in finished.split(b"\n"):
        if line:
            if line[:5] == b"data:":
                data.append(line[5:].strip())
        elif data:
            events.append(b"\n".join(data))
            data = []
    return events


async def _gulp(response: ClientResponse) -> bytes:
    """Leaves what arrives in the kernel until the next tick. An answer's end is that much later."""
    stream, transport = response.content, response.connection and response.connection.transport
    if (chunk := stream.read_nowait()) or not transport:
        return chunk or await stream.readany()
    transport.pause_reading()
    paused = _paused(asyncio.get_running_loop())
    paused.add(transport)
    try:
        return await stream.readany()
    finally:
        paused.resume(transport)


class _Paused:
    """One timer resumes them all, since the same work many times over is what a CPU does best."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._transports = set[asyncio.Transport]()
        self._is_ticking = False

    def add(self, transport: asyncio.Transport) -> None:
        self._transports.add(transport)
        if not self._is_ticking:
            self._is_ticking = True
            self._loop.call_later(GATHER_SECONDS, self._tick)

    def resume(self, transport: asyncio.Transport) -> None:
        if transport in self._transports:
            self._transports.remove(transport)
            if not transport.is_closing():
                transport.resume_reading()

    def _tick(self) -> None:
        self._is_ticking = False
        for transport in [*self._transports]:
            self.resume(transport)


_paused = lru_cache(1)(_Paused)
