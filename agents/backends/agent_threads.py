"""The threads that Python agents run in, each with an event loop, so that one may block."""

import asyncio
import ctypes
import logging
import sys
import threading
import time
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Any

from hermit.sdk.http import Http, open_session
from hermit.threads import LoopProbe

log = logging.getLogger("hermit.agents")

MAX_THREADS = 32
"""For one agent's code."""
MAX_COMPUTING = 2
"""More would only take the GIL from the gateway."""
COMPUTING_SHARE = 0.1
"""A turn that has had this much of a core is computing, and not waiting."""
BLOCKED_SECONDS = 0.05
STUCK_SECONDS = 30.0
SWITCH_SECONDS = 0.0002
"""The gateway waits this long for the GIL, many times a reply, while an agent computes."""


class AgentThread:
    def __init__(self) -> None:
        sys.setswitchinterval(SWITCH_SECONDS)
        # Not uvloop, whose loops all share the few threads that look up the gateway's host names.
        self.loop = asyncio.new_event_loop()
        self._retired = False
        # A daemon, since it may never return.
        self._thread = threading.Thread(target=self._run, name="hermit-agent", daemon=True)
        self.probe = LoopProbe(self.loop, self._thread)
        self._thread.start()

    @cached_property
    def http(self) -> Http:
        """Only for use in this thread."""
        return Http(open_session())

    def cpu_seconds(self) -> float:
        if sys.platform == "linux":
            return time.clock_gettime(time.pthread_getcpuclockid(self._thread.ident or 0))
        return time.process_time() - time.thread_time()  # of all threads but the gateway's

    def interrupt(self, task: asyncio.Task[Any]) -> None:
        """Cancels a task that never waits. A call into C, such as a sleep, must return first."""
        thread = ctypes.c_ulong(self._thread.ident or 0)
        if asyncio.current_task(self.loop) is task:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                thread, ctypes.py_object(asyncio.CancelledError)
            )

    def retire(self) -> None:
        """It ends once the tasks that the agent left behind have."""
        asyncio.run_coroutine_threadsafe(self._wind_down(), self.loop)

    async def _wind_down(self) -> None:
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        await self.http.session.close()
        self._retired = True
        self.loop.stop()

    def _run(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self._retired:
            try:
                self.loop.run_forever()
            except BaseException:
                log.exception("A Python agent tried to end its event loop, which goes on")
        self.loop.close()


class SharedThread:
    """For code that awaits. Clients and locks that it keeps work on one loop only."""

    def __init__(self) -> None:
        self._threads: list[AgentThread] = []

    @asynccontextmanager
    async def take(self) -> AsyncIterator[AgentThread]:
        """Another stands in only while the first is stuck, when those clients are of no use."""
        working = (one for one in self._threads if one.probe.blocked_for() < STUCK_SECONDS)
        if not (thread := next(working, None)) and len(self._threads) < MAX_THREADS:
            self._threads.append(AgentThread())
        yield thread or self._threads[-1]


class ThreadPerTurn:
    """For code that never awaits. Its turns run one at a time, until one of them blocks."""

    def __init__(self) -> None:
        self._idle: list[AgentThread] = []
        self._busy: dict[AgentThread, tuple[float, float]] = {}
        """When each one's turn began, by the clock and in its CPU time."""
        self._allowed = 1
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        weakref.finalize(self, _retire, self._idle).atexit = False

    @asynccontextmanager
    async def take(self) -> AsyncIterator[AgentThread]:
        async with self._queue:
            while len(self._busy) >= self._allowed:
                await self._wait_or_grow()
            thread = self._idle.pop() if self._idle else AgentThread()
            self._busy[thread] = (time.monotonic(), thread.cpu_seconds())
        try:
            yield thread
        finally:
            # A turn that was stopped may still be blocking it.
            loop = asyncio.get_running_loop()
            thread.loop.call_soon_threadsafe(loop.call_soon_threadsafe, self._release, thread)

    async def _wait_or_grow(self) -> None:
        for thread in self._busy:
            thread.probe.blocked_for()
        self._freed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(BLOCKED_SECONDS):
                await self._freed.wait()
                return
        if not any(thread.probe.blocked_for() >= BLOCKED_SECONDS / 2 for thread in self._busy):
            return
        computing = sum(
            thread.cpu_seconds() - cpu > COMPUTING_SHARE * (time.monotonic() - began)
            for thread, (began, cpu) in self._busy.items()
        )
        more = MAX_COMPUTING - computing if computing else 3 * len(self._busy)
        self._allowed = min(len(self._busy) + max(more, 0), MAX_THREADS)

    def _release(self, thread: AgentThread) -> None:
        self._allowed = min(self._allowed, len(self._busy))
        del self._busy[thread]
        _retire(self._idle)
        self._idle.append(thread)
        self._freed.set()


def _retire(threads: list[AgentThread]) -> None:
    while threads:
        threads.pop().retire()
