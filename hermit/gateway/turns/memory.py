"""Stores a backend's memory, and tells it what it needs to know to act on an answer."""

from dataclasses import replace
from typing import Any

from agents.store import questions, turns
from agents.store.claims import TurnRow
from agents.store.reports import turn_of_key
from hermit.gateway.answer import Answer
from hermit.gateway.claim import Claim
from hermit.sdk import AgentRequest, Refused
from hermit.vault import vault


def sealed(turn: TurnRow, memory: dict[str, Any] | None) -> bytes | None:
    """None leaves what is stored, as a turn that is retried from before a `/new` must."""
    if memory is None or (turn.memory and vault().unseal(turn.memory)[0] > turn.since):
        return None
    return vault().seal([turn.since, memory])


def connect(request: AgentRequest, claim: Claim, answer: Answer) -> AgentRequest:
    turn, memory = claim.turn, request.memory

    async def checkpoint(notice: str) -> None:
        if not await claim.commit(turns.store_memory, sealed(turn, memory)):
            raise Refused("The turn has been stopped.")
        turn.memory = turn.memory or sealed(turn, memory)
        answer.notice = notice

    async def replies_to(turn_id: str) -> bool:
        asking_id = turn_of_key(turn_id)
        return bool(asking_id and await claim.read(questions.replies_to, turn, asking_id))

    return replace(request, said=turn.text, checkpoint=checkpoint, replies_to=replies_to)
