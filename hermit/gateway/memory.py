"""Stores a backend's memory, and tells it what it needs to know to act on an answer."""

from dataclasses import replace
from typing import Any

from agents.ledger import questions
from agents.ledger import work as ledger
from agents.ledger.work import Work
from hermit.gateway.asking import Answer
from hermit.gateway.claim import Claim, turn_of_key
from hermit.sdk import AgentRequest, Refused
from hermit.vault import vault


def sealed(work: Work, memory: dict[str, Any] | None) -> bytes | None:
    """None leaves what is stored, as a turn that is retried from before a `/new` must."""
    if memory is None or (work.memory and vault().unseal(work.memory)[0] > work.since):
        return None
    return vault().seal([work.since, memory])


def connect(request: AgentRequest, claim: Claim, answer: Answer) -> AgentRequest:
    work, memory = claim.work, request.memory

    async def checkpoint(notice: str) -> None:
        if not await claim.commit(ledger.store_answer, sealed(work, memory)):
            raise Refused("The turn has been stopped.")
        work.memory = work.memory or sealed(work, memory)
        answer.notice = notice

    async def replies_to(turn_id: str) -> bool:
        asking_id = turn_of_key(turn_id)
        return bool(asking_id and await claim.read(questions.replies_to, work, asking_id))

    return replace(request, said=work.text, checkpoint=checkpoint, replies_to=replies_to)
