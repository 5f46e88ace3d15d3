"""Renders Markdown without holding the event loop, and without long texts delaying short ones.

A thread alone would not do: while it computes, the loop waits for the GIL after every system call.
So a thread renders for a moment, and then waits for a commit and for a pass of the loop.
"""

import asyncio
import itertools
import threading
import time
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from hermit.sdk import markup
from hermit.sdk.markup import Part, TextFormat, effort
from hermit.sdk.markup.growing import Growing
from hermit.threads import GIVE_WAY_SECONDS, give_way

T = TypeVar("T")

SIZES = (4000, 16_000, 64_000, 256_000)
"""Texts up to each length share a thread, as do all longer ones. The shortest may skip theirs."""
QUICK_STEPS = 2000
"""About twice what the shortest take, if they are ordinary Markdown."""
ON_LOOP_SECONDS = 0.02
"""How much rendering the loop does itself at a stretch. It earns that back in twice the time."""
SHORTEST_SLICE = 0.001
LONGEST_SLICE = 0.01
IDLE_SECONDS = 0.0001
"""The most CPU time that a pass of the loop takes when it has nothing to do."""
_LOOP_GONE_SECONDS = 1.0


class _NotQuick(Exception):
    pass


class _Slice(threading.local):
    seconds = ends_at = 0.0
    loop_cpu = 0.0
    """The CPU time that the loop had used when it began."""


_threads = [ThreadPoolExecutor(1, "hermit-render") for _ in range(len(SIZES) + 1)]
_slice = _Slice()
_earned_back_at = 0.0
_last_quick: list[Future[Any]] = []
"""The other threads wait for it, or short texts would share the CPU with all the longer ones."""


async def render(markdown: str, format: TextFormat, growing: Growing | None = None) -> list[Part]:
    return await _run(len(markdown), lambda: markup.render(markdown, format, growing))


async def render_first(
    markdown: str, format: TextFormat, growing: Growing | None = None
) -> Part | None:
    size = min(len(markdown), 2 * format.limit)
    return await _run(size, lambda: markup.render_first(markdown, format, growing))


def giving_way(
    loop: asyncio.AbstractEventLoop,
    unwanted: Callable[[], bool] = lambda: False,
    is_quick: bool = False,
) -> AbstractContextManager[None]:
    """For a thread that renders beside this loop."""

    def pause() -> None:
        if time.monotonic() < _slice.ends_at:
            return
        if unwanted():
            raise asyncio.CancelledError
        if not is_quick:
            wait(_last_quick, GIVE_WAY_SECONDS)
        give_way()
        passed, before = SimpleQueue[float](), _slice.loop_cpu
        loop.call_soon_threadsafe(lambda: passed.put(time.thread_time()))
        with suppress(Empty):
            _slice.loop_cpu = passed.get(timeout=_LOOP_GONE_SECONDS)
        # In step with the loop's own work, so that a busy one still leaves time for rendering.
        # While it has none, slices grow, since each pause costs two threads a wake-up.
        worked = _slice.loop_cpu - before
        seconds = 2 * _slice.seconds if worked < IDLE_SECONDS else worked / 2
        _slice.seconds = min(max(seconds, SHORTEST_SLICE), LONGEST_SLICE)
        _slice.ends_at = time.monotonic() + _slice.seconds

    return effort.pausing(pause)


async def _run(size: int, work: Callable[[], T]) -> T:
    global _earned_back_at
    if size <= SIZES[0]:
        began = time.monotonic()
        with suppress(_NotQuick):
            if _earned_back_at > began + ON_LOOP_SECONDS:
                return await _in_thread(0, partial(_quickly, work))
            try:
                return _quickly(work)
            finally:
                _earned_back_at = max(_earned_back_at, began) + 2 * (time.monotonic() - began)
    return await _in_thread(max(bisect_left(SIZES, size), 1), work)


def _quickly(work: Callable[[], T]) -> T:
    """Short but awkward texts are turned away, so that ordinary ones never queue behind them."""
    steps, pause = itertools.count(), effort.pause.get()

    def counting() -> None:
        if next(steps) > QUICK_STEPS:
            raise _NotQuick
        pause()

    with effort.pausing(counting):
        return work()


async def _in_thread(number: int, work: Callable[[], T]) -> T:
    loop, ended = asyncio.get_running_loop(), threading.Event()

    def in_slices() -> T:
        with giving_way(loop, ended.is_set, is_quick=number == 0):
            return work()

    queued = _threads[number].submit(in_slices)
    if number == 0:
        _last_quick[:] = [queued]
    try:
        return await asyncio.wrap_future(queued)
    finally:
        ended.set()
