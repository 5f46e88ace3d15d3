"""Starts and stops turns: one at a time per conversation, and fairly between agents."""

import asyncio
import itertools
import logging
import time
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agents.states import FAILED, STOPPED
from agents.store import claims, turns
from agents.store.claims import TurnRow
from agents.store.commits import Store
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.channels.pool import Pool
from hermit.gateway.claim import Claim
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks, cancel
from hermit.gateway.turns.runner import Runner
from hermit.sdk import Http, StorageError

log = logging.getLogger("hermit.gateway")

CLAIMS_PER_COMMIT = 64
"""For each agent. It keeps a flood from crowding out acknowledgements and other agents."""
RUNNING_PER_AGENT = 10_000
"""In one process. Past it, turns wait in the database, which bounds memory."""
RESWEEP_SECONDS = 1.0
PARKED_SECONDS = 60.0
"""How long routine sweeps leave a parked turn alone. A change to its channel wakes it at once."""
UNREADABLE = "Hermit could not read what is stored of this turn. Its log has the cause."


@dataclass(slots=True)
class _AgentQueue:
    waiting: OrderedDict[int, None] = field(default_factory=OrderedDict)
    claiming: int = 0
    running: int = 0

    def has_room(self) -> bool:
        return (
            self.claiming < CLAIMS_PER_COMMIT and self.claiming + self.running < RUNNING_PER_AGENT
        )


