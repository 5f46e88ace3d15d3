"""Background tasks, and waiting for them to end."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from hermit.logs import describe

log = logging.getLogger("hermit.gateway")

CANCEL_SECONDS = 5


class Tasks:
    """Those that end with the gateway, and whose failure is logged."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work, context=contextvars.Context())
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def every(self, seconds: float, job: Callable[[], Awaitable[object]]) -> None:
        async def repeat() -> None:
            failure = ""
            while True:
                await asyncio.sleep(seconds)
                try:
                    await job()
                    failure = ""
                except Exception as error:
                    if failure != (failure := describe(error)):
                        log.warning("%s failed: %s", getattr(job, "__qualname__", job), failure)

        self.spawn(repeat())

    async def close(self) -> None:
        await cancel(*self._running)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed", exc_info=error)


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel them and wait, but not for ever: a plugin may swallow the cancellation."""
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=CANCEL_SECONDS)


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
