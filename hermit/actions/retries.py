"""Giving turns that ended without an answer another go: one, or all that failed."""

import time
from collections.abc import Iterator

from django.db import transaction
from django.db.models import F, QuerySet

from agents.envelope import Envelope
from agents.models import Agent, Outage, Sender, Turn
from agents.progress import Delay, Progress, as_json, read_progress, step
from agents.states import FAILURES, UNANSWERED, Move, Status
from agents.store.arrivals import REPLY_LIFETIME
from hermit import runtime
from hermit.actions import senders
from hermit.changes import announce
from hermit.errors import Conflict, Consent
from hermit.gateway.app import Gateway

RECENT_SECONDS = 24 * 3600
"""How far back a retry of all goes by default: a much later answer would only puzzle."""
BATCH = 100
ANOTHER_BOT = "The channel now belongs to another bot account."
_NOT_RETRYABLE = "Only a message that has ended without an answer can be retried."


def can_retry(turn: Turn) -> bool:
    return (
        turn.status in UNANSWERED
        and not turn.pending
        and turn.kind != Turn.Kind.COMMAND
        and turn.change != Turn.Change.DELETED
    )


def carrier_of(turn: Turn) -> Turn:
    """The turn that takes its message to the agent, which is what an operator acts on."""
    return (Turn.objects.filter(id=turn.joined_to).first() if turn.joined_to else None) or turn


def retry(turn: Turn, by: str) -> Turn:
    """An answer that could not be delivered is sent again; otherwise the agent is asked."""
    _require_retryable(turn := carrier_of(turn))
    if not senders.may_be_heard(turn):
        if blocked := list(senders.behind(turn).filter(status=Sender.Status.BLOCKED)):
            raise Conflict(f"{senders.blocks_in_words(blocked)} Lift that first.")
        raise Conflict("The sender is not approved. Approve them first.")

    async def wake(gateway: Gateway) -> None:
        gateway.scheduler.wake(turn.agent_id, turn.channel_id, turn.conversation_id)

    with transaction.atomic():
        if not _queue_again(turn, by):
            raise Conflict(_NOT_RETRYABLE)
        announce("turn.retry", agent_id=turn.agent_id, ref=turn.id)
        runtime.after_commit(wake)
    return Turn.objects.get(id=turn.id)


def approve_and_answer(turn: Turn, by: str, confirmed: Consent = False) -> Turn:
    """All or nothing. A block on the sender or their group is lifted, which takes consent."""
    _require_retryable(turn := carrier_of(turn))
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


def failed_lately(
    agent_id: str, since: float | None = None, channel_id: str = ""
) -> QuerySet[Turn]:
    """People's messages that still want an answer, as far as their columns tell."""
    rows = Turn.objects.filter(
        agent=agent_id,
        status__in=FAILURES,
        pending=False,
        kind=Turn.Kind.MESSAGE,
        finished_at__gte=time.time() - RECENT_SECONDS if since is None else since,
        emptied=None,
        account=F("channel__account_id"),
        since=F("conversation__since"),
        conversation__paused=False,
    ).exclude(change=Turn.Change.DELETED)
    return rows.filter(channel=channel_id) if channel_id else rows


def retry_all(agent: Agent, by: str, since: float | None = None, channel_id: str = "") -> int:
    """They reach the agent gradually, as after an outage. Gives how many there were."""
    count, now = 0, time.time()
    ids = list(
        failed_lately(agent.id, since, channel_id).order_by("id").values_list("id", flat=True)
    )
    for start in range(0, len(ids), BATCH):
        turns = list(curable(Turn.objects.filter(id__in=ids[start : start + BATCH]), agent))
        with transaction.atomic():
            if turns and not count:
                _let_in_gradually(agent, now)
            count += sum(_queue_again(turn, by, now + agent.outage_wait_seconds) for turn in turns)
    if count:
        announce("turn.retry_all", agent.name, agent_id=agent.id, detail=f"{count:,}")
    try_now(agent)
    return count


def try_now(agent: Agent) -> None:
    """If the agent is down, the next probe does not wait, whatever the agent has asked for."""
    now = time.time()
    Outage.objects.filter(agent=agent, back_at=None).update(probe_at=now, down_until=0)

    async def sweep(gateway: Gateway) -> None:
        gateway.scheduler.sweep_soon()

    runtime.after_commit(sweep)


def _let_in_gradually(agent: Agent, now: float) -> None:
    fresh = {"since": now, "cause": "", "down_until": 0, "probe_at": now, "back_at": now}
    Outage.objects.get_or_create(agent=agent, defaults=fresh)
    Outage.objects.filter(agent=agent, back_at__isnull=False).update(**fresh)


def curable(turns: QuerySet[Turn], agent: Agent) -> Iterator[Turn]:
    """Not those whose caller has had the failure and gone, or that may crash Hermit again."""
    for turn in turns:
        turn.agent = agent
        try:
            hopeless = Envelope.read(turn.envelope).awaited or read_progress(turn.delivery).crashes
        except ValueError:
            continue
        if turn.envelope and not hopeless and senders.may_be_heard(turn):
            yield turn


def _queue_again(turn: Turn, by: str, delayed_until: float | None = None) -> int:
    old = read_progress(turn.delivery)
    if old.undelivered or turn.kind == Turn.Kind.OUTBOUND:
        sent = old.sent if old.undelivered else 0
        status, reply, delayed_until = Status.SENDING, turn.reply, None
        progress = Progress(sent, old.preview, old.native, skip=old.skip, seen=old.seen)
    else:
        status, reply, progress = Status.QUEUED, "", Progress(delay=Delay(time.time()))
    return Turn.objects.filter(id=turn.id, status=turn.status).move(
        Move.RETRY,
        status,
        trace=step("retried", f"By {by}."),
        reason=f"Retried by {by}.",
        reply=reply,
        delivery=as_json(progress),
        heard=False,
        joined_to=None,
        withdrawn=None,
        delayed_until=delayed_until,
        starts=0,
        expires_at=time.time() + REPLY_LIFETIME,
    )


def _require_retryable(turn: Turn) -> None:
    if turn.change == Turn.Change.DELETED:
        raise Conflict("The message was deleted in the chat.")
    if not can_retry(turn):
        raise Conflict(_NOT_RETRYABLE)
    if turn.account != turn.channel.account_id:
        raise Conflict(ANOTHER_BOT)
