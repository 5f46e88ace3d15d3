"""A channel's status, activity and notices, on their way to its row."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agents.models import Channel
from agents.store import channels
from agents.store.commits import Store
from hermit.gateway.bus import Bus
from hermit.gateway.tasks import Tasks
from hermit.logs import describe
from hermit.sdk import StorageError

log = logging.getLogger("hermit.channels")

FLUSH_SECONDS = 1.0
REWRITE_SECONDS = 1.0


class Health:
    def __init__(self, row: Channel, tasks: Tasks, bus: Bus, store: Store) -> None:
        self.status = ""
        """Of the connection; empty in a process that does not own it."""
        self._row, self._tasks, self._bus, self._store = row, tasks, bus, store
        self._loop = asyncio.get_running_loop()
        self._error = self._send_error = ""
        self._written: tuple[str, str] | None = None
        self._writer: asyncio.Task[None] | None = None
        self._inbound_at: float | None = None
        self._sent_at: float | None = None
        self._notices: Counter[tuple[str, str]] = Counter()
        self._flushed_at = self._first_sent = 0.0
        self._flush: asyncio.TimerHandle | None = None

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Only the connection's owner writes the status."""
        try:
            yield
        finally:
            self.status, self._written = "", None

    def set(self, status: str, error: str = "") -> None:
        if (status, error) == (self.status, self._error):
            return
        if error:
            log.warning("Channel %s is %s: %s", self._row.id, status, error)
        elif status == Channel.Status.CONNECTED and self._error:
            log.info("Channel %s is connected again", self._row.id)
        self.status, self._error = status, error
        self._show()

    def signed_out(self, error: str) -> None:
        """Sends are refused, so the channel is not well even if it still receives."""
        self._send_error = error
        self._show()

    def received(self) -> None:
        self._inbound_at = time.time()
        self._flush_soon()

    def sent(self) -> None:
        if self._send_error:
            self.announce_sign_out("")
        self._sent_at = time.time()
        if self._first_sent:
            self._flush_soon()
        else:
            self._first_sent = self._sent_at
            self.flush()

    def announce_sign_out(self, error: str) -> None:
        row = self._row
        self._bus.publish("signed_out", id=row.id, revision=row.revision, error=error)

    def notice(self, kind: str, text: str) -> None:
        key = (kind, describe(text))
        if key in self._notices or len(self._notices) < channels.NOTICES_KEPT:
            self._notices[key] += 1
            self._flush_soon()

    def flush(self) -> None:
        if self._flush:
            self._flush.cancel()
        self._flush, self._flushed_at = None, self._loop.time()
        if self._inbound_at or self._sent_at or self._notices:
            self.write(channels.record_activity, self._inbound_at, self._sent_at, self._notices)
            self._inbound_at, self._sent_at, self._notices = None, None, Counter()

    def write(self, function: Callable[..., None], *arguments: Any) -> asyncio.Future[Any]:
        """Best effort: the result is the `StorageError`, if there was one."""
        channel_id = self._row.id
        written = self._store.submit(channel_id, function, channel_id, *arguments)
        return asyncio.gather(written, return_exceptions=True)

    def _flush_soon(self) -> None:
        """At once after a quiet spell, and at most once a second under load."""
        if self._flush is None:
            due = self._flushed_at + FLUSH_SECONDS
            if due <= self._loop.time():
                self.flush()
            else:
                self._flush = self._loop.call_at(due, self.flush)

    def _show(self) -> None:
        if self.status and (self._writer is None or self._writer.done()):
            self._writer = self._tasks.spawn(self._write_status())

    def _shown(self) -> tuple[str, str]:
        if self._send_error and self.status == Channel.Status.CONNECTED:
            return Channel.Status.NEEDS_SETUP.value, self._send_error
        return str(self.status), self._error

    async def _write_status(self) -> None:
        row = self._row
        while self.status and (shown := self._shown()) != self._written:
            [result] = await self.write(channels.set_status, row.revision, *shown)
            if isinstance(result, StorageError):
                await asyncio.sleep(REWRITE_SECONDS)
                continue
            self._written = shown
            self._bus.publish(
                "channel", id=row.id, agent=row.agent_id, status=shown[0], error=shown[1]
            )
