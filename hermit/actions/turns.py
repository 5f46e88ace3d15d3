"""Stepping in: stopping a turn, taking over a conversation, and writing first."""

import asyncio
import secrets
from collections.abc import Sequence

from agents.envelope import Envelope
from agents.models import Channel, Conversation, Turn
from agents.store.channels import last_envelope
from agents.store.stops import Sends
from hermit import runtime
from hermit.actions import uploads
from hermit.actions.inputs import FileIn, Written
from hermit.actions.retries import ANOTHER_BOT, carrier_of, dismiss
from hermit.changes import announce
from hermit.errors import Conflict, Invalid
from hermit.gateway.app import Gateway
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.inbound.ingest import Receipt
from hermit.logs import describe
from hermit.runtime import publish
from hermit.sdk import Destination
from hermit.text import as_key

RESOLVE_SECONDS = 20.0
KEY_USED = "This Idempotency-Key was already used for another message."
_WITH_AGENT = {
    "paused": False,
    "taken_by": "",
    "waiting_since": None,
    "waiting_until": None,
    "handoff_reason": "",
}


def take_over(conversation: Conversation, by: str) -> None:
    """The agent stops answering here. What is said meanwhile becomes its history."""
    reason = f"{by} took over the conversation."
    options = {"heard": True, "sends": Sends.ANSWERS, "taken_by": by}
    runtime.call(lambda gateway: gateway.scheduler.stop(conversation.id, reason, **options))
    conversation.refresh_from_db(fields=[*_WITH_AGENT])
    _announce_pause(conversation, True)


def hand_back(conversation: Conversation) -> None:
    Conversation.objects.filter(id=conversation.id).update(**_WITH_AGENT)
    conversation.refresh_from_db(fields=[*_WITH_AGENT])
    _announce_pause(conversation, False)


def stop_turn(turn: Turn, by: str) -> Turn:
    """Whether it waits, runs or is being sent. The turns behind it go on."""
    turn = carrier_of(turn)

    async def end(gateway: Gateway) -> bool:
        reason = f"{by} stopped it."
        return await gateway.scheduler.stop(
            turn.conversation_id, reason, only=turn.id, sends=Sends.ALL
        )

    if not runtime.call(end):
        raise Conflict("It has already ended.")
    announce("turn.stop", agent_id=turn.agent_id, ref=turn.id)
    turn.refresh_from_db()
    return turn


def reply(conversation: Conversation, written: Written, by: str) -> Turn:
    """Whoever answers a conversation that waits for a person has taken it."""
    if conversation.account != conversation.channel.account_id:
        raise Conflict(ANOTHER_BOT)
    written.check()
    turn = send(conversation.channel, conversation.session, written.text, by, files=written.files)
    if conversation.waiting_since:
        take_over(conversation, by)
    dismiss(conversation.turns.filter(id__lt=turn.id), f"{by}, who answered by hand")
    return turn


def send(
    channel: Channel,
    to: str,
    text: str,
    by: str,
    idempotency_key: str = "",
    files: Sequence[FileIn] = (),
) -> Turn:
    """`to` is a session id, with or without its namespace, or a chat id that the plugin knows."""

    async def store(gateway: Gateway) -> tuple[Receipt, str]:
        running = await sending_channel(gateway, channel, bool(files))
        message_id = f"sent:{idempotency_key or secrets.token_hex(12)}"
        place = await find_destination(gateway, running, to.strip())
        receipt = await gateway.ingest.write_first(running, place, text, message_id, by, [*kept])
        return receipt, running.session_id(place.session)

    with uploads.stored(channel.id, files) as kept:
        receipt, session = runtime.call(store)
        if receipt.decision:
            kept.clear()
    turn = Turn.objects.select_related("conversation").get(id=receipt.turn_id)
    sent = [(file["name"], file["size"]) for file in turn.stored_files]
    is_same = sent == [(file.name, len(file.data)) for file in files]
    if (turn.reply, turn.conversation.session, is_same) != (text, session, True):
        raise Conflict(KEY_USED)
    if receipt.decision:  # None for a repeat
        announce("turn.send", agent_id=turn.agent_id, ref=turn.id)
    return turn


def sends_files(channel: Channel) -> bool:
    """False only if its plugin runs here, and cannot."""
    running = runtime.running and runtime.running.pool.channels.get(channel.id)
    return not (running and running.handle and not running.handle.send_file)


async def sending_channel(gateway: Gateway, channel: Channel, with_files: bool) -> RunningChannel:
    running = await gateway.pool.channel(channel.id)
    if running is None:
        raise Conflict("The channel is switched off.")
    if with_files and running.handle and not running.handle.send_file:
        raise Invalid("This channel cannot send files.", field="files")
    return running


async def find_destination(gateway: Gateway, running: RunningChannel, to: str) -> Destination:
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


def _announce_pause(conversation: Conversation, paused: bool) -> None:
    publish("conversation", id=conversation.id, agent=conversation.agent_id, paused=paused)
    verb = "take_over" if paused else "hand_back"
    announce(f"conversation.{verb}", agent_id=conversation.agent_id, ref=conversation.id)
