"""Erasing what Hermit holds about one person or group, on one channel."""

import asyncio
import time
from typing import Any

import orjson
from django.db import connection, transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Replace

from agents.models import (
    Conversation,
    Event,
    Feedback,
    PersonUsage,
    Question,
    ScheduledMessage,
    Sender,
    Turn,
)
from agents.progress import as_json
from agents.states import Status
from agents.store import events, outcomes
from agents.store.stops import Sends
from agents.store.turns import ERASED_CONTEXT
from agents.writes import delete_files, erase_turns
from hermit import runtime
from hermit.accounts import audit
from hermit.actions import scheduled
from hermit.changes import announce
from hermit.gateway.app import Gateway
from hermit.gateway.inbound.presses import REFUSED_STEP
from hermit.gateway.turns import quotes
from hermit.operations import orphans
from hermit.operations.alerts import chats as alert_chats
from hermit.operations.alerts import erased as erased_alerts
from hermit.records import usage
from hermit.records.conversations import group_of
from hermit.runtime import publish

STOP_SECONDS = 5.0
REST_SECONDS = 0.005
BATCH = 200
MERGE_PAGES = 100
_WAITING = f'{{"type":"{events.CONVERSATION_WAITING}"'
"""Its reason may be about anyone in the chat."""
_MAY_STORE_CONTEXT = Q(status=Status.RUNNING) | Q(
    status=Status.STOPPED, holder__isnull=False, context=""
)


def erase(sender: Sender) -> int:
    """Gives the number of turns erased. The sender goes last, so a cut-off run can be repeated."""
    chats, user_id = Conversation.objects.filter(channel=sender.channel_id), sender.channel_user_id
    alert_chats.forget(sender)
    usage.catch_up()  # or their last turns' tokens would count towards no limit
    if sender.kind == Sender.Kind.GROUP:
        quotes.add_rules(sender.channel_id, quotes.ANSWERS)
        groups = list(chats.filter(is_group=True).values_list("id", flat=True))
        count, own = 0, chats.filter(id__in=[id for id in groups if group_of(id) == user_id])
    else:
        quotes.add_rules(sender.channel_id, quotes.of_person(user_id))
        count = _leave_shared_chats(sender, chats)
        Feedback.objects.filter(conversation__in=chats, sender_id=user_id).delete()
        _leave_questions(sender, chats)
        own = chats.filter(speaker=user_id, is_group=False)
    erased_alerts.forget(own_ids := set(own.values_list("id", flat=True)))
    sessions = {f"{sender.channel.namespace}:{user_id}", *own.values_list("session", flat=True)}
    scheduled.remove(
        ScheduledMessage.objects.filter(channel=sender.channel_id, session__in=sessions)
    )
    for chat_id in own_ids:
        count += _stop_and_erase(Turn.objects.filter(conversation=chat_id))
        Event.objects.filter(conversation_id=chat_id).delete()
        with transaction.atomic():
            audit.forget_questions(chat_id)
            chats.filter(id=chat_id).delete()
    Event.objects.filter(channel_id=sender.channel_id, sender_id=user_id).delete()
    if sender.kind == Sender.Kind.PERSON:
        PersonUsage.objects.filter(channel=sender.channel_id, sender_id=user_id).delete()
    sum(orphans.of_channel(sender.channel_id))
    _compact_search()
    row = Sender.objects.filter(id=sender.id)
    with transaction.atomic():
        # Forgetting a block would let them back in.
        row.exclude(status=Sender.Status.BLOCKED).delete()
        row.update(display_name="", pairing_code="")
        audit.forget("sender", sender.id)
        agent_id = sender.channel.agent_id
        announce("sender.erase", agent_id=agent_id, ref=sender.id, detail=f"{count:,} turns")
    publish("sender", id=sender.id, agent=agent_id, status="erased")
    publish("erased", agent=agent_id)
    return count


def _leave_shared_chats(sender: Sender, chats: QuerySet[Conversation]) -> int:
    user_id = sender.channel_user_id
    turns = Turn.objects.filter(agent=sender.channel.agent_id, channel=sender.channel_id)
    theirs = turns.filter(sender_id=user_id)
    names = {sender.display_name, *theirs.values_list("sender_name", flat=True).distinct()} - {""}
    shared = chats.exclude(speaker=user_id, is_group=False)
    in_public = theirs.filter(conversation__in=shared)
    spoke_in = set(in_public.values_list("conversation", flat=True).distinct())
    if spoke_in:
        quotes.add_rules(sender.channel_id, quotes.ANSWERS)
    replies = in_public.exclude(reply="").values_list("reply", flat=True).distinct()
    remarks = _QuotedRemarks(sender, names, [quotes.Words(reply) for reply in replies])
    quoted_in = remarks.remove(turns.filter(conversation__in=shared).exclude(sender_id=user_id))
    erased_alerts.forget(spoke_in)
    count = 0
    for chat_id in sorted(spoke_in | quoted_in):
        chat, here = shared.filter(id=chat_id), Turn.objects.filter(conversation=chat_id)
        chat.filter(is_group=False, title__in=names).update(title="")
        chat.filter(speaker=user_id).update(speaker="*")
        audit.forget_questions(chat_id, user_id)
        count += _stop_and_erase(here.filter(sender_id=user_id))
        here.filter(_MAY_STORE_CONTEXT).update(context=ERASED_CONTEXT)
        remarks.remove(here)  # again, for a turn that was running the first time
        chat.update(memory=None, handoff_reason="")
        Event.objects.filter(conversation_id=chat_id, body__startswith=_WAITING).delete()
    answered_in = turns.filter(conversation__in=spoke_in)
    _erase_copies(answered_in, sender.channel.account_id)
    _erase_copies(turns, user_id)
    return count


