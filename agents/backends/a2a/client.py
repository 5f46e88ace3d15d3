"""One turn with an A2A agent: send, follow the task, and cancel it if the turn ends first."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import cast

import httpx2
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    StreamResponse,
    Task,
)
from a2a.utils.errors import A2AError
from google.protobuf.json_format import ParseError

from agents.backends import bridge, conversation, resuming, thinking, wire
from agents.backends.a2a import A2AConfig, adk, card
from agents.backends.a2a.replies import WAITING, Reply
from agents.backends.questions import Pause
from hermit.sdk import AgentEvents, AgentRequest, Failed, Http, RetryLater

CANCEL_SECONDS = 2
FIRST_POLL_SECONDS = 0.1
LONGEST_POLL_SECONDS = 2.0


async def run(config: A2AConfig, request: AgentRequest, http: Http) -> AgentEvents:
    headers = wire.authorization(config.api_key, config.api_key_header)
    options = ClientConfig(
        httpx_client=bridge.client(http, headers), supported_protocol_bindings=card.BINDINGS
    )
    client = ClientFactory(options).create(await card.recent(config, http))
    try:
        context = _Context(client, request, await _waiting_task(client, request.memory.get("task")))
        async with aclosing(resuming.converse(request, context)) as events:
            async for event in events:
                yield event
    except A2AError as error:
        card.forget(config)
        yield _failure(error)
    except (ParseError, AttributeError, LookupError, SystemError, TypeError, ValueError) as error:
        # The library lets these through from whatever it cannot read.
        yield Failed(f"The agent sent a malformed answer: {wire.quote(error)}")


class _Context:
    def __init__(self, client: Client, request: AgentRequest, waiting: Task | None) -> None:
        self._client = client
        self._request = request
        self._waiting = waiting
        parts = waiting.status.message.parts if waiting else []
        if "pause" not in request.memory and any(map(adk.is_call, parts)):
            # Nobody is on record as having been shown these, so they cannot be approved.
            if pause := adk.pause(parts):
                pause.store(request.memory)
            else:
                self.abandon()

    async def send(self) -> AgentEvents:
        request = self._request
        resumed = self._waiting if request.memory.get("task") else None
        message = _message(request, await _parts(request), conversation.opaque_id(request.turn_id))
        async with aclosing(self._run(message, resumed)) as events:
            async for event in events:
                yield event

    async def resume(self, pause: Pause) -> AgentEvents:
        request = self._request
        message_id = conversation.opaque_id(request.turn_id, *pause.answers)
        message = _message(request, adk.responses(pause), message_id)
        try:
            if not await self.waits():
                yield Failed("The agent's task no longer waits for an answer.")
                return
            async with aclosing(self._run(message, self._waiting)) as events:
                async for event in events:
                    yield event
        except RetryLater as error:
            yield Failed(str(error))  # it may be a poll that failed, after the answer was sent

    async def waits(self) -> bool:
        task_id = self._request.memory.get("task")
        self._waiting = self._waiting or await _waiting_task(self._client, task_id)
        return self._waiting is not None

    def abandon(self) -> None:
        self._request.memory["task"] = None

    def _run(self, message: Message, resumed: Task | None) -> AgentEvents:
        self._waiting = None
        return thinking.separated(_follow(self._client, self._request, message, resumed))


async def _follow(
    client: Client, request: AgentRequest, message: Message, resumed: Task | None
) -> AgentEvents:
    reply = Reply(resumed)
    message.task_id = reply.task_id
    question = SendMessageRequest(message=message)
    # Without streaming, a task can be cancelled only if its id comes back at once.
    question.configuration.return_immediately = resumed is None
    try:
        updates = cast(AsyncGenerator[StreamResponse, None], client.send_message(question))
        async with aclosing(updates):
            async for update in updates:
                for event in reply.read(update):
                    yield event
                # A resumed task's first snapshot may still say that it waits.
                if reply.settled and not (reply.waiting and update.HasField("task")):
                    break
        pause = FIRST_POLL_SECONDS
        while reply.task_id and not reply.settled:
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_POLL_SECONDS)
            for event in reply.snapshot(await client.get_task(GetTaskRequest(id=reply.task_id))):
                yield event
    finally:
        if reply.task_id and not reply.settled:
            with suppress(Exception):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await client.cancel_task(CancelTaskRequest(id=reply.task_id))
    if reply.settled:
        for event in reply.end():
            if event.type == "completed":
                _remember(request, reply)
            yield event


def _remember(request: AgentRequest, reply: Reply) -> None:
    memory, pause = request.memory, reply.pause()
    # The agent names the context; only one that does not is given a name.
    known = memory.get("context") or conversation.opaque_id(request.session)
    memory["context"] = reply.context_id or known
    memory["task"] = reply.task_id if pause or (reply.waiting and not reply.awaits_call) else None
    memory.pop("pause", None)
    if pause:
        pause.store(memory)


async def _waiting_task(client: Client, task_id: str | None) -> Task | None:
    """The task that asked a question in the last turn, if it still waits for the answer."""
    if not task_id:
        return None
    try:
        task = await client.get_task(GetTaskRequest(id=task_id))
    except A2AError as error:
        if _failure(error).retryable:
            raise
        return None  # not every server says "not found" for a task that it has forgotten
    return task if task.status.state in WAITING else None


async def _parts(request: AgentRequest) -> list[Part]:
    missed = [f"[Meanwhile, the {entry.role} wrote: {entry.text}]" for entry in request.unseen]
    parts = [Part(text="\n".join([*missed, request.text]))]
    for file in request.files:
        parts.append(Part(raw=await file.read(), filename=file.name, media_type=file.media_type))
    return parts


def _message(request: AgentRequest, parts: list[Part], message_id: str) -> Message:
    return Message(
        message_id=message_id,
        context_id=request.memory.get("context", ""),
        role=Role.ROLE_USER,
        parts=parts,
        metadata={"hermit": conversation.origin(request)},
    )


def _failure(error: A2AError) -> Failed:
    for cause in bridge.causes(error):
        if isinstance(cause, httpx2.HTTPStatusError):
            response = cause.response
            return wire.refusal(response.status_code, response.headers, response.content)
    return Failed(f"The A2A call failed: {wire.quote(error)}")
