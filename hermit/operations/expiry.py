"""What is past its time. Each kind of data has one period, and no other period shortens it."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Concat, Greatest

from agents.models import (
    ChannelState,
    Conversation,
    Event,
    Invitation,
    Notice,
    PersonUsage,
    Question,
    Sender,
    Turn,
    Webhook,
)
from agents.progress import step
from agents.states import Status
from agents.store.usage import today
from agents.writes import delete_files, erase_turns
from hermit.accounts.models import AuditEvent
from hermit.operations.alerts import chats
from hermit.operations.models import Alert, AlertSettings, Retention
from hermit.records.conversations import group_of
from hermit.records.indexer import forget_words

DAY = 24 * 3600
BATCH = 100
WINDOW = 5000

Steps = Iterator[int]
"""Each step is one short transaction, and gives the number of rows that it dealt with."""

_IS_EMPTIED = Q(emptied=True)


class Expiry:
    def __init__(self, policy: Retention) -> None:
        days = (policy.turn_days, policy.file_days, policy.stranger_days, policy.audit_days)
        self._before = turns, files, strangers, audit = tuple(
            time.time() - each * DAY if each else 0 for each in days
        )
        blocked, ended = Q(status=Status.BLOCKED), Q(pending=False)
        self._old_message = ended & ~blocked & Q(finished_at__lt=turns)
        self._old_refusal = ended & blocked & Q(finished_at__lt=strangers)
        self._old_files = ended & Q(finished_at__lt=files) & ~Q(files="")
        self._old_text = self._old_message | self._old_refusal
        # A row outlasts its text while it lists files, or says where alerts go.
        self._old_row = self._old_text & (Q(files="") | self._old_files) & ~Q(id__in=_addresses())
        self._strangers = Sender.objects.filter(
            status=Sender.Status.PENDING, last_seen_at__lt=strangers
        )
        self._events = AuditEvent.objects.filter(at__lt=audit)

    def count(self) -> dict[str, int]:
        """What `remove` would take, by what it is called."""
        whole = Turn.objects.exclude(_IS_EMPTIED)
        listing = Turn.objects.filter(self._old_files).only("files")
        return {
            "message": whole.filter(self._old_message).count(),
            "file": sum(len(turn.stored_files) for turn in listing.iterator()),
            "blocked message": whole.filter(self._old_refusal).count(),
            "stranger": len(self._without_messages()),
            "audit log event": self._events.count(),
        }

    def remove(self) -> Steps:
        turns, files, strangers, _ = self._before
        yield from _among_turns(files, self._old_files, _delete_files)
        yield from _among_turns(max(turns, strangers), self._old_row, erase_turns)
        yield from _among_turns(max(turns, strangers), self._old_text & ~_IS_EMPTIED, _empty)

        # As after `/new`, so that an agent with its own record of the session starts afresh too.
        emptied = Turn.objects.filter(_IS_EMPTIED, conversation=OuterRef("id"))
        last = Coalesce(Subquery(emptied.order_by("-id").values("id")[:1]), "since")
        quiet = Conversation.objects.filter(~Q(memory=None) | Q(since__lt=last), last_at__lt=turns)
        yield from _in_batches(
            quiet, lambda batch: batch.update(memory=None, since=Greatest("since", last))
        )
        unseen = self._without_messages()
        for start in range(0, len(unseen), BATCH):
            yield from _in_batches(self._strangers.filter(id__in=unseen[start : start + BATCH]))
        empty = ~Exists(Turn.objects.filter(conversation=OuterRef("id")))
        idle = Q(last_at__lt=turns) | (Q(last_at__lt=strangers, memory=None) & ~Q(speaker=""))
        # Once a person is no longer listed, nobody could erase their figures.
        person = Sender.objects.filter(
            channel=OuterRef("channel"),
            kind=Sender.Kind.PERSON,
            channel_user_id=OuterRef("sender_id"),
        )
        unlisted = ~Q(sender_id="") & ~Exists(person)
        for rows in (
            Conversation.objects.filter(idle, empty, paused=False),
            Invitation.objects.filter(expires_at__lt=time.time()),
            ChannelState.objects.filter(expires_at__lt=time.time()),
            Notice.objects.filter(last_at__lt=turns),
            Alert.objects.filter(at__lt=turns),
            Event.objects.filter(Q(at__lt=turns) | ~Q(webhook_id__in=Webhook.objects.values("id"))),
            PersonUsage.objects.filter(Q(day__lt=turns // DAY) | (Q(day__lt=today()) & unlisted)),
            self._events,
        ):
            yield from _in_batches(rows)

    def _without_messages(self) -> list[int]:
        """Strangers past their time. One whose messages stay must stay too, to be erased."""
        rows = self._strangers.values_list("channel", "kind", "channel_user_id", "id")
        found = {(channel_id, kind, user_id): id for channel_id, kind, user_id, id in rows}
        if not found:
            return []
        staying = Turn.objects.exclude(self._old_row)
        for channel_id, user_id in staying.values_list("channel", "sender_id").distinct():
            found.pop((channel_id, Sender.Kind.PERSON, user_id), None)
        with_groups = {channel_id for channel_id, kind, _ in found if kind == Sender.Kind.GROUP}
        groups = Conversation.objects.filter(
            Exists(staying.filter(conversation=OuterRef("id"))),
            channel__in=with_groups,
            is_group=True,
        )
        for channel_id, chat_id in groups.values_list("channel", "id"):
            found.pop((channel_id, Sender.Kind.GROUP, group_of(chat_id) or ""), None)
        return sorted(found.values())


def _addresses() -> list[int]:
    """A chat's last turn says where it is, so the chat that gets alerts keeps its own."""
    alerts = AlertSettings.current()
    last = chats.named(alerts.channel_id, alerts.to).annotate(last=Max("turns"))
    return list(filter(None, last.values_list("last", flat=True)))


