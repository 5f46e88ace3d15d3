"""Threads for Hermit's own blocking work, and ways to cope with code that blocks one.

The loop's default pool is left to plugins, so that nothing they do delays a file or a query.
"""

import asyncio
import contextvars
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

FILE_THREADS = 8
EXIT_SECONDS = 2.0
GIVE_WAY_SECONDS = 0.1

_files = ThreadPoolExecutor(FILE_THREADS, "hermit-files")
_urgent: set[Future[None]] = set()
_Call = tuple[asyncio.Future[Any], Callable[..., Any], tuple[object, ...]]


def start_in(pool: ThreadPoolExecutor, function: Callable[..., T], *arguments: object) -> Future[T]:
    """With the caller's context variables."""
    return pool.submit(contextvars.copy_context().run, function, *arguments)


async def run_in(pool: ThreadPoolExecutor, function: Callable[..., T], *arguments: object) -> T:
    """Like `asyncio.to_thread`, in this pool."""
    return await asyncio.wrap_future(start_in(pool, function, *arguments))


async def run_file_io(function: Callable[..., T], *arguments: object) -> T:
    return await run_in(_files, function, *arguments)


class OneThread:
    """Makes blocking calls in order, for one loop. A call is made even if nobody waits any more.

    An executor's two futures make the threads pass the GIL back and forth, at 0.1 ms a call.
    """

    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls = SimpleQueue[_Call | None]()
        self._is_closed = False
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def run(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        if self._is_closed:
            raise RuntimeError("The thread has ended.")
        outcome = self._loop.create_future()
        self._calls.put((outcome, function, arguments))
        return outcome

    def run_urgently(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        """For many round trips, each of which would wait for the GIL behind computing threads."""

        def call() -> T:
            try:
                return function(*arguments)
            finally:
                _urgent.discard(done)
                done.set_result(None)

        _urgent.add(done := Future[None]())
        return self.run(call)

    def close(self) -> None:
        self._is_closed = True
        self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            outcome, function, arguments = call
            try:
                end = partial(outcome.set_result, function(*arguments))
            except BaseException as error:
                end = partial(outcome.set_exception, error)
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(_unless_cancelled, outcome, end)


def _unless_cancelled(outcome: asyncio.Future[Any], end: Callable[[], None]) -> None:
    if not outcome.cancelled():
        end()


def give_way() -> None:
    """A thread that computes calls this now and then."""
    if _urgent:
        wait(_urgent.copy(), GIVE_WAY_SECONDS)


def exit_soon() -> None:
    """Python waits for threads before it exits, and someone else's code may never leave one."""
    timer = threading.Timer(EXIT_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()


def place(frame: FrameType) -> str:
    code = frame.f_code
    return f"{code.co_name} ({os.path.basename(code.co_filename)}, line {frame.f_lineno})"


class LoopProbe:
    """Tells another thread whether an event loop is blocked, and where."""

    def __init__(self, loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
        self._loop, self._thread = loop, thread
        self._asked_at: float | None = None

    def blocked_for(self) -> float:
        """Seconds since the oldest call of this that the loop has not yet got round to."""
        if (asked_at := self._asked_at) is not None:
            return time.monotonic() - asked_at
        self._asked_at = time.monotonic()
        self._loop.call_soon_threadsafe(self._answer)
        return 0.0

    def stack(self) -> list[FrameType]:
        """What the loop is running, innermost first."""
        frames, frame = [], sys._current_frames().get(self._thread.ident or 0)
        while frame:
            frames.append(frame)
            frame = frame.f_back
        return frames

    def _answer(self) -> None:
        self._asked_at = None
