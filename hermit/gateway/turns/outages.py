"""What this process knows of agents that are down, and the clock that wakes their turns."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from agents.store import outages
from agents.store.commits import Store
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks
from hermit.sdk import StorageError

TICK_SECONDS = 0.5

Wake = Callable[[str, str, int], None]


@dataclass(slots=True)
class _Failures:
    """Since the agent last answered here."""

    count: int = 0
    suspects: set[int] = field(default_factory=set)


class Outages:
    """The database decides. This saves asking it while every agent is well."""

    def __init__(self, tasks: Tasks, bus: Bus, store: Store, node: Node, wake: Wake) -> None:
        self._tasks, self._bus, self._store, self._node, self._wake = tasks, bus, store, node, wake
        self._down: dict[str, bool] = {}
        """For each agent with an outage. False while it catches up."""
        self._answered: dict[str, float] = {}
        self._failures: defaultdict[str, _Failures] = defaultdict(_Failures)
        self._cleared: dict[str, float] = {}
        self._started_at = time.time()
        self._clock: asyncio.Task[None] | None = None
        bus.subscribe("outage", self._heard)
        bus.subscribe("suspects_cleared", self._heard_cleared)

    def affect(self, agent_id: str) -> bool:
        return agent_id in self._down

    def is_down(self, agent_id: str) -> bool:
        return self._down.get(agent_id, False)

    def announce(self, agent_id: str, down: bool) -> None:
        if self._down.get(agent_id) != down:
            self._bus.publish("outage", agent=agent_id, down=down)

    def answered(self, agent_id: str, asked_at: float) -> None:
        self._answered[agent_id] = max(asked_at, self.last_answered(agent_id))
        self._failures.pop(agent_id, None)

    def last_answered(self, agent_id: str) -> float:
        """When the latest call that the agent has answered here was made."""
        return self._answered.get(agent_id, 0)

    def failed(self, agent_id: str) -> int:
        """Gives how many calls in a row have found it unavailable."""
        self._failures[agent_id].count += 1
        return self._failures[agent_id].count

    def suspect_failed(self, agent_id: str, turn_id: int) -> int:
        """Gives how many suspects in a row have."""
        self._failures[agent_id].suspects.add(turn_id)
        return len(self._failures[agent_id].suspects)

    def clear_suspects(self, agent_id: str) -> None:
        self._bus.publish("suspects_cleared", agent=agent_id)

    def cleared_at(self, agent_id: str) -> float:
        return self._cleared.get(agent_id, self._started_at)

    async def refresh(self) -> None:
        found = await self._store.submit("", outages.current)
        before, self._down = self._down, {row.agent_id: row.back_at is None for row in found}
        for agent_id in before.keys() - self._down.keys():
            self._failures.pop(agent_id, None)
        self._start_clock()

    def _heard(self, payload: Payload) -> None:
        self._down[payload["agent"]] = payload["down"]
        self._failures.pop(payload["agent"], None)
        self._start_clock()

    def _heard_cleared(self, payload: Payload) -> None:
        self._cleared[payload["agent"]] = time.time()

    def _start_clock(self) -> None:
        if self._down and (self._clock is None or self._clock.done()):
            self._clock = self._tasks.spawn(self._tick())

    async def _tick(self) -> None:
        while self._down:
            await asyncio.sleep(TICK_SECONDS)
            with suppress(StorageError):
                for agent_id in list(self._down) if self._node.is_leader else ():
                    woken = await self._store.submit("", outages.wake_next, agent_id, time.time())
                    for where in woken:
                        self._wake(agent_id, *where)
                await self.refresh()
