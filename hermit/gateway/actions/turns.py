"""Stepping in: retrying a turn, taking over a conversation, and writing first."""

import asyncio
import secrets
import time
from typing import TYPE_CHECKING

import orjson
from django.db import transaction
from django.db.models import F, Value
from django.db.models.functions import Concat

from agents.ledger import channels as ledger
from agents.ledger import step
from agents.ledger.arrivals import REPLY_LIFETIME
from agents.models import Channel, Conversation, Sender, Turn
from hermit.changes import announce
from hermit.errors import Conflict, Consent, Invalid
from hermit.gateway import ingress, runtime, sessions
from hermit.gateway.actions import senders
from hermit.gateway.actions.effect import publish
from hermit.gateway.claim import Progress
from hermit.gateway.envelope import Envelope
from hermit.logs import describe
from hermit.sdk import Destination

if TYPE_CHECKING:
    from hermit.gateway.core import Gateway
    from hermit.gateway.line import Line

RESOLVE_SECONDS = 20.0
_NOT_RETRYABLE = "Only a message that has ended without an answer can be retried."


def can_retry(turn: Turn) -> bool:
    unanswered = turn.status not in (Turn.Status.ANSWERED, *Turn.OPEN)
    return unanswered and not turn.pending and turn.kind != Turn.Kind.COMMAND


def retry(turn: Turn, by: str) -> Turn:
    """An answer that could not be delivered is sent again; otherwise the agent is asked."""
    _require_retryable(turn)
    if not senders.may_be_heard(turn):
        if blocked := list(senders.behind(turn).filter(status=Sender.Status.BLOCKED)):
            raise Conflict(f"{senders.blocks_in_words(blocked)} Lift that first.")
        raise Conflict("The sender is not approved. Approve them first.")
    old = Progress(**orjson.loads(turn.delivery)) if turn.delivery else Progress()
    if old.undelivered or turn.kind == Turn.Kind.OUTBOUND:
        sent = old.sent if old.undelivered else 0
        status, reply = Turn.Status.SENDING, turn.reply
        progress = Progress(sent, old.preview, old.native, skip=old.skip)
    else:
        status, reply, progress = Turn.Status.QUEUED, "", Progress()

    async def ring(gateway: "Gateway") -> None:
        gateway.node.ring(turn.agent_id, turn.channel_id, turn.conversation_id)

    with transaction.atomic():
        reopened = Turn.objects.filter(id=turn.id, pending=False, status=turn.status).update(
            status=status,
            reason=f"Retried by {by}.",
            reply=reply,
            delivery=orjson.dumps(progress).decode(),
            trace=Concat(F("trace"), Value(step("retried", f"By {by}."))),
            pending=True,
            heard=False,
            starts=0,
            expires_at=time.time() + REPLY_LIFETIME,
            finished_at=None,
        )
        if not reopened:
            raise Conflict(_NOT_RETRYABLE)
        announce("turn.retry", agent_id=turn.agent_id, ref=turn.id)
        transaction.on_commit(lambda: runtime.call(ring))
    turn.refresh_from_db()
    return turn


def approve_and_answer(turn: Turn, by: str, confirmed: Consent = False) -> Turn:
    """All or nothing. A block on the sender or their group is lifted, which takes consent."""
    _require_retryable(turn)
    with transaction.atomic():
        rows = list(senders.behind(turn).select_for_update())
        if blocked := [row for row in rows if row.status == Sender.Status.BLOCKED]:
            purpose = f"approve {turn.sender_name or turn.sender_id}"
            senders.ask_to_unblock(blocked, confirmed, purpose)
        for row in rows:
            if row.kind == Sender.Kind.PERSON:
                senders.set_status(row, Sender.Status.ALLOWED, confirmed=True)
            elif row in blocked:
                senders.set_status(row, Sender.Status.PENDING, confirmed=True)
        return retry(turn, by)


def _require_retryable(turn: Turn) -> None:
    if not can_retry(turn):
        raise Conflict(_NOT_RETRYABLE)
    if turn.account != turn.channel.account_id:
        raise Conflict("The channel now belongs to another bot account.")


def take_over(conversation: Conversation, by: str) -> None:
    """The agent stops answering here. What is said meanwhile becomes its history."""
    _pause(conversation, True)
    reason = f"{by} took over the conversation."
    runtime.call(lambda gateway: sessions.stop(gateway, conversation.id, reason, heard=True))


def hand_back(conversation: Conversation) -> None:
    _pause(conversation, False)


def stop(conversation: Conversation, by: str) -> bool:
    return runtime.call(
        lambda gateway: sessions.stop(gateway, conversation.id, f"{by} stopped it.")
    )


def reply(conversation: Conversation, text: str, by: str) -> Turn:
    if conversation.account != conversation.channel.account_id:
        raise Conflict("The channel now belongs to another bot account.")
    return send(conversation.channel, conversation.session, text, by)


def send(channel: Channel, to: str, text: str, by: str, idempotency_key: str = "") -> Turn:
    """`to` is a session id, with or without its namespace, or a chat id that the plugin knows."""

    async def store(gateway: "Gateway") -> tuple[int, str]:
        line = await gateway.pool.line(channel.id)
        if line is None:
            raise Conflict("The channel is switched off.")
        message_id = f"sent:{idempotency_key or secrets.token_hex(12)}"
        destination = await _destination(line, to.strip())
        receipt = await ingress.speak(line, destination, text, message_id, by)
        return receipt.turn_id, ingress.session_id(line, destination.session)

    turn_id, session = runtime.call(store)
    turn = Turn.objects.select_related("conversation").get(id=turn_id)
    if (turn.reply, turn.conversation.session) != (text, session):
        raise Conflict("This Idempotency-Key was already used for another message.")
    announce("turn.send", agent_id=turn.agent_id, ref=turn.id)
    return turn


async def _destination(line: "Line", to: str) -> Destination:
    session = to.removeprefix(f"{line.row.namespace}:")
    if conversation_id := await sessions.find(line, session):
        sealed = await line.gateway.journal.submit("", ledger.last_envelope, conversation_id)
        if sealed:
            return Destination(session, Envelope.unseal(sealed).address)
    handle = line.handle
    if handle and handle.send is None:
        return Destination(session, {})
    if handle is None or handle.resolve is None:
        raise Invalid("This channel can only write to chats that have written to it.", field="to")
    try:
        async with asyncio.timeout(RESOLVE_SECONDS):
            return await handle.resolve(session)
    except Exception as error:
        raise Invalid(describe(error), field="to") from None


def _pause(conversation: Conversation, paused: bool) -> None:
    conversation.paused = paused
    Conversation.objects.filter(id=conversation.id).update(paused=paused)
    publish("conversation", id=conversation.id, agent=conversation.agent_id, paused=paused)
    verb = "take_over" if paused else "hand_back"
    announce(f"conversation.{verb}", agent_id=conversation.agent_id, ref=conversation.id)
