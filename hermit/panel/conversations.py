"""The inbox: a list, a transcript and a trace, and stepping in."""

import re
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.html import format_html, format_html_join

from agents.models import Conversation, Sender, Turn
from agents.states import FAILURES, UNDER_WAY, Status
from hermit.actions import inputs, retries, senders, turns
from hermit.panel import filters, transcripts
from hermit.panel.filters import Filters
from hermit.panel.pages import Request, action, consent, done, page
from hermit.records import conversations, search
from hermit.records.words import phrases

ROWS_A_PAGE = 30
TURNS_A_PAGE = 25
LONGEST_TEXT = 4000
EXCERPT = 120
TAKEN_OVER = "taken-over"

_STATUSES = {
    "failed": FAILURES,
    "blocked": (Status.BLOCKED,),
    "ignored": (Status.IGNORED,),
    "stopped": (Status.STOPPED,),
    "open": UNDER_WAY,
    "answered": (Status.ANSWERED,),
}
_STATUS_MENU = {key: key.capitalize() for key in _STATUSES} | {
    "open": "In progress",
    TAKEN_OVER: "Taken over",
}


@page
def inbox(request: Request, conversation_id: int | None = None) -> HttpResponse:
    asked, agents = filters.read(request)
    searching = bool(asked.q or asked.since or asked.until or asked.status in _STATUSES)
    context = {
        "asked": asked,
        "searching": searching,
        "narrowed": searching or asked.agent or asked.channel or asked.status,
        "agents": filters.agent_names(request),
        "channels": filters.channels_of(agents),
        "statuses": _STATUS_MENU,
        **(_found(asked, agents) if searching else _recent(asked, agents)),
    }
    if conversation_id is not None:
        conversation = conversations.get(request.actor, conversation_id)
        context |= _transcript(conversation, asked)
        context["may_change"] = request.actor.can_change(conversation.agent_id)
    return render(request, "conversations/inbox.html", context)


@action
def take_over(request: Request, conversation_id: int) -> HttpResponse:
    conversation = conversations.get(request.actor, conversation_id, change=True)
    turns.take_over(conversation, request.actor.name)
    return done()


@action
def hand_back(request: Request, conversation_id: int) -> HttpResponse:
    turns.hand_back(conversations.get(request.actor, conversation_id, change=True))
    return done("The agent answers here again, and sees what was said.")


@action
def reply(request: Request, conversation_id: int) -> HttpResponse:
    conversation = conversations.get(request.actor, conversation_id, change=True)
    text = request.POST.get("text", "").replace("\r\n", "\n")
    message = inputs.read(inputs.NewMessage, {"to": conversation.session, "text": text})
    turns.reply(conversation, message.text, request.actor.name)
    return done()


@action
def retry(request: Request, turn_id: int) -> HttpResponse:
    retries.retry(conversations.get_turn(request.actor, turn_id, change=True), request.actor.name)
    return done("Trying again.")


@action
def stop(request: Request, turn_id: int) -> HttpResponse:
    turns.stop_turn(conversations.get_turn(request.actor, turn_id, change=True), request.actor.name)
    return done("Stopped.")


@action
def approve(request: Request, turn_id: int) -> HttpResponse:
    turn = conversations.get_turn(request.actor, turn_id, change=True)
    retries.approve_and_answer(turn, request.actor.name, consent(request))
    return done(f"{turn.sender_name or turn.sender_id} is approved.")


@page
def file(request: Request, turn_id: int, number: int) -> HttpResponseBase:
    return conversations.download(conversations.get_turn(request.actor, turn_id), number)


def _recent(asked: Filters, agents: list[str] | None) -> dict[str, Any]:
    paused = asked.status == TAKEN_OVER
    found: list[Any] = list(
        conversations.recent(
            agents, ROWS_A_PAGE + 1, channel=asked.channel, paused=paused, before=asked.before
        )
    )
    shown = found[:ROWS_A_PAGE]
    latest = _briefs([row.last_turn_id for row in shown])
    rows = [_row(row, latest.get(row.last_turn_id), "") for row in shown]
    more = len(found) > ROWS_A_PAGE
    return {"rows": rows, "before": conversations.position(shown[-1]) if more else None}


