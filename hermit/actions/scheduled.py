"""Messages for later, and prompts, whose answer goes to a chat."""

import secrets
import time

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from agents.models import Channel, ScheduledMessage, Turn
from agents.progress import as_json
from agents.writes import delete_files
from hermit import runtime
from hermit.actions import turns, uploads
from hermit.actions.inputs import NewMessage
from hermit.changes import announce
from hermit.errors import Conflict, Invalid
from hermit.gateway.app import Gateway
from hermit.sdk import Address
from hermit.text import as_key, one_line

DAY = 24 * 3600
FURTHEST_DAYS = 3660
MAX_WAITING = 100_000
"""For one agent."""


def write(
    channel: Channel, given: NewMessage, by: str, idempotency_key: str = ""
) -> Turn | ScheduledMessage:
    """Gives its turn, unless its time is still to come."""
    given.check()
    message_id = as_key(f"sent:{idempotency_key or secrets.token_hex(12)}")
    if not (given.send_at or given.prompt):
        if idempotency_key and isinstance(_stored(channel, message_id), ScheduledMessage):
            raise Conflict(turns.KEY_USED)
        return turns.send(channel, given.to, given.text, by, idempotency_key, given.files)

    async def find(gateway: Gateway) -> tuple[str, str, Address]:
        running = await turns.sending_channel(gateway, channel, bool(given.files))
        place = await turns.find_destination(gateway, running, given.to.strip())
        return running.row.account_id, running.session_id(place.session), place.address

    account, session, address = runtime.call(find)
    if not (row := _stored(channel, message_id)):
        row = ScheduledMessage(
            channel=channel,
            agent_id=channel.agent_id,
            account=account,
            session=session,
            address=dict(address),
            message_id=message_id,
            author=one_line(by),
            text=given.prompt or given.text,
            is_prompt=bool(given.prompt),
            send_at=_time_of(given),
        )
        _add(row, given)
        if row.id and row.send_at <= time.time():
            where = (channel.agent_id, channel.id, row.id)
            runtime.call(lambda gateway: gateway.schedule.start(*where))
        row = _stored(channel, message_id) or row
    if not _is_same(row, given, session):
        raise Conflict(turns.KEY_USED)
    return row


def cancel(row: ScheduledMessage) -> None:
    if not remove(ScheduledMessage.objects.filter(id=row.id)):
        raise Conflict("Its time has come, and it is on its way.")
    announce("scheduled.cancel", agent_id=row.agent_id, ref=row.id)
    runtime.publish("scheduled", agent=row.agent_id)


def remove(rows: QuerySet[ScheduledMessage]) -> int:
    """One that has become a turn meanwhile keeps its files."""
    count = 0
    for row in list(rows.only("files")):
        if ScheduledMessage.objects.filter(id=row.id).delete()[0]:
            count += 1
            delete_files(row.stored_files)
    return count


def _time_of(given: NewMessage) -> float:
    """A little in the past is now, since clocks differ."""
    now = time.time()
    at = given.send_at.timestamp() if given.send_at else now
    if at < now - DAY:
        raise Invalid("It is over a day in the past.", field="sendAt")
    if at > now + FURTHEST_DAYS * DAY:
        raise Invalid("It is over ten years away.", field="sendAt")
    return max(at, now)


def _add(row: ScheduledMessage, given: NewMessage) -> None:
    is_later = row.send_at > time.time()
    if is_later and ScheduledMessage.objects.filter(agent=row.agent_id).count() >= MAX_WAITING:
        raise Conflict(f"This agent has {MAX_WAITING:,} messages scheduled. Cancel some first.")
    with uploads.stored(row.channel_id, given.files) as kept:
        row.files = as_json(kept)
        try:
            with transaction.atomic():
                row.save()
                action = "scheduled.create" if is_later or not row.is_prompt else "turn.prompt"
                announce(action, agent_id=row.agent_id, ref=row.id)
        except IntegrityError:
            if not _stored(row.channel, row.message_id):  # by the same request, a moment ago
                raise Conflict("The channel was deleted.") from None
            return
        kept.clear()
    runtime.publish("scheduled", agent=row.agent_id)


def _stored(channel: Channel, message_id: str) -> Turn | ScheduledMessage | None:
    """In this order, since the first may become the second."""
    waiting = ScheduledMessage.objects.filter(channel=channel, message_id=message_id)
    sent = Turn.objects.filter(channel=channel, account=channel.account_id, message_id=message_id)
    return waiting.first() or sent.select_related("conversation").first()


def _is_same(row: Turn | ScheduledMessage, given: NewMessage, session: str) -> bool:
    if isinstance(row, ScheduledMessage):
        is_prompt, text, stored_session = row.is_prompt, row.text, row.session
        if given.send_at and time.time() < given.send_at.timestamp() != row.send_at:
            return False
    else:
        is_prompt, stored_session = row.prompted_by is not None, row.conversation.session
        text = row.text if is_prompt else row.reply
    files = [] if is_prompt else [(file["name"], file["size"]) for file in row.stored_files]
    return (is_prompt, text, stored_session, files) == (
        *(bool(given.prompt), given.prompt or given.text, session),
        [(file.name, len(file.data)) for file in given.files],
    )
