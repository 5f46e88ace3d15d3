"""Gives each message of the history the id under which the server knows it.

A server that stores its threads merges by id, and takes a message with any other id for a new one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ag_ui import core

from agents.backends.conversation import opaque_id
from hermit.sdk import AgentRequest, HistoryEntry


class _Exchange(NamedTuple):
    """One turn, as kept in the memory."""

    turn: str
    digest: str
    """Of the user's text, by which it is found in the history."""
    question_id: str | None
    """None if the server did not get just that text, but files with it, or a resume."""
    answer_id: str | None
    """None if the reply was all in Hermit's words."""


def question_id(request: AgentRequest) -> str:
    return opaque_id(request.session, request.turn_id, request.text)


def remember(request: AgentRequest, sent_as_text: bool, answer_id: str | None) -> None:
    known = [each for each in _exchanges(request) if each.turn != request.turn_id]
    if any(each.answer_id == answer_id for each in known):
        answer_id = None  # a server that gives all its answers one id does not merge by it
    asked = question_id(request) if sent_as_text else None
    known.append(_Exchange(request.turn_id, _digest(request, request.text), asked, answer_id))
    request.memory["exchanges"] = [list(each) for each in known[-len(request.history) - 1 :]]


def whole(request: AgentRequest) -> list[Any]:
    """All of the history, but for what a LangGraph thread already holds in another form."""
    by_digest = defaultdict[str, list[_Exchange]](list)
    for exchange in _exchanges(request):
        by_digest[exchange.digest].append(exchange)
    ids: dict[int, str | None] = {}
    seen = len(request.history) - len(request.unseen)
    for position, entry in reversed(list(enumerate(request.history))):
        if entry.role == "user" and (alike := by_digest[_digest(request, entry.text)]):
            exchange = alike.pop()
            ids[position] = exchange.question_id
            if position + 1 < seen:
                ids[position + 1] = exchange.answer_id
    messages = []
    for position, message in enumerate(_identified(request.history, request.session)):
        if known := ids.get(position):
            message.id = known
        elif position in ids and request.memory.get("langgraph"):
            continue
        messages.append(message)
    return messages


def unseen(request: AgentRequest) -> list[Any]:
    return _identified(request.unseen, request.turn_id)


def _identified(entries: Sequence[HistoryEntry], scope: str) -> list[Any]:
    """With ids that stay the same when an entry is sent again."""
    messages: list[Any] = []
    repeats = Counter[HistoryEntry]()
    for entry in entries:
        repeats[entry] += 1
        kind = core.UserMessage if entry.role == "user" else core.AssistantMessage
        messages.append(kind(id=opaque_id(scope, entry, repeats[entry]), content=entry.text))
    return messages


def _exchanges(request: AgentRequest) -> list[_Exchange]:
    return [_Exchange(*each) for each in request.memory.get("exchanges", ())]


def _digest(request: AgentRequest, text: str) -> str:
    return opaque_id(request.session, text)
