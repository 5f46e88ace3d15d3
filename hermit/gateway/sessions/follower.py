"""The one way to follow turns. What is stored is the truth; live signals only bring text sooner."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

from agents.states import QUEUED, RUNNING
from agents.store import outcomes
from agents.store.commits import Store
from agents.store.outcomes import Outcome
from hermit.errors import NotFound, Unavailable
from hermit.gateway.bus import Bus, Payload, session_topic
from hermit.gateway.channels.pool import Pool
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.inbound.ingest import Receipt
from hermit.gateway.node import Node

RECHECK_SECONDS = 2.0
"""Signals between processes can be lost, so a quiet follower asks the database."""
HURRIED_RECHECK_SECONDS = 0.1
BUFFER_CHARACTERS = 1 << 20
MAX_FOLLOWERS = 5000
"""For one channel in one process: event streams, and calls that wait for their answer."""
RECHECK: Payload = {"type": "recheck", "turn": 0}
"""Signals may have been missed, so look at what is stored."""
_SIGNAL_WEIGHT = 200


class Follower:
    """A session's signals, inside `with`. Enter it before storing a message, so as to miss none.

    A signal has its `turn` and a `type`: `start`, `end`, or that of an agent event, with its
    fields. Agent events come only while none has been missed since the turn's start.
    """

    def __init__(
        self, channel: RunningChannel, session: str, bus: Bus, store: Store, node: Node, pool: Pool
    ) -> None:
        self.channel, self.session = channel, session
        self._bus, self._store, self._node, self._pool = bus, store, node, pool
        self._signals: deque[Payload] = deque()
        self._weight = self._unbroken = 0
        self._woken = asyncio.Event()

    def __enter__(self) -> Self:
        channel = self.channel
        if channel.followers >= MAX_FOLLOWERS:
            raise Unavailable(
                f"This channel has {MAX_FOLLOWERS:,} requests open. Close some first."
            )
        channel.followers += 1
        topic = session_topic(channel.id, channel.session_id(self.session))
        self._unsubscribe = self._bus.subscribe(topic, self.add)
        self._watcher = asyncio.ensure_future(channel.interrupted.wait())
        self._watcher.add_done_callback(lambda _: self._woken.set())
        return self

    def __exit__(self, *exc: object) -> None:
        self.channel.followers -= 1
        self._unsubscribe()
        self._watcher.cancel()

    def add(self, signal: Payload) -> None:
        if signal["type"] == "start":
            self._unbroken = signal["turn"]
        elif signal["type"] not in ("end", "recheck") and signal["turn"] != self._unbroken:
            return
        self._weight += _weight(signal)
        self._signals.append(signal)
        if self._weight > BUFFER_CHARACTERS:
            # A slow client gets the rest from storage instead.
            self._signals, self._weight, self._unbroken = deque([RECHECK]), _weight(RECHECK), 0
        self._woken.set()

    async def next(self, due: float | None) -> Payload | None:
        """None at `due` on the loop's clock, or when the channel is interrupted."""
        if not self._signals:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await self._woken.wait()
        signal = self._signals.popleft() if self._signals else None
        self._weight -= _weight(signal) if signal else 0
        if not self._signals:
            self._woken.clear()
        return signal

    async def batch(self) -> list[Payload]:
        """All that have come, once there is one."""
        signals = [await self.next(None)]
        signals += [await self.next(None) for _ in range(len(self._signals))]
        return [signal for signal in signals if signal]

    async def turn(
        self, receipt: Receipt, see_out: bool = False
    ) -> AsyncGenerator[Payload | Outcome, None]:
        """One turn's signals, `RECHECK` while it is quiet, and last its outcome.

        Raises a `Problem` if it cannot be followed to its end. With `see_out`, a running turn is
        followed even once its channel is switched off.
        """
        now, channel = asyncio.get_running_loop().time, self.channel
        due = now() + (RECHECK_SECONDS if receipt.pending else 0)
        while True:
            signal = await self.next(due) or RECHECK
            if signal["turn"] == receipt.turn_id:
                yield signal
            if signal["turn"] not in (receipt.turn_id, 0) or (
                signal["type"] not in ("end", "recheck")
            ):
                continue
            outcome = await self._store.submit("", outcomes.of_turn, receipt.turn_id)
            if outcome is None:
                raise NotFound("The message was deleted.")
            if outcome.finished_at is not None:
                while signal is RECHECK and self._signals:
                    if (late := self._signals.popleft())["turn"] == receipt.turn_id:
                        yield late
                yield outcome
                return
            if channel.id not in self._pool.channels and not (
                see_out and outcome.status == RUNNING
            ):
                raise Unavailable("The channel was switched off. The message is stored.")
            if self._node.stopping and outcome.status == QUEUED:
                raise Unavailable("Hermit is stopping. The message is stored.")
            yield RECHECK
            due = now() + (
                HURRIED_RECHECK_SECONDS if channel.interrupted.is_set() else RECHECK_SECONDS
            )


def _weight(signal: Payload) -> int:
    return _SIGNAL_WEIGHT + sum(len(value) for value in signal.values() if isinstance(value, str))
