"""Inbound connections: a request that is slow to arrive takes bounded time, memory and descriptors.

A request that arrives in one piece is never counted or timed.
"""

import asyncio
import logging
import time
from enum import Enum, auto
from http import HTTPStatus
from itertools import islice
from typing import Any

from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

log = logging.getLogger("hermit.server")

REQUEST_SECONDS = 30.0
"""From a request's first byte to its last, and from a new connection to its first."""
HEAD_BYTES = 64 << 10
UNFINISHED_BYTES = 64 << 20
"""Over all the requests that are still arriving."""
MOST_WAITING = 10_000
RESUMED_PER_PASS = 8
LOG_SECONDS = 60


class Intake:
    """What a server's connections share while they wait for their clients."""

    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = min(most_waiting, MOST_WAITING)
        self._waiting: dict[Connection, None] = {}
        """Idle, or slow to send or to read. The longest waiting is first."""
        self._unfinished = 0
        self._paused: dict[_Flow, None] = {}
        self._logged_at = -float("inf")

    def waits(self, connection: "Connection") -> None:
        self._waiting[connection] = None
        if len(self._waiting) > self._most_waiting:
            self._drop(next(iter(self._waiting)), f"{self._most_waiting:,} connections")

    def stops_waiting(self, connection: "Connection") -> None:
        self._waiting.pop(connection, None)
        self._unfinished -= connection.size
        connection.size = 0

    def grows(self, connection: "Connection", size: int) -> None:
        """Those that have held the most for the longest give way, so a prompt one gets through."""
        connection.size += size
        self._unfinished += size
        if self._unfinished > UNFINISHED_BYTES:
            now = time.monotonic()
            holders = [each for each in self._waiting if each.size]
            holders.sort(key=lambda each: each.size * (now - each.began))
            while holders and self._unfinished > UNFINISHED_BYTES * 3 // 4:
                self._drop(holders.pop(), f"{UNFINISHED_BYTES >> 20} MiB of requests")

    def resume_in_turn(self, flow: "_Flow") -> None:
        """Large bodies are read a few at a time, so that small requests need not wait."""
        if not self._paused:
            asyncio.get_running_loop().call_soon(self._resume)
        self._paused[flow] = None

    def _resume(self) -> None:
        for flow in list(islice(self._paused, RESUMED_PER_PASS)):
            del self._paused[flow]
            flow.resume_now()
        if self._paused:
            asyncio.get_running_loop().call_soon(self._resume)

    def _drop(self, connection: "Connection", what: str) -> None:
        if time.monotonic() - self._logged_at > LOG_SECONDS:
            self._logged_at = time.monotonic()
            log.warning("Over %s wait for their clients, so the slowest are closed", what)
        connection.refuse(HTTPStatus.SERVICE_UNAVAILABLE, "Too many requests are arriving slowly.")


class _Flow(FlowControl):
    """uvicorn pauses after each large piece of a body, and resumes when the next is wanted."""

    def __init__(self, transport: asyncio.Transport, intake: Intake) -> None:
        super().__init__(transport)
        self._intake = intake

    def resume_reading(self) -> None:
        if self.read_paused:
            self._intake.resume_in_turn(self)

    def resume_now(self) -> None:
        if not self._transport.is_closing():
            super().resume_reading()


class _State(Enum):
    BETWEEN = auto()
    HEAD = auto()
    BODY = auto()
    GONE = auto()


class Connection(HttpToolsProtocol):
    def __init__(self, intake: Intake, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self.size, self.began = 0, 0.0
        """Of the request that is still arriving."""
        self._intake = intake
        self._state = _State.BETWEEN
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self._intake)
        self._expect()

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._state is _State.BETWEEN:
            if self._timer is None and self._is_answered():
                self._expect()  # These bytes began no request, but ended uvicorn's idle timer.
        elif self._state is not _State.GONE:
            if not self.size:
                self._expect()
            self._intake.grows(self, len(data))
            if self._state is _State.HEAD and self.size > HEAD_BYTES:
                too_large = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
                self.refuse(too_large, f"The headers are over {HEAD_BYTES >> 10} KiB.")

    def on_message_begin(self) -> None:
        self._state = _State.HEAD
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._state = _State.BODY
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._settle(_State.BETWEEN)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._state is _State.BETWEEN and self._is_answered():
            self._intake.waits(self)

    def pause_writing(self) -> None:
        super().pause_writing()
        if self._state is _State.BETWEEN:
            self._intake.waits(self)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._state is _State.BETWEEN and not self._is_answered():
            self._intake.stops_waiting(self)

    def handle_websocket_upgrade(self) -> None:
        self._settle(_State.GONE)
        super().handle_websocket_upgrade()

    def connection_lost(self, exc: Exception | None) -> None:
        self._settle(_State.GONE)
        super().connection_lost(exc)

    def refuse(self, status: HTTPStatus, reason: str) -> None:
        """Closes it. The client is told why if its request is under way and has no answer yet."""
        state, transport = self._state, self.transport
        self._settle(_State.GONE)
        if transport.is_closing() or transport.get_write_buffer_size():
            transport.abort()  # Closing waits for a client that does not read.
            return
        if state is _State.BODY:
            self.cycle.disconnected, self.cycle.body = True, type(self.cycle.body)()
        if (state is _State.HEAD and self._is_answered()) or (
            state is _State.BODY and not (self.cycle.response_started or self.pipeline)
        ):
            transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\n"
                f"content-type: text/plain; charset=utf-8\r\ncontent-length: {len(reason)}\r\n"
                f"\r\n{reason}".encode()
            )
        transport.close()

    def _is_answered(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _expect(self) -> None:
        self._settle(self._state)
        self.began = time.monotonic()
        self._timer = self.loop.call_later(REQUEST_SECONDS, self._time_out)
        self._intake.waits(self)

    def _time_out(self) -> None:
        late = f"The request did not arrive within {REQUEST_SECONDS:g} s."
        self.refuse(HTTPStatus.REQUEST_TIMEOUT, late)

    def _settle(self, state: _State) -> None:
        self._state = state
        self._intake.stops_waiting(self)
        if self._timer:
            self._timer.cancel()
            self._timer = None