class Scheduler:
    """The database decides who holds a turn; this only decides when to ask it."""

    def __init__(
        self, tasks: Tasks, bus: Bus, store: Store, node: Node, pool: Pool, http: Http
    ) -> None:
        self.runners: dict[int, Runner] = {}
        self._tasks, self._bus, self._store, self._node = tasks, bus, store, node
        self._pool, self._http = pool, http
        self._queues: defaultdict[str, _AgentQueue] = defaultdict(_AgentQueue)
        self._holders: dict[str, asyncio.Task[None] | None] = {}
        self._parked: dict[int, float] = {}
        self._serial = itertools.count()
        self._sweeper: asyncio.Task[None] | None = None
        self._sweep_wanted = False
        bus.subscribe("stop", self._stop_runners)
        bus.subscribe("agent_deleted", self._stop_agent)
        bus.subscribe("runnable", lambda _: self.sweep_soon())

    def wake(self, agent_id: str, channel_id: str, conversation_id: int) -> None:
        """Say that a conversation has work."""
        if self._may_claim() and self._node.runs_turns(channel_id):
            queue = self._queues[agent_id]
            queue.waiting[conversation_id] = None
            self._claim_waiting(agent_id, queue)
        else:
            self._node.forward(agent_id, channel_id, conversation_id)

    def reserve(self, agent_id: str, channel_id: str) -> str | None:
        """A holder to claim a turn with, if one may start here now. It must be `settle`d."""
        queue = self._queues[agent_id]
        if queue.waiting or not queue.has_room() or not self._may_claim():
            return None
        return self._new_holder(queue) if self._node.runs_turns(channel_id) else None

    def settle(self, agent_id: str, holder: str, turn: TurnRow | None) -> None:
        queue = self._queues[agent_id]
        queue.claiming -= 1
        if turn:
            queue.running += 1
            task = self._holders[holder] = asyncio.create_task(self._run(turn))
            task.add_done_callback(partial(self._ended, turn))
        else:
            del self._holders[holder]
        self._claim_waiting(agent_id, queue)

    async def stop(self, conversation_id: int, reason: str, **which: Any) -> bool:
        """Takes the options of `turns.stop`. False if nothing was running or queued."""
        stop = partial(turns.stop, **which)
        if stopped := await self._store.submit(conversation_id, stop, conversation_id, reason):
            self._bus.publish("stop", turns=stopped)
            self.sweep_soon()
        return bool(stopped)

    async def sweep(self, lightly: bool = False) -> None:
        """Take back the claims that nobody is working on, and wake all unclaimed work."""
        store, node = self._store, self._node
        held = await store.submit("", claims.held)
        # In case the signal was lost.
        self._stop_runners({"turns": [each.turn_id for each in held if each.status == STOPPED]})
        others = await node.live_nodes() - {node.id}
        await asyncio.gather(
            *(
                store.submit(conversation_id, claims.revoke, conversation_id, holder)
                for conversation_id, holder, _, _ in held
                if holder not in self._holders and holder.partition(":")[0] not in others
            )
        )
        unclaimed = await store.submit("", claims.unclaimed)
        now, woken = time.time(), Counter[str]()
        self._parked = {key: until for key, until in self._parked.items() if until > now}
        for agent_id, channel_id, conversation_id, expiry, all_queued in unclaimed:
            if self._is_down(channel_id) and expiry >= now:
                continue
            if lightly:
                if conversation_id in self._parked or not node.runs_turns(channel_id):
                    continue
                if all_queued and (limit := self._limit(agent_id)):
                    woken[agent_id] += 1
                    if woken[agent_id] > limit:
                        continue
            self.wake(agent_id, channel_id, conversation_id)

    async def sweep_lightly(self) -> None:
        """The routine sweep: only for turns that can start here, and now."""
        await self.sweep(lightly=True)

    def sweep_soon(self) -> None:
        """Keeps trying while the database is down."""
        self._sweep_wanted = True
        if self._sweeper is None or self._sweeper.done():
            self._sweeper = self._tasks.spawn(self._sweep_while_wanted())

    async def drain(self, seconds: float) -> None:
        if running := self._running():
            log.info("Waiting up to %g s for %d running turns", seconds, len(running))
            await asyncio.wait(running, timeout=seconds)
        await self.abandon()

    async def abandon(self) -> None:
        """Cancel every running turn. Each goes back into its queue."""
        await cancel(*self._running())

    async def _run(self, turn: TurnRow) -> None:
        where = (turn.agent_id, turn.channel_id, turn.conversation_id)
        try:
            claim = Claim(turn, self._store, self._node, self._pool)
            runner = Runner(claim, self._bus, self._node, self._pool, self._http, self.wake)
            self.runners[turn.id] = runner
            parked = await runner.run()
        except Exception:
            log.exception("Turn %d broke", turn.id)
            await self._store.submit(turn.conversation_id, turns.discard, turn, UNREADABLE)
            self._bus.turn_changed(turn.id, *where, FAILED, True)
            self.sweep_soon()
            return
        if parked:
            self._parked[turn.conversation_id] = time.time() + PARKED_SECONDS
            if parked.seconds:
                asyncio.get_running_loop().call_later(parked.seconds, self.wake, *where)

    def _ended(self, turn: TurnRow, task: asyncio.Task[None]) -> None:
        if (runner := self.runners.get(turn.id)) and runner.turn is turn:
            del self.runners[turn.id]
        del self._holders[turn.holder]
        queue = self._queues[turn.agent_id]
        queue.running -= 1
        self._claim_waiting(turn.agent_id, queue)
        if not task.cancelled() and task.exception():
            self.sweep_soon()

    def _running(self) -> list[asyncio.Task[None]]:
        return [task for task in self._holders.values() if task]

    def _is_down(self, channel_id: str) -> bool:
        """Its turns could only take another's room and give it back. Its next start sweeps."""
        channel = self._pool.channels.get(channel_id)
        return channel is None or (channel.has_failed and self._node.runs_turns(channel_id))

    def _limit(self, agent_id: str) -> int | None:
        agent = self._pool.agents.get(agent_id)
        return agent.row.max_concurrent_turns if agent else None

    def _may_claim(self) -> bool:
        return self._node.has_lease and not self._node.stopping

    def _new_holder(self, queue: _AgentQueue) -> str:
        queue.claiming += 1
        holder = f"{self._node.id}:{next(self._serial)}"
        self._holders[holder] = None
        return holder

    def _claim_waiting(self, agent_id: str, queue: _AgentQueue) -> None:
        while queue.waiting and queue.has_room() and self._may_claim():
            conversation_id, _ = queue.waiting.popitem(last=False)
            holder, limit = self._new_holder(queue), self._limit(agent_id)
            claim = self._store.submit(
                conversation_id, claims.claim, conversation_id, holder, limit
            )
            claim.add_done_callback(partial(self._claimed, agent_id, holder))

    def _claimed(self, agent_id: str, holder: str, claim: asyncio.Future[TurnRow | None]) -> None:
        failed = claim.exception()
        self.settle(agent_id, holder, None if failed else claim.result())
        if failed:
            self.sweep_soon()

    def _stop_runners(self, payload: Payload) -> None:
        # Later, since a turn that has only just been claimed has no runner yet.
        for turn_id in payload["turns"]:
            asyncio.get_running_loop().call_soon(self._stop_runner, turn_id)

    def _stop_runner(self, turn_id: int) -> None:
        if runner := self.runners.get(turn_id):
            runner.stop()

    def _stop_agent(self, payload: Payload) -> None:
        for runner in self.runners.values():
            if runner.turn.agent_id == payload["id"]:
                runner.stop()

    async def _sweep_while_wanted(self) -> None:
        while self._sweep_wanted:
            self._sweep_wanted = False
            try:
                await self.sweep()
            except StorageError:
                self._sweep_wanted = True
            if self._sweep_wanted:
                await asyncio.sleep(RESWEEP_SECONDS)
