"""Tells the workers about conversations with work. A wake-up may be lost: the sweep finds those."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from hermit.celery import WAKE, app
from hermit.gateway.node import LocalChannels
from hermit.gateway.tasks import Tasks

PER_TASK = 32
"""Few enough for a burst to spread over the workers."""
REST_SECONDS = 1.0

WakeUp = tuple[str, str, int]
"""An agent, a channel and a conversation."""


class WakeUps:
    def __init__(self, tasks: Tasks, channels: LocalChannels) -> None:
        self._tasks, self._channels = tasks, channels
        self._waiting: dict[WakeUp, None] = {}
        self._thread = ThreadPoolExecutor(1, "hermit-wakeups")
        self._sender: asyncio.Task[None] | None = None

    def send(self, wake_up: WakeUp) -> None:
        self._waiting[wake_up] = None
        if self._sender is None or self._sender.done():
            self._sender = self._tasks.spawn(self._send_waiting())

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _send_waiting(self) -> None:
        in_thread = asyncio.get_running_loop().run_in_executor
        while self._waiting:
            batch, self._waiting = list(self._waiting), {}
            if not await in_thread(self._thread, _publish, self._channels.revision, batch):
                await asyncio.sleep(REST_SECONDS)


def _publish(revision: int, batch: list[WakeUp]) -> bool:
    with suppress(Exception):  # the signals' relay reports that Redis is down
        remaining = iter(batch)
        while some := list(itertools.islice(remaining, PER_TASK)):
            app.send_task(WAKE, (revision, some), ignore_result=True)
        return True
    return False