def _found(asked: Filters, agents: list[str] | None) -> dict[str, Any]:
    statuses = _STATUSES.get(asked.status, ())
    wanted = search.Search(agents, asked.q, asked.channel, statuses, asked.since, asked.until)
    ids = search.turn_ids(wanted, ROWS_A_PAGE + 1, asked.older)
    found = _briefs(ids[:ROWS_A_PAGE]).values()
    rows = [
        _row(turn.conversation, turn, asked.q)
        for turn in found
        if turn.conversation.paused or asked.status != TAKEN_OVER
    ]
    return {"rows": rows, "older": ids[ROWS_A_PAGE - 1] if len(ids) > ROWS_A_PAGE else None}


def _briefs(ids: list[int]) -> dict[int, Turn]:
    rows = Turn.objects.select_related("conversation__channel").only(
        *("text", "reply", "status", "received_at", "conversation__title"),
        *("conversation__session", "conversation__paused", "conversation__agent_id"),
        *("conversation__channel__channel_type", "change"),
    )
    found = conversations.with_joined_status(rows.filter(id__in=ids))
    return {turn.id: turn for turn in found.order_by("-id")}


def _row(conversation: Conversation, turn: Turn | None, query: str) -> dict[str, Any]:
    return {"conversation": conversation, "turn": turn, "excerpt": turn and _excerpt(turn, query)}


def _excerpt(turn: Turn, query: str) -> str:
    """The start of the message or, in a search, the place where a word was found."""
    sought = {*" ".join(phrases(query)).split(), *re.findall(r"\w+", query)}
    if not sought:
        return (turn.text or turn.reply)[:EXCERPT]
    pattern = re.compile(f"({'|'.join(sorted(sought, key=len, reverse=True))})", re.IGNORECASE)
    for text in (turn.text, turn.reply):
        if match := pattern.search(text):
            start = max(match.start() - EXCERPT // 6, 0)
            start = start and max(text.find(" ", start, match.start()) + 1, start)
            first, *rest = pattern.split(text[start : start + EXCERPT])
            marked = format_html_join(
                "", "<mark>{}</mark>{}", zip(rest[::2], rest[1::2], strict=True)
            )
            return format_html("{}{}{}", "…" if start else "", first, marked)
    return _excerpt(turn, "")


def _transcript(conversation: Conversation, asked: Filters) -> dict[str, Any]:
    rows, upto = conversations.turns().filter(conversation=conversation), asked.upto
    if upto is None and asked.turn:
        newer = rows.filter(id__gte=asked.turn).order_by("id").values_list("id", flat=True)
        if len(ids := list(newer[: TURNS_A_PAGE + 1])) > TURNS_A_PAGE:
            upto = ids[TURNS_A_PAGE // 2]
    window = rows if upto is None else rows.filter(id__lte=upto)
    found = list(window.order_by("-id")[: TURNS_A_PAGE + 1])
    shown = found[:TURNS_A_PAGE][::-1]
    chosen = next((turn for turn in shown if turn.id == asked.turn), shown[-1] if shown else None)
    return {
        "conversation": conversation,
        "exchanges": transcripts.exchanges(shown, LONGEST_TEXT, asked.turn),
        "earlier": found[-1].id if len(found) > TURNS_A_PAGE else None,
        "upto": upto,
        "chosen": chosen,
        "steps": chosen and transcripts.trace(chosen),
        "remedy": chosen and _remedy(retries.carrier_of(chosen)),
    }


def _remedy(turn: Turn) -> str:
    if turn.pending:
        return "stop"
    if not retries.can_retry(turn):
        return ""
    if turn.status == Status.BLOCKED and not _is_approved(turn):
        return "approve"
    return "retry" if turn.status in FAILURES else "answer"


def _is_approved(turn: Turn) -> bool:
    approved = senders.behind(turn).filter(kind=Sender.Kind.PERSON, status=Sender.Status.ALLOWED)
    return approved.exists() and senders.may_be_heard(turn)
