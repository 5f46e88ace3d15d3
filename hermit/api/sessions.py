"""The external slot: sessions for adapters that run elsewhere."""

import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Query
from ninja.security import HttpBearer
from pydantic import AfterValidator, AwareDatetime, Field

from agents.ledger import outcomes
from agents.models import Channel, Conversation, Turn
from hermit.api.common import Bearer, Output, Page, Request, agent_for, new_router, paged
from hermit.api.handoff import Respond, Rest, as_problem, hand_off
from hermit.api.turns import TurnSender
from hermit.errors import Conflict, Forbidden, Invalid, NotFound, Problem
from hermit.gateway import ingress, runtime, sessions
from hermit.gateway.actions.channels import SLOT_TOKEN_PREFIX
from hermit.gateway.actions.inputs import Input, MessageText, Name
from hermit.gateway.feed import Event, Feed, Position, message_id_of
from hermit.gateway.line import Line
from hermit.sdk import Group, Message, Response, Sender, StorageError
from hermit.vault import digest

ONE = "/agents/{agent_id}/sessions/{path:session_id}"
_SSE = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}


class SlotBearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Channel | None:
        if not (token := token.strip()).startswith(SLOT_TOKEN_PREFIX):
            return None
        return _slots().filter(token_digest=digest(token), enabled=True).first()


router = new_router("External slot")
router.auth = [SlotBearer(), Bearer()]


def _printable(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("It must not be blank, or have control characters.")
    return text


Id = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True), AfterValidator(_printable)]


class NewSession(Input):
    session_id: str
    source: dict[str, Any] | str | None = Field(None, description='`{"type": "group"}` for one.')
    metadata: dict[str, Any] | None = Field(None, description="Its `title` names the session.")


class SenderIn(Input):
    channel: Id | None = None
    channel_user_id: Annotated[Id, Field(min_length=1)]
    display_name: Name | None = None


class MessageIn(Input):
    text: MessageText
    message_id: Id | None = None
    sender: SenderIn | None = None
    mentioned: bool | None = None
    sent_at: AwareDatetime | None = None


class SessionOut(Output):
    session_id: str


class Accepted(SessionOut):
    message_id: str
    turn_id: int
    triggered: bool
    duplicate: bool
    status: Turn.Status
    reason: str
    text: str | None = Field(None, description="With `wait`: what to show the sender.")


class Interrupted(Output):
    interrupted: bool


class Said(Output):
    role: Literal["user", "assistant"]
    text: str
    message_id: str
    turn_id: int
    sender: TurnSender | None
    status: Turn.Status
    at: datetime


@dataclass(frozen=True)
class Session:
    slot: Channel
    id: str

    @property
    def name(self) -> str:
        return self.id.partition(":")[2]

    def conversations(self) -> QuerySet[Conversation]:
        return Conversation.objects.filter(channel=self.slot, account="", session=self.id)

    async def line(self) -> Line:
        line = await runtime.gateway().pool.line(self.slot.id)
        if line is None:
            raise Conflict("The slot is switched off.")
        return line


def _slots() -> QuerySet[Channel]:
    return Channel.objects.filter(channel_type=Channel.EXTERNAL).only("agent_id", "namespace")


def own_session(slot: Channel, agent_id: str, session_id: str) -> Session:
    if (slot.agent_id, slot.namespace) != (agent_id, session_id.partition(":")[0]):
        raise Forbidden(
            f"This token reaches only its own agent's sessions that start {slot.namespace}:"
        )
    _check(session_id)
    return Session(slot, session_id)


def _check(session_id: str) -> None:
    name = session_id.partition(":")[2]
    if not (name.strip() and session_id.isprintable()) or len(name) > ingress.MAX_KEY:
        raise Invalid(
            f"Write <namespace>:<name>, with a name of 1 to {ingress.MAX_KEY} characters.",
            field="sessionId",
        )


def _session(request: Request, agent_id: str, session_id: str) -> Session:
    caller: object = request.auth
    if isinstance(caller, Channel):
        return own_session(caller, agent_id, session_id)
    _check(session_id)
    namespace = session_id.partition(":")[0]
    slots = _slots().filter(agent=agent_for(request, agent_id), namespace=namespace)
    found = list(slots.filter(conversation__session=session_id)) or list(slots)
    if not found:
        raise NotFound(f"The agent has no external slot with the namespace {namespace!r}.")
    if len(found) > 1:
        raise Conflict("Several slots have this namespace. Use the token of the one you mean.")
    return Session(found[0], session_id)


@router.post("/agents/{agent_id}/sessions", response=SessionOut)
def open_session(request: Request, agent_id: str, body: NewSession) -> Any:
    """Optional, and safe to repeat: a session also begins with its first message."""
    session = _session(request, agent_id, body.session_id)
    changes: dict[str, Any] = {}
    if title := (body.metadata or {}).get("title"):
        changes["title"] = ingress.one_line(title)
    if isinstance(body.source, dict) and body.source.get("type") == "group":
        changes["is_group"] = True
    Conversation.objects.update_or_create(
        channel=session.slot, agent_id=agent_id, account="", session=session.id, defaults=changes
    )
    return {"session_id": session.id}


@router.post(f"{ONE}/messages", response=Accepted)
def post_message(
    request: Request,
    agent_id: str,
    session_id: str,
    body: MessageIn,
    wait: bool = False,
    stream: bool = False,
) -> Any:
    """Stored and queued. With `stream`, the response is this turn's events."""
    session = _session(request, agent_id, session_id)
    if wait and stream:
        raise Invalid("Choose either wait or stream.", field="stream")
    is_group = session.conversations().filter(is_group=True).exists()
    return hand_off(request, posting(session, body, is_group, wait, stream))