def _among_turns(before: float, old: Q, remove: Callable[[Any], object]) -> Steps:
    """Ids follow time, so this needs no index that every reply would pay for."""
    last = 0
    while True:
        ahead = Turn.objects.filter(id__gt=last).order_by("id").values_list("id", "received_at")
        window = list(ahead[:WINDOW])
        if not any(received_at < before for _, received_at in window):
            return
        first, last = window[0][0], window[-1][0]
        yield from _in_batches(Turn.objects.filter(old, id__range=(first, last)), remove)
        yield 0


def _in_batches(
    rows: QuerySet[Any], remove: Callable[[Any], object] = lambda batch: batch.only("id").delete()
) -> Steps:
    ids, last = rows.order_by("id").values_list("id", flat=True), 0
    while found := list(ids.filter(id__gt=last)[:BATCH]):
        last = found[-1]
        with transaction.atomic():
            # Asked again under the lock: a turn may have been retried, or a chat written in.
            still = list(ids.filter(id__in=found).select_for_update(skip_locked=True))
            remove(rows.model.objects.filter(id__in=still))
        yield len(still)


def _delete_files(turns: QuerySet[Turn]) -> None:
    for turn in turns.only("files"):
        delete_files(turn.stored_files)
    note = step("files_removed", "Its files were past their time, and are deleted.")
    turns.update(files="", trace=Concat(F("trace"), Value(note)))


def _empty(turns: QuerySet[Turn]) -> None:
    """Leaves who wrote, when and where, and the list of files."""
    reason = "Its text and trace were past their time, and are deleted."
    envelopes = dict(turns.values_list("id", "envelope"))
    for turn_id, envelope in envelopes.items():
        Turn.objects.filter(id=turn_id).update(
            **dict.fromkeys(("text", "context", "reply", "delivery", "reports"), ""),
            envelope={key: envelope[key] for key in ("address", "group") if key in envelope},
            burst=None,
            heard=False,
            reason=reason,
            trace=step("text_removed", reason),
            emptied=True,
        )
    Question.objects.filter(turn__in=list(envelopes)).delete()
    forget_words(list(envelopes))
