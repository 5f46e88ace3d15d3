"""Which slot and session a request means, and the framing of a session's events."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

import orjson
from django.db.models import QuerySet

from agents.models import Channel, Conversation
from hermit.accounts.actors import Actor
from hermit.api.detach import as_problem
from hermit.errors import Conflict, Forbidden, Invalid, NotFound, Problem
from hermit.gateway.channels.pool import Pool
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.sessions.feed import Event
from hermit.sdk import Response, StorageError
from hermit.text import MAX_KEY

_SSE = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}


@dataclass(frozen=True)
class Session:
    slot: Channel
    id: str

    @property
    def name(self) -> str:
        return self.id.partition(":")[2]

    def conversations(self) -> QuerySet[Conversation]:
        return Conversation.objects.filter(channel=self.slot, account="", session=self.id)

    async def channel(self, pool: Pool) -> RunningChannel:
        channel = await pool.channel(self.slot.id)
        if channel is None:
            raise Conflict("The slot is switched off.")
        return channel


def slots() -> QuerySet[Channel]:
    return Channel.objects.filter(channel_type=Channel.EXTERNAL).defer("config")


def find_session(caller: Channel | Actor, agent_id: str, session_id: str, change: bool) -> Session:
    """The caller is a slot, by its own token, or someone with a role on the agent."""
    namespace, _, name = session_id.partition(":")
    if isinstance(caller, Channel) and (caller.agent_id, caller.namespace) != (agent_id, namespace):
        raise Forbidden(
            f"This token reaches only its own agent's sessions that start {caller.namespace}:"
        )
    if not (name.strip() and session_id.isprintable()) or len(name) > MAX_KEY:
        advice = f"Write <namespace>:<name>, with a name of 1 to {MAX_KEY} characters."
        raise Invalid(advice, field="sessionId")
    if isinstance(caller, Channel):
        return Session(caller, session_id)
    named = slots().filter(agent=caller.agent(agent_id, change=change), namespace=namespace)
    found = list(named.filter(conversation__session=session_id)) or list(named)
    if not found:
        raise NotFound(f"The agent has no external slot with the namespace {namespace!r}.")
    if len(found) > 1:
        raise Conflict("Several slots have this namespace. Use the token of the one you mean.")
    return Session(found[0], session_id)


def as_sse(events: AsyncGenerator[Event, None]) -> Response:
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
