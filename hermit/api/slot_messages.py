"""Posting to a slot. It is served ahead of Django, whose handler would cost several replies."""

import re
import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import nullcontext
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from agents.envelope import SENDER_FACTS
from agents.states import QUEUED, STOPPED
from agents.store import outcomes
from agents.store.channels import find_slot
from agents.store.commits import Store
from hermit import runtime
from hermit.accounts.keys import for_token
from hermit.actions.channels import SLOT_TOKEN_PREFIX
from hermit.actions.inputs import Input, MessageText, Name, read
from hermit.api.common import Bearer, no_token, read_object
from hermit.api.detach import Respond, finish
from hermit.api.slots import Session, as_sse, find_session
from hermit.errors import Conflict, Invalid, NotFound
from hermit.gateway.app import Gateway
from hermit.gateway.inbound.ingest import Receipt
from hermit.gateway.sessions.feed import Event, Feed, message_id_of
from hermit.orm import run_orm
from hermit.raw_asgi import Application, Receive, Scope, Send
from hermit.sdk import Group, Message, Response, Sender
from hermit.text import storable
from hermit.vault import digest

_PATH = re.compile(r"/api/agents/([^/\0]+)/sessions/(.+)/messages", re.DOTALL)


def _printable(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("It must not be blank, or have control characters.")
    return text


Id = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True), AfterValidator(_printable)]


class SenderIn(Input):
    channel: Id | None = None
    channel_user_id: Annotated[Id, Field(min_length=1)]
    display_name: Name | None = None
    username: Name | None = None
    language: Name | None = None
    email: Name | None = None
    phone: Name | None = None


class MessageIn(Input):
    text: MessageText
    message_id: Id | None = None
    sender: SenderIn | None = None
    mentioned: bool | None = None
    sent_at: AwareDatetime | None = None


class Mode(BaseModel):
    wait: bool = False
    stream: bool = False


def with_slot_messages(django: Application) -> Application:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        if not (match := scope["method"] == "POST" and _PATH.fullmatch(scope["path"])):
            await django(scope, receive, send)
            return
        events = [await receive()]
        while events[-1].get("more_body"):
            events.append(await receive())
        if events[-1]["type"] == "http.request":
            body = b"".join(event.get("body", b"") for event in events)
            await finish(partial(_post, scope, match[1], match[2], body), receive, send)

    return application


async def _post(
    scope: Scope, agent_id: str, session_id: str, body: bytes, respond: Respond
) -> None:
    gateway = runtime.gateway()
    header = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1")
    scheme, _, token = header.partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    session, is_group = await _session(gateway, token, agent_id, session_id)
    mode = read(Mode, dict(parse_qsl(scope["query_string"].decode("latin-1"))))
    message = _message(session, read(MessageIn, read_object(body), "body"), is_group)
    if mode.wait and mode.stream:
        raise Invalid("Choose either wait or stream.", field="stream")

    channel = await session.channel(gateway.pool)
    follower = gateway.sessions.follow(channel, session.name)
    with follower if mode.wait or mode.stream else nullcontext():
        began = time.time()
        receipt = await gateway.ingest.receive(channel, message, awaited=mode.wait or mode.stream)
        events = Feed(follower, gateway.store).of_turn(receipt, began)
        if mode.stream:
            await respond(as_sse(events))
            return
        answer = {"sessionId": session.id, "messageId": message_id_of(message.id)}
        answer |= await _accepted(gateway.store, receipt)
        await respond(Response.json(answer | await _ending(events) if mode.wait else answer))


async def _session(
    gateway: Gateway, token: str, agent_id: str, session_id: str
) -> tuple[Session, bool]:
    """With whether it is a group. The database is asked, so a token stops working at once."""

    def by_role() -> Session:
        if (actor := for_token(token)) is None:
            raise no_token()
        Bearer().admit(actor)
        return find_session(actor, agent_id, session_id, change=True)

    own = token.startswith(SLOT_TOKEN_PREFIX)
    token_digest = digest(token) if own else (await run_orm(by_role)).slot.token_digest
    found = await gateway.store.submit("", find_slot, token_digest, storable(session_id))
    if not (found and (channel := await gateway.pool.channel(found[0]))):
        raise no_token() if own else Conflict("The slot is switched off.")
    return find_session(channel.row, agent_id, session_id, change=True), bool(found[1])


def sender_in(session: Session, named: SenderIn) -> Sender:
    # Equal ids from two platforms are two people.
    elsewhere = named.channel not in (None, session.slot.namespace)
    prefix = f"{named.channel}:" if elsewhere else ""
    facts = {name: getattr(named, name) or "" for name in SENDER_FACTS}
    return Sender(prefix + named.channel_user_id, named.display_name or "", False, **facts)


def scoped_id(session: Session, message_id: str | None) -> str:
    """Many platforms number messages chat by chat."""
    return f"{digest(session.id)[:16]}:{message_id or secrets.token_hex(12)}"


def _message(session: Session, body: MessageIn, is_group: bool) -> Message:
    mentioned = body.mentioned is not False
    return Message(
        id=scoped_id(session, body.message_id),
        session=session.name,
        text=body.text,
        sender=sender_in(session, body.sender) if body.sender else None,
        group=Group(session.name) if is_group or not mentioned else None,
        mentioned=mentioned,
        sent_at=body.sent_at.timestamp() if body.sent_at else None,
    )


async def _accepted(store: Store, receipt: Receipt) -> dict[str, Any]:
    stored = None if receipt.decision else await store.submit("", outcomes.of_turn, receipt.turn_id)
    state = receipt.decision or stored
    if state is None:
        raise NotFound("The message was deleted.")
    return {
        "turnId": receipt.turn_id,
        "triggered": bool(stored and stored.starts) or state.status in (QUEUED, STOPPED),
        "duplicate": receipt.decision is None,
        "status": state.status,
        "reason": state.reason,
    }


async def _ending(events: AsyncGenerator[Event, None]) -> dict[str, Any]:
    last = {event.name: event.data async for event in events}
    text = last.get("text_final", {}).get("text") or last.get("error", {}).get("message")
    asked = {"question": last["question"]} if "question" in last else {}
    return {"text": text, **asked, **{key: last["agent_end"][key] for key in ("status", "reason")}}
