"""Judges an answer that was not typed, inside the transaction that stores it. The first wins."""

import time
from typing import NamedTuple

from agents.envelope import Envelope
from agents.models import Agent, Channel
from agents.progress import step
from agents.questions import showing
from agents.questions.asked import ANSWERED, EXPIRED, OPEN, Asked, By, Value
from agents.store import arrivals, changes, questions
from agents.store.transactions import Transaction
from agents.wording import Wording
from hermit.gateway.self_test import hearing
from hermit.gateway.turns.answers import TOO_LATE
from hermit.sdk import Address, Pressed
from hermit.sdk.buttons import Chat
from hermit.text import as_key, one_line


class Stored(NamedTuple):
    """The turn that goes to the agent for it."""

    turn_id: int
    agent_id: str
    channel_id: str
    conversation_id: int


class Refusal(NamedTuple):
    key: str
    """Of the notice that says why."""
    name: str = ""


UNKNOWN = Refusal("press_unknown")
REFUSED_STEP = "answer_refused"
"""Its detail begins with the name of whoever tried."""


class _Asking(NamedTuple):
    """The turn that asked."""

    channel_id: str
    account: str
    envelope: Envelope


def is_in(chat: Chat, address: Address) -> bool:
    return all(key in address and str(address[key]) == str(value) for key, value in chat.items())


def press(
    tx: Transaction, agent: Agent, channel: Channel, pressed: Pressed
) -> Stored | Refusal | None:
    """None for one that was stored before."""
    token, _, place = pressed.value[:100].partition("-")
    if (question := _locked(tx, as_key(token))) is None:
        return UNKNOWN
    asking = _asking(tx, question)
    values = {str(number): value for number, value in enumerate(showing.values(question))}
    is_here = (asking.channel_id, asking.account) == (channel.id, channel.account_id)
    if not (is_here and is_in(pressed.chat, asking.envelope.address) and place in values):
        return UNKNOWN
    by = By(as_key(pressed.sender.id), one_line(pressed.sender.name))
    return _answer(tx, agent, question, asking, values[place], by, f"press:{as_key(pressed.id)}")


def answer(
    tx: Transaction, agent: Agent, token: str, value: Value, by: By, message_id: str
) -> Stored | Refusal | None:
    """The caller has checked that the question takes this value, or it is None for a denial."""
    if (question := _locked(tx, token)) is None:
        return UNKNOWN
    return _answer(tx, agent, question, _asking(tx, question), value, by, message_id)


def expire(tx: Transaction, conversation_id: int, batch_id: int) -> Stored | None:
    tx.lock("agents_conversation", conversation_id)
    batch = questions.batch(tx, batch_id)
    if not any(each.status == OPEN and each.expires_at < time.time() for each in batch):
        return None
    return Stored(*questions.deny(tx, batch, TOO_LATE, expired=True), conversation_id)


def _locked(tx: Transaction, token: str) -> Asked | None:
    if question := questions.by_token(tx, token):
        tx.lock("agents_conversation", question.conversation_id)
    return question and questions.by_token(tx, token)


def _asking(tx: Transaction, question: Asked) -> _Asking:
    sql = "SELECT channel_id, account, envelope FROM agents_turn WHERE id = ?"
    channel_id, account, sealed = tx.one(sql, question.turn_id)
    return _Asking(channel_id, account, Envelope.unseal(sealed))


def _answer(
    tx: Transaction,
    agent: Agent,
    question: Asked,
    asking: _Asking,
    value: Value,
    by: By,
    message_id: str,
) -> Stored | Refusal | None:
    known = "SELECT 1 FROM agents_turn WHERE channel_id = ? AND account = ? AND message_id = ?"
    if tx.one(known, asking.channel_id, asking.account, message_id):
        return None
    if question.passed and (run := hearing.asking(tx, asking.channel_id, question)):
        if by.is_operator or question.asker_id not in ("", by.id):
            return Refusal("not_yours", question.asker_name or "…")
        queued = hearing.press(tx, agent, run, question, value, by, message_id)
        chat_id = question.conversation_id
        return Stored(queued, agent.id, asking.channel_id, chat_id) if queued else None
    name, english = by.name or by.id or "The caller", Wording()
    if refusal := _refusal(tx, agent, question, asking, value, by):
        why = english.say(refusal.key, name=refusal.name)
        changes.add_to_trace(tx, question.turn_id, step(REFUSED_STEP, f"{name}: {why}"))
        return refusal
    if value is None:
        batch = questions.batch(tx, question.turn_id)
        return Stored(*questions.deny(tx, batch, f"{name} declined it."), question.conversation_id)
    wording = agent.wording(asking.envelope.about_sender.get("language", ""))
    text = showing.label(question, value, wording)
    if by.is_operator:
        text = f"[An operator answered: {showing.label(question, value, english)}]"
    trace = step("question", f"{name} answered the question of turn {question.turn_id}.")
    turn_id, *where = questions.follow_up(tx, question, message_id, text, trace=trace, by=by)
    questions.record_answer(tx, question, value, by, turn_id)
    return Stored(turn_id, where[0], where[1], question.conversation_id)


def _refusal(
    tx: Transaction, agent: Agent, question: Asked, asking: _Asking, value: Value, by: By
) -> Refusal | None:
    group = asking.envelope.group
    person = question.asker_id if by.is_operator else by.id
    if person and not arrivals.is_heard(tx, agent, asking.channel_id, person, group):
        return Refusal("press_not_allowed")
    if question.status == ANSWERED:
        return Refusal("question_answered")
    if question.status == EXPIRED or (
        question.status == OPEN and question.expires_at < time.time()
    ):
        return Refusal("question_expired")
    if question.status != OPEN:
        return Refusal("question_closed")
    if by.is_operator:
        # An operator may refuse anything, but says yes for nobody else.
        is_theirs = question.ask == "operators" or value in (False, None)
        return None if is_theirs else Refusal("not_yours", question.asker_name or "the sender")
    if question.ask == "operators":
        return Refusal("asked_operators")
    if question.asker_id not in ("", by.id):
        return Refusal("not_yours", question.asker_name or "…")
    # What they typed came first, and may be their answer.
    if arrivals.is_busy(tx, question.conversation_id, question.asker_id, question.shown_by or 0):
        return Refusal("press_behind")
    return None
