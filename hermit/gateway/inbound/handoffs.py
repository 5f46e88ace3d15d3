"""Gives a conversation back to its agent when nobody has come for it in time."""

import asyncio
import time

from agents.envelope import Envelope
from agents.models import Agent
from agents.states import SENDING
from agents.store import arrivals, handoffs
from agents.store.arrivals import Arrival, ConversationFacts, Decision
from agents.store.commits import Store
from agents.store.transactions import Transaction
from hermit.gateway.bus import Bus
from hermit.gateway.channels.pool import Pool
from hermit.gateway.node import Node
from hermit.gateway.turns.scheduler import Scheduler

AT_ONCE = 200
NOBODY_CAME = "Nobody took the conversation in time, so the agent answers again."


class Handoffs:
    def __init__(
        self, bus: Bus, store: Store, node: Node, pool: Pool, scheduler: Scheduler
    ) -> None:
        self._bus, self._store, self._node = bus, store, node
        self._pool, self._scheduler = pool, scheduler

    async def expire(self) -> None:
        if self._node.is_leader:
            due = await self._store.submit("", handoffs.overdue, AT_ONCE)
            await asyncio.gather(*(self._give_back(*each) for each in due))

    async def _give_back(self, agent_id: str, conversation_id: int) -> None:
        if (agent := self._pool.agents.get(agent_id)) is None:
            return
        told = await self._store.submit(conversation_id, _give_back, agent.row, conversation_id)
        self._bus.publish("conversation", id=conversation_id, agent=agent_id)
        if told:
            where = (agent_id, told[1], conversation_id)
            self._scheduler.wake(*where)
            self._bus.turn_changed(told[0], *where, SENDING, False)


def _give_back(tx: Transaction, agent: Agent, conversation_id: int) -> tuple[int, str] | None:
    """The turn that tells the sender, and its channel."""
    if not handoffs.end(tx, conversation_id, only_if_overdue=True):
        return None
    row = tx.one(
        "SELECT channel_id, account, sender_id, since, envelope FROM agents_turn"
        " WHERE conversation_id = ? AND kind <> 'outbound' AND status <> 'blocked'"
        " ORDER BY id DESC LIMIT 1",
        conversation_id,
    )
    if row is None:
        return None
    channel_id, account, sender_id, since, sealed = row
    last, now = Envelope.unseal(sealed), time.time()
    if sender_id and not arrivals.is_heard(tx, agent, channel_id, sender_id, last.group):
        return None
    text = agent.wording(last.about_sender.get("language", "")).say("nobody_came")
    arrival = Arrival(
        agent_id=agent.id,
        channel_id=channel_id,
        account=account,
        session="",
        message_id=f"handoff:{conversation_id}:{now}",
        envelope=Envelope(last.address, last.group, collected=last.collected).seal(),
        at=now,
    )
    chat = ConversationFacts(conversation_id, False, since, False, "")
    decision = Decision(SENDING, NOBODY_CAME, text, "outbound")
    return arrivals.insert_turn(tx, arrival, chat, decision), channel_id