def _leave_questions(sender: Sender, chats: QuerySet[Conversation]) -> None:
    """Those that they answered, or tried to, in other people's turns."""
    user_id = sender.channel_user_id
    asked = Question.objects.filter(conversation__in=chats.exclude(speaker=user_id, is_group=False))
    answered = asked.filter(by_id=user_id, by_operator=False)
    answered.filter(kind="text").update(value='""')
    answered.update(by_id="", by_name="")
    asking = Turn.objects.filter(id__in=asked.values("turn"))
    for name in {sender.display_name, user_id} - {""}:
        old, new = (
            f'"{REFUSED_STEP}",{orjson.dumps(it).decode()[:-1]}: ' for it in (name, "Someone")
        )
        asking.filter(trace__contains=old).update(trace=Replace("trace", Value(old), Value(new)))


def _erase_copies(turns: QuerySet[Turn], author: str) -> None:
    """Of the author's files, which other people's turns keep because they quoted them."""
    mark = f'"quoted_from":{orjson.dumps(author).decode()}'
    keeping = turns.filter(files__contains=mark)
    _stop(keeping, "It quotes a file that was erased.")
    for turn_id in list(keeping.values_list("id", flat=True)):
        with transaction.atomic():
            for turn in Turn.objects.filter(id=turn_id).select_for_update():
                stored = turn.stored_files
                theirs = [file for file in stored if file.get("quoted_from") == author]
                delete_files(theirs)
                rest = as_json([file for file in stored if file not in theirs])
                Turn.objects.filter(id=turn_id).update(files=rest)
                Conversation.objects.filter(id=turn.conversation_id).update(memory=None)


class _QuotedRemarks:
    """Other people's turns keep the remark that they replied to, and a thread's past."""

    def __init__(self, sender: Sender, names: set[str], answers: list[quotes.Words]) -> None:
        self._sender, self._names, self._answers = sender, names, answers
        people = Sender.objects.filter(channel=sender.channel_id, kind=Sender.Kind.PERSON)
        self._people = set(people.values_list("display_name", flat=True))
        self._replied_to: set[int] = set()

    def remove(self, turns: QuerySet[Turn]) -> set[int]:
        """Gives the conversations that had any."""
        rows = turns.order_by("id").values_list(
            "id", "conversation", "envelope", "context", "joined_to"
        )
        found, last = set(), 0
        while batch := list(rows.filter(id__gt=last)[:BATCH]):
            for last, chat_id, envelope, context, carrier_id in batch:
                if changes := self._changes(last, envelope, context):
                    Turn.objects.filter(id=last).update(**changes)
                    found.add(chat_id)
                    if carrier_id:  # its context has the quote, and goes in the second pass
                        self._replied_to.add(carrier_id)
        return found

    def _changes(self, turn_id: int, envelope: dict[str, Any], context: str) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if (quoted := envelope.get("quoted")) and self._is_theirs(quoted):
            changes["envelope"] = envelope | {"quoted": None}
            self._replied_to.add(turn_id)

        def unwanted(is_reply: bool, name: str, text: str) -> bool:
            # A context has only names, and the bot's is not known: it is any that no person has.
            return (
                (is_reply and turn_id in self._replied_to)
                or any(f"{name}: {text}".startswith(f"{own}: ") for own in self._names)
                or (name == "Someone" and not self._names)
                or (name not in self._people and quotes.Words(text).repeat(self._answers))
            )

        if (rest := quotes.remove(context, unwanted)) != context:
            changes["context"] = rest
        return changes

    def _is_theirs(self, quoted: dict[str, Any]) -> bool:
        speaker = quoted["sender"]
        if speaker["is_bot"] or speaker["id"] == self._sender.channel.account_id:
            return quotes.Words(quoted["text"]).repeat(self._answers)
        return bool(speaker["id"] == self._sender.channel_user_id)


def _stop_and_erase(turns: QuerySet[Turn]) -> int:
    async def resume(gateway: Gateway) -> None:
        gateway.scheduler.sweep_soon()

    stopped = _stop(turns, "Its sender's data was erased.")
    count = erase_turns(turns)
    if stopped:
        runtime.call(resume)
    return count


def _stop(turns: QuerySet[Turn], reason: str) -> bool:
    """An agent at work would store files and memory after the erasure, so it is stopped first."""
    pending = list(turns.filter(pending=True).values_list("id", "conversation"))

    async def stop(gateway: Gateway) -> None:
        for turn_id, chat_id in pending:
            await gateway.scheduler.stop(chat_id, reason, only=turn_id, sends=Sends.ALL)
        deadline = time.monotonic() + STOP_SECONDS
        for turn_id, _ in pending:
            while time.monotonic() < deadline:
                outcome = await gateway.store.submit("", outcomes.of_turn, turn_id)
                if outcome is None or outcome.finished_at:
                    break
                await asyncio.sleep(0.05)

    if pending:
        runtime.call(stop)
    return bool(pending)


def _compact_search() -> None:
    """SQLite's full-text index keeps deleted words until its segments are merged."""
    if connection.vendor != "sqlite":
        return
    pages = -MERGE_PAGES  # a negative number begins a merge of all segments
    with connection.cursor() as cursor:
        while True:
            before = connection.connection.total_changes
            cursor.execute(
                "INSERT INTO records_search (records_search, rank) VALUES ('merge', %s)", [pages]
            )
            if connection.connection.total_changes - before < 2:
                return
            pages = MERGE_PAGES
            time.sleep(REST_SECONDS)
