"""Approving someone, and answering what they asked while they waited."""

import time
from contextlib import suppress
from itertools import islice

from django.db import transaction

from agents.models import Sender, Turn
from hermit.actions import retries, senders, turns
from hermit.errors import Consent, Problem
from hermit.gateway.inbound.access import command_in

MOST_ANSWERED = 20
"""The latest. A stranger's messages have not been held to the rate limit."""
WITHDRAWAL_SECONDS = 3.0


def approve(sender: Sender, by: str, confirmed: Consent = False) -> int:
    """Gives how many messages go to the agent. With none, a person who waited is told."""
    was_waiting = Sender.objects.filter(id=sender.id, pairing_code__gt="").exists()
    senders.set_status(sender, Sender.Status.ALLOWED, confirmed)
    _let_codes_end(sender)
    count = retries.answer_refused(_questions(sender), by)
    if was_waiting and not count:
        _welcome(sender, by)
    return count


def approve_and_answer(turn: Turn, by: str, confirmed: Consent = False) -> Turn:
    """All or nothing. A block on the sender or their group is lifted, which takes consent."""
    retries.require_retryable(turn := retries.carrier_of(turn))
    with transaction.atomic():
        rows = list(senders.behind(turn).select_for_update())
        if blocked := [row for row in rows if row.status == Sender.Status.BLOCKED]:
            purpose = f"approve {turn.sender_name or turn.sender_id}"
            senders.ask_to_unblock(blocked, confirmed, purpose)
        person = next((row for row in rows if row.kind == Sender.Kind.PERSON), None)
        for row in reversed(rows):
            if row is person:
                senders.set_status(row, Sender.Status.ALLOWED, confirmed=True)
            elif row in blocked:
                senders.set_status(row, Sender.Status.PENDING, confirmed=True)
        asked = _questions(person) if person else []
        if turn not in asked:
            retries.retry(turn, by)
        retries.answer_refused(asked, by)
    if person and _let_codes_end(person):
        retries.answer_refused(_questions(person), by)
    return Turn.objects.get(id=turn.id)


def _latest(sender: Sender) -> list[Turn]:
    return list(islice(senders.refused(sender), MOST_ANSWERED))


def _questions(sender: Sender) -> list[Turn]:
    """Not commands, which the agent would get as text."""
    asked = [t for t in _latest(sender) if not (command_in(t.text) or retries.obstacle(t))]
    heard = senders.heard_among(asked)
    return [turn for turn in asked if turn.id in heard]


def _let_codes_end(sender: Sender) -> bool:
    """A turn whose pairing code was just withdrawn is still held. Whether there was one."""
    held = Turn.objects.filter(id__in=[turn.id for turn in _latest(sender) if turn.pending])
    deadline, waited = time.monotonic() + WITHDRAWAL_SECONDS, held.exists()
    while held.filter(pending=True).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return waited


def _welcome(sender: Sender, by: str) -> None:
    asked = next((turn for turn in _latest(sender) if not retries.obstacle(turn)), None)
    if asked:
        language = asked.envelope.get("about_sender", {}).get("language", "")
        text = asked.agent.wording(language).say("invited")
        with suppress(Problem):  # the approval stands, even on a channel that is switched off
            turns.send(sender.channel, asked.conversation.session, text, by)
