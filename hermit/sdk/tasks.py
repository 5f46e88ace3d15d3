"""Running the parts of a connection side by side."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Background:
    """Tasks that are cancelled, and awaited, when its `async with` ends. One may fail alone."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def together(*parts: Coroutine[Any, Any, None]) -> None:
    """Run until all end or one fails. The rest are then cancelled, and the error raised as it is.

    Unlike `TaskGroup`, it keeps the error's class, and before Python 3.13 it loses no cancellation.
    """
    async with Background() as tasks:
        await asyncio.gather(*map(tasks.spawn, parts))


def next_stage() -> Awaitable[None]:
    """Lets other turns finish the stage before, so that under load each is run many times over.

    A whole turn's code does not fit a CPU's caches, and a stage's does.
    """
    return asyncio.sleep(0)


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    """Whether it was set in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
