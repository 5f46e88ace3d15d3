"""Counts ended turns in memory, and adds them to the totals in the database now and then."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress

from agents.states import ANSWERED
from agents.store.commits import Store
from agents.store.transactions import Transaction
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.channels.pool import Pool
from hermit.gateway.tasks import Tasks
from hermit.sdk import StorageError

FLUSH_SECONDS = 5.0
BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0)
BUCKETS = (*map(str, BOUNDS), "+Inf")
TURNS, BUCKET, SECONDS = "turns", "bucket", "seconds"

Counts = dict[tuple[str, str, str], float]


class Counter:
    def __init__(self, tasks: Tasks, bus: Bus, store: Store, pool: Pool) -> None:
        self._store, self._pool = store, pool
        self._counts: Counts = defaultdict(float)
        bus.subscribe_to_own("turn", self._heard)
        tasks.keep("metrics", self._run)

    def _heard(self, turn: Payload) -> None:
        if turn["done"]:
            channel = self._pool.channels.get(turn["channel"])
            kind = channel.row.channel_type if channel else "unknown"
            self._counts[TURNS, kind, turn["status"]] += 1
            if turn["status"] == ANSWERED and (seconds := turn.get("seconds")) is not None:
                self._counts[BUCKET, kind, BUCKETS[bisect_left(BOUNDS, seconds)]] += 1
                self._counts[SECONDS, kind, ""] += max(seconds, 0)

    async def _run(self) -> None:
        try:
            while True:
                await asyncio.sleep(FLUSH_SECONDS)
                await self._flush()
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._flush(), FLUSH_SECONDS)

    async def _flush(self) -> None:
        counts, self._counts = self._counts, defaultdict(float)
        try:
            if counts:
                await self._store.submit("", _add, counts)
        except StorageError:
            for key, value in counts.items():
                self._counts[key] += value


def _add(tx: Transaction, counts: Counts) -> None:
    for key, value in sorted(counts.items()):
        tx.execute(
            "INSERT INTO operations_count AS c (series, channel_type, label, value)"
            " VALUES (?, ?, ?, ?) ON CONFLICT (series, channel_type, label)"
            " DO UPDATE SET value = c.value + excluded.value",
            *key,
            value,
        )
