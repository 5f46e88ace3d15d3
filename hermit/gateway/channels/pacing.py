"""One bot's queue of calls to its platform. One timer serves all who wait."""

import asyncio
import itertools
import math
import secrets
import time
from collections import defaultdict
from heapq import heappop, heappush
from typing import NamedTuple

from hermit.gateway.bus import Bus, Payload
from hermit.gateway.channels.allowance import Allowance, Chat, Permit, Priority
from hermit.sdk import ChannelHandle, RetryLater

ANNOUNCE_SECONDS = 0.5
"""How often a process with a queue tells the others, so that they share the bot's rate."""
ANNOUNCEMENTS_MISSED = 3


class _Waiter(NamedTuple):
    order: tuple[int, ...]
    priority: Priority
    chat: Chat
    permit: asyncio.Future[Permit | None]


class Pacer:
    def __init__(self, channel_id: str, bus: Bus) -> None:
        self.successes = 0
        self._allowance = Allowance(ChannelHandle())
        self._queues: defaultdict[Priority, list[_Waiter]] = defaultdict(list)
        self._held: list[tuple[float, _Waiter]] = []
        """Those that wait for their own retry or chat, out of the way of the others."""
        self._serial = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self._closed = False
        self._bus, self._topic, self._id = bus, f"pace:{channel_id}", secrets.token_hex(8)
        self._announced_at = 0.0
        self._others: dict[str, float] = {}
        self._unsubscribe = bus.subscribe(self._topic, self._heard)

    def keep_to(self, handle: ChannelHandle) -> None:
        self._allowance = Allowance(handle)

    @property
    def is_down(self) -> bool:
        return self._allowance.is_down

    def waiting(self, priority: Priority) -> int:
        return len(self._queues[priority])

    def soonest(self, priority: Priority, chat: Chat) -> float:
        """The seconds that a call must wait at the least."""
        due = max(self._allowance.bot_due(priority), self._allowance.chat_due(priority, chat))
        return max(due - time.monotonic(), 0)

    def take(self, priority: Priority, chat: Chat) -> Permit | None:
        """A permit, if the call may go now."""
        ahead = any(queue for other, queue in self._queues.items() if other <= priority)
        if ahead or self.soonest(priority, chat):
            return None
        return self._grant(priority, chat, time.monotonic())

    async def wait(
        self, priority: Priority, chat: Chat, rank: tuple[int, int] = (0, 0), delay: float = 0
    ) -> Permit | None:
        """None once it is closed. Within a priority the lowest `rank` goes first."""
        if not delay and (at_once := self.take(priority, chat)):
            return at_once
        if self._closed:
            return None
        permit = asyncio.get_running_loop().create_future()
        waiter = _Waiter((*rank, next(self._serial)), priority, chat, permit)
        heappush(self._held, (time.monotonic() + delay, waiter))
        self._dispatch()
        return await waiter.permit

    def succeeded(self, permit: Permit) -> None:
        self.successes += 1
        self._allowance.succeeded(permit, time.monotonic())
        if permit.is_probe:
            self._dispatch()

    def failed(self, permit: Permit, error: RetryLater, wait: float) -> None:
        """`wait` is how long the caller will, before it tries again."""
        self._allowance.failed(permit, error, wait, time.monotonic())

    def close(self) -> None:
        """Ends all waiting. A call that need not wait may still go."""
        if self._closed:
            return
        self._closed = True
        self._unsubscribe()
        self._wake_at(math.inf)
        for waiter in itertools.chain(*self._queues.values(), (each for _, each in self._held)):
            if not waiter.permit.done():
                waiter.permit.set_result(None)
        self._queues.clear()
        self._held.clear()

    def _dispatch(self) -> None:
        now = time.monotonic()
        while self._held and self._held[0][0] <= now:
            _, waiter = heappop(self._held)
            heappush(self._queues[waiter.priority], waiter)
        dues = [self._serve(priority, now) for priority in Priority]
        if min(dues) < math.inf:
            self._announce(now)
        self._wake_at(min(*dues, self._held[0][0] if self._held else math.inf))

    def _serve(self, priority: Priority, now: float) -> float:
        """Lets go whoever may, and gives the time at which the next one may."""
        queue = self._queues[priority]
        while queue:
            waiter = queue[0]
            if waiter.permit.cancelled():
                heappop(queue)
            elif (due := self._allowance.bot_due(priority)) > now:
                return due
            elif (due := self._allowance.chat_due(priority, waiter.chat)) > now:
                heappush(self._held, (due, heappop(queue)))
            else:
                heappop(queue).permit.set_result(self._grant(priority, waiter.chat, now))
        return math.inf

    def _grant(self, priority: Priority, chat: Chat, now: float) -> Permit:
        if self._others:
            self._others = {other: end for other, end in self._others.items() if end > now}
            self._allowance.processes = 1 + len(self._others)
        return self._allowance.spend(priority, chat, now)

    def _wake_at(self, due: float) -> None:
        if due == self._timer_at:
            return
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_at = None, due
        if due < math.inf:
            self._timer = asyncio.get_running_loop().call_later(due - time.monotonic(), self._woken)

    def _woken(self) -> None:
        self._timer, self._timer_at = None, math.inf
        self._dispatch()

    def _announce(self, now: float) -> None:
        if now >= self._announced_at + ANNOUNCE_SECONDS:
            self._announced_at = now
            self._bus.publish(self._topic, pacer=self._id)

    def _heard(self, payload: Payload) -> None:
        if payload["pacer"] != self._id:
            lasts = ANNOUNCE_SECONDS * ANNOUNCEMENTS_MISSED
            self._others[payload["pacer"]] = time.monotonic() + lasts
