"""A worker: Celery takes wake-ups in one thread, and the turns all run on the event loop."""

import asyncio
import threading
from contextlib import suppress

from celery.worker import state
from django.db import DatabaseError

from hermit.celery import WAKE, app
from hermit.gateway.cluster.node import ClusterNode
from hermit.gateway.cluster.wakeups import WakeUp
from hermit.gateway.node import Connect


class WorkerNode(ClusterNode):
    role = "worker"

    def runs_turns(self, channel_id: str) -> bool:
        return not self._channels.sends_over_connection(channel_id)

    def should_connect(self, channel_id: str) -> bool:
        return False

    async def keep_connected(self, channel_id: str, connect: Connect) -> None:
        pass

    def start_consuming(self) -> None:
        loop = asyncio.get_running_loop()

        @app.task(name=WAKE)
        def wake(revision: int, batch: list[WakeUp]) -> None:
            loop.call_soon_threadsafe(self._wake, revision, batch)

        self._consumer = self._tasks.keep("wake-ups", _consume)

    def stop_consuming(self) -> None:
        self._consumer.stop().cancel()
        state.should_stop = 0

    def _wake(self, revision: int, batch: list[WakeUp]) -> None:
        """`revision` is that of the agents and channels as the sender knew them."""
        if revision > self._channels.revision:
            self._tasks.spawn(self._catch_up(batch))
        else:
            for wake_up in batch:
                self._turns.wake(*wake_up)

    async def _catch_up(self, batch: list[WakeUp]) -> None:
        with suppress(DatabaseError):
            await self._channels.refresh()
            self._wake(0, batch)


async def _consume() -> None:
    """Ends when Celery's thread does, as on a message that it cannot read."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    consumer = app.WorkController(
        pool="solo", without_heartbeat=True, without_mingle=True, without_gossip=True
    )

    def run() -> None:
        try:
            consumer.start()
        finally:
            with suppress(RuntimeError):  # The process is ending.
                loop.call_soon_threadsafe(ended.set)

    # A daemon, since it may be waiting for Redis when the process ends, and it holds nothing.
    threading.Thread(target=run, name="hermit-celery", daemon=True).start()
    await ended.wait()
