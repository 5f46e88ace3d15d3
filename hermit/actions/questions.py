"""Answering an agent's question, or rating its answer, from outside its chat."""

from agents.envelope import Envelope
from agents.models import Question, Turn
from agents.questions.asked import By, Value
from agents.store import questions
from agents.wording import Wording
from hermit import runtime
from hermit.changes import announce
from hermit.errors import Conflict, Forbidden, Invalid
from hermit.gateway.inbound import ratings
from hermit.gateway.inbound.presses import Refusal
from hermit.text import storable

_WANTED = {
    "approval": "An approval takes true or false.",
    "choice": "A choice takes the id of one of its options, or null to decline.",
    "text": "This question takes text that is not blank, or null to decline.",
}
_REFUSALS = {
    "asked_operators": "Only an operator can answer this.",
    "press_not_allowed": "The sender or group is not allowed to reach the agent.",
    "press_behind": "A message of theirs came first, and may be their answer.",
}


def answer(question: Question, value: Value, by: By, message_id: str = "") -> int | None:
    """Gives the turn that takes it to the agent, or None if `message_id` was stored before."""
    asked, value = question.asked, storable(value) if isinstance(value, str) else value
    if not (value is None or asked.accepts(value)):
        raise Invalid(_WANTED[asked.kind], field="value")
    value = asked.denial if value is None else value
    result = runtime.call(
        lambda gateway: gateway.answers.answer(
            question.agent_id, asked.token, value, by, message_id
        )
    )
    if isinstance(result, Refusal):
        why = _REFUSALS.get(result.key) or Wording().say(result.key, name=result.name)
        raise (Forbidden if result.key in ("not_yours", "asked_operators") else Conflict)(why)
    if result and by.is_operator:
        verb = "approve" if value is True else "answer" if value else "deny"
        subject, ref = asked.text[: questions.AUDITED_CHARACTERS], questions.audit_ref(asked)
        announce(f"question.{verb}", subject, agent_id=question.agent_id, ref=ref)
    return result.turn_id if result else None


def as_operator(name: str) -> By:
    return By(name, name, is_operator=True)


def rate(turn: Turn, sender_id: str, rating: str, removed: bool) -> None:
    agent, envelope = turn.agent, Envelope.read(turn.envelope)
    given = (agent, turn.channel_id, turn.id, envelope, sender_id, str(rating), removed)
    if runtime.call(lambda g: g.store.submit(turn.conversation_id, ratings.store, *given)):
        runtime.publish("feedback", id=turn.id, agent=agent.id, conversation=turn.conversation_id)
