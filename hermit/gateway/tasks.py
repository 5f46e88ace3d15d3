"""Background tasks: restarting those that must not end, and waiting for the others to."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from django.db import InterfaceError, OperationalError

from hermit.gateway.backoff import backoff
from hermit.logs import describe
from hermit.sdk import StorageError

log = logging.getLogger("hermit.gateway")

CANCEL_SECONDS = 5
LONGEST_RESTART_WAIT = 30.0
STEADY_SECONDS = 5.0
"""A restarted loop counts as down until it has run this long."""

Work = Callable[[], Coroutine[Any, Any, object]]


class Service:
    """A loop that is started again, with backoff, however it ends."""

    def __init__(self, name: str, work: Work, essential: bool, steadies: bool = True) -> None:
        """With `steadies` false, the work itself says when it has `recovered`."""
        self.name = name
        self.essential = essential
        """Whether messages go unanswered without it."""
        self.failures = 0
        """In a row. It is down while there are any."""
        self._work, self._steadies = work, steadies
        self._timer: asyncio.TimerHandle | None = None
        self._start()

    def recovered(self) -> None:
        if self.failures:
            log.info("The %s task works again", self.name)
        self.failures = 0

    def stop(self) -> asyncio.Task[object]:
        """For good. Gives the task that is left to `cancel`."""
        self.task.remove_done_callback(self._ended)
        if self._timer:
            self._timer.cancel()
        self.failures = 0
        return self.task

    def _start(self) -> None:
        self.task = asyncio.create_task(self._work(), context=contextvars.Context())
        self.task.add_done_callback(self._ended)
        if self.failures and self._steadies:
            self._timer = asyncio.get_running_loop().call_later(STEADY_SECONDS, self.recovered)

    def _ended(self, task: asyncio.Task[object]) -> None:
        error = None if task.cancelled() else task.exception()
        self.failures += 1
        if self.failures.bit_count() == 1:  # ever more rarely
            log.error("The %s task stopped, and is started again", self.name, exc_info=error)
        if self._timer:
            self._timer.cancel()
        wait = backoff(self.failures, LONGEST_RESTART_WAIT)
        self._timer = asyncio.get_running_loop().call_later(wait, self._start)


class Tasks:
    """Those that end with the gateway, and whose failure is logged."""

    def __init__(self) -> None:
        self.services: dict[str, Service] = {}
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work, context=contextvars.Context())
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def keep(self, name: str, loop: Work, *, essential: bool = False) -> Service:
        service = self.services[name] = Service(name, loop, essential)
        return service

    def every(
        self,
        seconds: float,
        job: Callable[[], Awaitable[object]],
        name: str,
        *,
        essential: bool = False,
    ) -> None:
        """A job that fails is down until it next succeeds, unless the database is the cause."""

        async def repeat() -> None:
            outage = ""
            while True:
                if not service.failures:
                    await asyncio.sleep(seconds)
                try:
                    await job()
                    outage = ""
                except (StorageError, OperationalError, InterfaceError) as error:
                    if outage != (outage := describe(error)):
                        log.warning("The %s task waits for the database: %s", name, outage)
                service.recovered()

        service = self.services[name] = Service(name, repeat, essential, steadies=False)

    async def close(self) -> None:
        await cancel(*self._running, *(service.stop() for service in self.services.values()))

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


def cut_short(deadline: asyncio.Timeout | None) -> None:
    """Makes it run out now, if it is still running."""
    if deadline and not deadline.expired():
        deadline.reschedule(0)
