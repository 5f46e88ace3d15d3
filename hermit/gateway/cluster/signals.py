"""Carries the bus's signals between processes, over Redis, sealed and in batches."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

import orjson
from cachetools import LRUCache
from django.conf import settings
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from hermit.gateway.bus import Bus, Payload
from hermit.gateway.tasks import Tasks
from hermit.logs import describe
from hermit.stores import REDIS_SECONDS
from hermit.vault import vault

log = logging.getLogger("hermit.cluster")

EVERYONE, SERVERS = "everyone", "servers"
UNHURRIED = ("turn", "channel", "records")
"""No reply waits for these, so they wait for company."""
GATHER_SECONDS = 0.05
BUSY_GATHER_SECONDS = 0.25
"""From one batch of those to the next, since each wakes every process."""
MAX_WAITING_BYTES = 16 << 20
QUIET_SECONDS = 5.0
RECONNECT_SECONDS = 0.5
REMEMBERED = 1000


@dataclass(slots=True)
class _Origin:
    """Another process's signals for servers, as they arrive here."""

    number: int = 0
    unbroken: set[int] = field(default_factory=set)
    """The turns of which no signal has been lost since their start."""


class SignalRelay:
    def __init__(self, tasks: Tasks, bus: Bus, *audiences: str) -> None:
        self._tasks, self._bus = tasks, bus
        self._redis = Redis.from_url(
            settings.HERMIT_REDIS_URL,
            socket_timeout=REDIS_SECONDS,
            socket_connect_timeout=REDIS_SECONDS,
            retry=Retry(NoBackoff(), 1),
        )
        # Redis shares its channels between its numbered databases.
        number = self._redis.connection_pool.connection_kwargs.get("db", 0)
        self._prefix = f"hermit.{number}.{vault().fingerprint[:8]}."
        self._audiences = audiences
        self._id = secrets.token_hex(8)
        self._number = 0
        self._origins = LRUCache[str, _Origin](REMEMBERED)
        self._waiting: dict[str, list[orjson.Fragment]] = {}
        self._size = 0
        self._sent_at = 0.0
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._tried = asyncio.Event()

    async def start(self) -> None:
        self._bus.relay = self._take
        self._tasks.keep("signals-in", self._listen)
        self._tasks.keep("signals-out", self._send)
        await self._tried.wait()

    async def close(self) -> None:
        """After its tasks have been closed."""
        self._bus.relay = None
        await self._flush()
        await self._redis.aclose()

    def _take(self, topic: str, payload: Payload) -> None:
        try:
            signal = orjson.dumps((topic, payload), str, orjson.OPT_NON_STR_KEYS)
        except orjson.JSONEncodeError:
            signal = None
        if signal is None or self._size > MAX_WAITING_BYTES:
            self._number += 1  # the gap tells listeners that something is missing
            return
        audience = SERVERS if topic.startswith("session:") else EVERYONE
        self._waiting.setdefault(audience, []).append(orjson.Fragment(signal))
        self._size += len(signal)
        if topic not in UNHURRIED:
            self._due.set()
        elif self._timer is None:
            wait = max(GATHER_SECONDS, self._sent_at + BUSY_GATHER_SECONDS - time.monotonic())
            self._timer = asyncio.get_running_loop().call_later(wait, self._due.set)

    async def _send(self) -> None:
        while await self._due.wait():
            await self._flush()

    async def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._due.clear()
        self._sent_at = time.monotonic()
        waiting, self._waiting, self._size, self._timer = self._waiting, {}, 0, None
        self._number += SERVERS in waiting
        number = self._number
        with suppress(RedisError, OSError):
            for audience, signals in waiting.items():
                sealed = vault().seal((self._id, number, signals))
                await self._redis.publish(self._prefix + audience, sealed)

    async def _listen(self) -> None:
        down = False
        while True:
            try:
                async with self._redis.pubsub() as subscription:
                    await subscription.subscribe(*(self._prefix + a for a in self._audiences))
                    pinged = False
                    while True:
                        message = await subscription.get_message(timeout=QUIET_SECONDS)
                        self._tried.set()
                        if message is None:
                            if pinged:
                                raise TimeoutError
                            await subscription.ping()
                        elif message["type"] == "message":
                            self._deliver(message["channel"].decode(), message["data"])
                        elif down:
                            log.info("Redis is back")
                            down = False
                        pinged = message is None
            except Exception as error:
                if not down:
                    log.warning("Redis is down, so replies are slower: %s", describe(error))
                down = True
                self._tried.set()
                await asyncio.sleep(RECONNECT_SECONDS)

    def _deliver(self, channel: str, sealed: bytes) -> None:
        origin_id, number, signals = vault().unseal(sealed)
        if origin_id == self._id:
            return
        if channel.endswith(SERVERS):
            signals = self._without_holes(origin_id, number, signals)
        for topic, payload in signals:
            self._bus.deliver(topic, payload)

    def _without_holes(
        self, origin_id: str, number: int, signals: list[tuple[str, Payload]]
    ) -> list[tuple[str, Payload]]:
        """After a loss a turn's text stops, and its listeners get the rest when it ends."""
        origin = self._origins.setdefault(origin_id, _Origin())
        if number != origin.number + 1:
            origin.unbroken.clear()
        origin.number, kept = number, []
        for topic, payload in signals:
            kind, turn_id = payload["type"], payload["turn"]
            if kind == "start":
                origin.unbroken.add(turn_id)
            if kind == "end" or turn_id in origin.unbroken:
                kept.append((topic, payload))
            if kind == "end":
                origin.unbroken.discard(turn_id)
        return kept
