"""Gives each message of the history the id under which the server knows it.

A server that stores its threads merges by id, and takes a message with any other id for a new one.
"""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ag_ui import core

from agents.backends.conversation import opaque_id
from hermit.documents import layout
from hermit.sdk import AgentRequest, HistoryEntry, ReceivedFile


class _Exchange(NamedTuple):
    """One turn, as kept in the memory."""

    turn: str
    digest: str
    """Of the user's text, by which it is found in the history."""
    question_id: str | None
    """None if the server got a resume in place of that text."""
    answer_id: str | None
    """None if the reply was all in Hermit's words."""
    had_files: bool = False

    def is_unchanged(self, request: AgentRequest, entry: HistoryEntry) -> bool:
        """LangGraph takes other content under a known id for an edit, and runs again from there."""
        same_text = self.question_id == opaque_id(request.session, self.turn, entry.text)
        return same_text and not (self.had_files or entry.files)


def question_id(request: AgentRequest) -> str:
    return opaque_id(request.session, request.turn_id, request.text)


def remember(request: AgentRequest, sent_as_text: bool, answer_id: str | None) -> None:
    known = [each for each in _exchanges(request) if each.turn != request.turn_id]
    if any(each.answer_id == answer_id for each in known):
        answer_id = None  # a server that gives all its answers one id does not merge by it
    asked = question_id(request) if sent_as_text else None
    digest = _digest(request, request.text)
    known.append(_Exchange(request.turn_id, digest, asked, answer_id, bool(request.files)))
    request.memory["exchanges"] = [list(each) for each in known[-len(request.history) - 1 :]]


async def whole(request: AgentRequest) -> list[Any]:
    """All of the history, but for what a LangGraph thread already holds in another form."""
    by_digest = defaultdict[str, list[_Exchange]](list)
    for exchange in _exchanges(request):
        by_digest[exchange.digest].append(exchange)
    ids: dict[int, str | None] = {}
    is_langgraph = request.memory.get("langgraph")
    seen = len(request.history) - len(request.unseen)
    for position, entry in reversed(list(enumerate(request.history))):
        if entry.role == "user" and (alike := by_digest[_digest(request, entry.text)]):
            exchange = alike.pop()
            may_repeat = not is_langgraph or exchange.is_unchanged(request, entry)
            ids[position] = exchange.question_id if may_repeat else None
            if position + 1 < seen:
                ids[position + 1] = exchange.answer_id
    messages = []
    for position, (entry, id) in enumerate(_identified(request.history, request.session)):
        if is_langgraph and position in ids and not ids[position]:
            continue
        messages.append(await _message(entry, ids.get(position) or id))
    return messages


async def unseen(request: AgentRequest) -> list[Any]:
    return [await _message(*each) for each in _identified(request.unseen, request.turn_id)]


async def content(text: str, files: Sequence[ReceivedFile]) -> Any:
    if not files:
        return text
    parts: list[Any] = [core.TextPart(text=text)]
    kinds = {"image": core.ImagePart, "audio": core.AudioPart, "video": core.VideoPart}
    for file in files:
        part = kinds.get(file.media_type.partition("/")[0], core.DocumentPart)
        data = b64encode(await file.read()).decode()
        source = core.DataSource(value=data, mime_type=file.media_type)
        parts.append(part(source=source, metadata={"filename": file.name}))
    return parts


async def _message(entry: HistoryEntry, id: str) -> Any:
    kind = core.UserMessage if entry.role == "user" else core.AssistantMessage
    return kind(id=id, content=await content(entry.text, entry.files))


def _identified(entries: Sequence[HistoryEntry], scope: str) -> Iterator[tuple[HistoryEntry, str]]:
    """With ids that stay the same when an entry is sent again."""
    repeats = Counter[HistoryEntry]()
    for entry in entries:
        lasting = HistoryEntry(entry.role, layout.without_files(entry.text))
        repeats[lasting] += 1
        yield entry, opaque_id(scope, lasting, repeats[lasting])


def _exchanges(request: AgentRequest) -> list[_Exchange]:
    return [_Exchange(*each) for each in request.memory.get("exchanges", ())]


def _digest(request: AgentRequest, text: str) -> str:
    return opaque_id(request.session, layout.without_files(text))