def posting(session: Session, body: MessageIn, is_group: bool, wait: bool, stream: bool) -> Rest:
    message = _message(session, body, is_group)

    async def rest(respond: Respond) -> None:
        line = await session.line()
        feed = Feed(line, session.name)
        with feed.listening() if wait or stream else nullcontext():
            began = time.time()
            receipt = await ingress.receive(line, message)
            if stream:
                await respond(_sse(feed.of_turn(receipt, began)))
                return
            answer = await _accepted(line, receipt)
            answer |= {"sessionId": session.id, "messageId": message_id_of(message.id)}
            if wait:
                answer |= await _ending(feed.of_turn(receipt, began))
            await respond(Response.json(answer))

    return rest


def _message(session: Session, body: MessageIn, is_group: bool) -> Message:
    sender = None
    if named := body.sender:
        # Equal ids from two platforms are two people.
        elsewhere = named.channel not in (None, session.slot.namespace)
        prefix = f"{named.channel}:" if elsewhere else ""
        sender = Sender(prefix + named.channel_user_id, named.display_name or "")
    mentioned = body.mentioned is not False
    return Message(
        # Many platforms number messages chat by chat.
        id=f"{digest(session.id)[:16]}:{body.message_id or secrets.token_hex(12)}",
        session=session.name,
        text=body.text,
        sender=sender,
        group=Group(session.name) if is_group or not mentioned else None,
        mentioned=mentioned,
        sent_at=body.sent_at.timestamp() if body.sent_at else None,
    )


async def _accepted(line: Line, receipt: ingress.Receipt) -> dict[str, Any]:
    stored = None
    if receipt.verdict is None:
        stored = await line.gateway.journal.submit("", outcomes.of_turn, receipt.turn_id)
    state = receipt.verdict or stored
    if state is None:
        raise NotFound("The message was deleted.")
    started = stored is not None and stored.starts > 0
    return {
        "turnId": receipt.turn_id,
        "triggered": started or state.status in ("queued", "stopped"),
        "duplicate": receipt.verdict is None,
        "status": state.status,
        "reason": state.reason,
    }


async def _ending(events: AsyncGenerator[Event, None]) -> dict[str, Any]:
    last = {event.name: event.data async for event in events}
    text = last.get("text_final", {}).get("text") or last.get("error", {}).get("message")
    return {"text": text, **{key: last["agent_end"][key] for key in ("status", "reason")}}


@router.get(f"{ONE}/messages", response=list[Said])
def list_messages(
    request: Request, response: HttpResponse, agent_id: str, session_id: str, page: Query[Page]
) -> Any:
    """The latest `limit` turns, oldest first. `Link` leads to earlier ones."""
    conversation = _session(request, agent_id, session_id).conversations().first()
    if conversation is None:
        raise NotFound("There is no such session.")
    said = []
    for turn in reversed(paged(request, response, conversation.turns.defer("envelope"), page)):
        both = {
            "message_id": message_id_of(turn.message_id),
            "turn_id": turn.id,
            "status": turn.status,
            "sender": None,
        }
        if turn.kind != Turn.Kind.OUTBOUND:
            sender = {"channel_user_id": turn.sender_id, "display_name": turn.sender_name}
            asked = {"role": "user", "text": turn.text, "at": turn.received_at}
            said.append(both | asked | {"sender": sender if turn.sender_id else None})
        if turn.reply and turn.finished_at:
            said.append(both | {"role": "assistant", "text": turn.reply, "at": turn.finished_at})
    return said


@router.post(f"{ONE}/interrupt", response=Interrupted)
def interrupt(request: Request, agent_id: str, session_id: str) -> Any:
    """Stops the running turn, and those that wait."""
    session = _session(request, agent_id, session_id)

    async def abort(_: object) -> bool:
        return await sessions.abort(await session.line(), session.name)

    return {"interrupted": runtime.call(abort)}


@router.get(f"{ONE}/events")
def events(request: Request, agent_id: str, session_id: str) -> Any:
    """Server-sent events, from now or from `Last-Event-ID`."""
    session = _session(request, agent_id, session_id)
    given = request.headers.get("Last-Event-ID")
    after = Position.parse(given) if given else None

    async def rest(respond: Respond) -> None:
        with Feed(await session.line(), session.name).listening() as feed:
            events = feed.of_session(after or await feed.now())
            is_slot = isinstance(request.auth, Channel)
            await respond(_sse(events if is_slot else _until_access_changes(events)))

    return hand_off(request, rest)


async def _until_access_changes(events: AsyncGenerator[Event, None]) -> AsyncGenerator[Event, None]:
    """An API key may have been revoked. A client whose key still works resumes where it was."""
    changes: list[object] = []
    unsubscribe = runtime.gateway().bus.subscribe("accounts", changes.append)
    try:
        async with aclosing(events):
            async for event in events:
                if changes:
                    return
                yield event
    finally:
        unsubscribe()


def _sse(events: AsyncGenerator[Event, None]) -> Response:
    async def frames() -> AsyncIterator[bytes]:
        try:
            async with aclosing(events):
                async for name, id, data in events:
                    # The id comes last, and with keep-alives too: a client can resume from any.
                    what = f"event: {name}\ndata: {orjson.dumps(data).decode()}"
                    yield f"{what if name else ': keep-alive'}\nid: {id}\n\n".encode()
        except (Problem, StorageError) as error:
            yield f": {as_problem(error)}\n\n".encode()

    return Response(200, frames(), _SSE)
