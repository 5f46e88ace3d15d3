"""Stepping in: retrying a turn, taking over a conversation, and writing first."""

import asyncio
import secrets
import time

from django.db import transaction

from agents.envelope import Envelope
from agents.models import Channel, Conversation, Sender, Turn
from agents.progress import Progress, as_json, read_progress, step
from agents.states import UNANSWERED, Move, Status
from agents.store.arrivals import REPLY_LIFETIME
from agents.store.channels import last_envelope
from hermit import runtime
from hermit.actions import senders
from hermit.changes import announce
from hermit.errors import Conflict, Consent, Invalid
from hermit.gateway.app import Gateway
from hermit.gateway.channels.running import RunningChannel
from hermit.logs import describe
from hermit.runtime import publish
from hermit.sdk import Destination
from hermit.text import as_key

RESOLVE_SECONDS = 20.0
_NOT_RETRYABLE = "Only a message that has ended without an answer can be retried."
_ANOTHER_BOT = "The channel now belongs to another bot account."


def can_retry(turn: Turn) -> bool:
    return turn.status in UNANSWERED and not turn.pending and turn.kind != Turn.Kind.COMMAND


def retry(turn: Turn, by: str) -> Turn:
    """An answer that could not be delivered is sent again; otherwise the agent is asked."""
    _require_retryable(turn)
    if not senders.may_be_heard(turn):
        if blocked := list(senders.behind(turn).filter(status=Sender.Status.BLOCKED)):
            raise Conflict(f"{senders.blocks_in_words(blocked)} Lift that first.")
        raise Conflict("The sender is not approved. Approve them first.")
    old = read_progress(turn.delivery)
    if old.undelivered or turn.kind == Turn.Kind.OUTBOUND:
        sent = old.sent if old.undelivered else 0
        status, reply = Status.SENDING, turn.reply
        progress = Progress(sent, old.preview, old.native, skip=old.skip)
    else:
        status, reply, progress = Status.QUEUED, "", Progress()

    async def wake(gateway: Gateway) -> None:
        gateway.scheduler.wake(turn.agent_id, turn.channel_id, turn.conversation_id)

    with transaction.atomic():
        if not Turn.objects.filter(id=turn.id, status=turn.status).move(
            Move.RETRY,
            status,
            trace=step("retried", f"By {by}."),
            reason=f"Retried by {by}.",
            reply=reply,
            delivery=as_json(progress),
            heard=False,
            joined_to=None,
            starts=0,
            expires_at=time.time() + REPLY_LIFETIME,
        ):
            raise Conflict(_NOT_RETRYABLE)
        announce("turn.retry", agent_id=turn.agent_id, ref=turn.id)
        runtime.after_commit(wake)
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
        raise Conflict(_ANOTHER_BOT)


def take_over(conversation: Conversation, by: str) -> None:
    """The agent stops answering here. What is said meanwhile becomes its history."""
    _pause(conversation, True)
    reason = f"{by} took over the conversation."
    runtime.call(lambda gateway: gateway.scheduler.stop(conversation.id, reason, heard=True))


def hand_back(conversation: Conversation) -> None:
    _pause(conversation, False)


def stop(conversation: Conversation, by: str) -> bool:
    return runtime.call(
        lambda gateway: gateway.scheduler.stop(conversation.id, f"{by} stopped it.")
    )


def reply(conversation: Conversation, text: str, by: str) -> Turn:
    if conversation.account != conversation.channel.account_id:
        raise Conflict(_ANOTHER_BOT)
    return send(conversation.channel, conversation.session, text, by)


def send(channel: Channel, to: str, text: str, by: str, idempotency_key: str = "") -> Turn:
    """`to` is a session id, with or without its namespace, or a chat id that the plugin knows."""

    async def store(gateway: Gateway) -> tuple[int, str]:
        running = await gateway.pool.channel(channel.id)
        if running is None:
            raise Conflict("The channel is switched off.")
        message_id = f"sent:{idempotency_key or secrets.token_hex(12)}"
        destination = await _destination(gateway, running, to.strip())
        receipt = await gateway.ingest.write_first(running, destination, text, message_id, by)
        return receipt.turn_id, running.session_id(destination.session)

    turn_id, session = runtime.call(store)
    turn = Turn.objects.select_related("conversation").get(id=turn_id)
    if (turn.reply, turn.conversation.session) != (text, session):
        raise Conflict("This Idempotency-Key was already used for another message.")
    announce("turn.send", agent_id=turn.agent_id, ref=turn.id)
    return turn


async def _destination(gateway: Gateway, running: RunningChannel, to: str) -> Destination:
    session = to.removeprefix(f"{running.row.namespace}:")
    if conversation_id := await gateway.sessions.find(running, session):
        sealed = await gateway.store.submit("", last_envelope, conversation_id)
        if sealed:
            return Destination(session, Envelope.unseal(sealed).address)
    if running.handle and running.handle.send is None:
        return Destination(session, {})
    return await _resolve(running, session)


def resolved_session(channel_id: str, to: str) -> str | None:
    """The session that another name for a chat stands for, such as a phone number with its +."""

    async def ask(gateway: Gateway) -> str | None:
        running = await gateway.pool.channel(channel_id)
        try:
            return as_key((await _resolve(running, to)).session) if running else None
        except Exception:
            return None  # sending asks again, and reports it

    return runtime.call(ask)


async def _resolve(running: RunningChannel, to: str) -> Destination:
    handle = running.handle
    if handle is None or handle.resolve is None:
        raise Invalid("This channel can only write to chats that have written to it.", field="to")
    try:
        async with asyncio.timeout(RESOLVE_SECONDS):
            return await handle.resolve(to)
    except Exception as error:
        raise Invalid(describe(error), field="to") from None


def _pause(conversation: Conversation, paused: bool) -> None:
    conversation.paused = paused
    Conversation.objects.filter(id=conversation.id).update(paused=paused)
    publish("conversation", id=conversation.id, agent=conversation.agent_id, paused=paused)
    verb = "take_over" if paused else "hand_back"
    announce(f"conversation.{verb}", agent_id=conversation.agent_id, ref=conversation.id)
