"""One turn of the assistant, on Pydantic AI."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import httpx2
import pydantic_ai
from mcp import MCPError
from pydantic_ai import Agent, AgentRunResult, AgentRunResultEvent, UsageLimits, messages
from pydantic_ai.exceptions import ModelHTTPError, UsageLimitExceeded
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.toolsets import AbstractToolset

from agents.backends import bridge, conversation, fitting, pictures, thinking, wire
from agents.backends.assistant import AssistantConfig, models
from agents.backends.lazy import imported
from hermit.sdk import (
    AgentEvent,
    AgentEvents,
    AgentRequest,
    ChannelError,
    Completed,
    Failed,
    File,
    Http,
    ReceivedFile,
    Refused,
    RetryLater,
    Text,
    Thinking,
    ToolEnded,
    ToolStarted,
)

MCP_CONNECT_SECONDS = 30
pydantic_ai.BANNER_ENABLED = False


def run(config: AssistantConfig, request: AgentRequest, http: Http) -> AgentEvents:
    return fitting.answer(config, request, partial(_ask, config, http))


def _ask(config: AssistantConfig, http: Http, system: str, request: AgentRequest) -> AgentEvents:
    return thinking.separated(_run(config, http, system, request))


async def _run(
    config: AssistantConfig, http: Http, system: str, request: AgentRequest
) -> AgentEvents:
    await imported(models.MODULES[config.provider])
    agent, reply = await asyncio.to_thread(_agent, config, http), _Reply()
    history, prompt = await _history(request), await _content(request.text, request.files)
    try:
        async with agent.run_stream_events(
            prompt,
            instructions=system or None,
            message_history=history,
            toolsets=_toolsets(config, http),
            usage_limits=UsageLimits(request_limit=config.max_steps),
        ) as updates:
            async for update in updates:
                for event in reply.read(update):
                    yield event
    except UsageLimitExceeded:
        yield Failed(f"The assistant had no answer after {config.max_steps} steps.")
    except Exception as error:
        yield _failure(error)


@lru_cache(maxsize=64)
def _agent(config: AssistantConfig, http: Http) -> Agent[None, str]:
    model = models.build(config, bridge.client(http))
    return Agent(model, name="assistant")


def _toolsets(config: AssistantConfig, http: Http) -> list[AbstractToolset[None]]:
    """Made for each turn, so that no MCP session is shared between conversations."""
    servers = config.mcp_servers()
    toolsets: list[AbstractToolset[None]] = []
    for number, (url, token) in enumerate(servers, 1):
        client = bridge.client(http, wire.authorization(token))
        client.event_hooks["response"].append(_check_access)
        toolset: MCPToolset[None] = MCPToolset(
            url,
            id=f"mcp{number}",
            http_client=client,
            init_timeout=MCP_CONNECT_SECONDS,
            tool_error_behavior="failed",
        )
        toolsets.append(toolset.prefixed(f"mcp{number}") if len(servers) > 1 else toolset)
    return toolsets


async def _check_access(response: httpx2.Response) -> None:
    """The MCP client would report these without their status."""
    if response.status_code in (401, 403):
        who = f"The MCP server {response.request.url.host}"
        raise Refused(wire.refusal(response.status_code, response.headers, "", who).details)


async def _history(request: AgentRequest) -> list[messages.ModelMessage]:
    return [
        messages.ModelRequest([messages.UserPromptPart(await _content(entry.text, entry.files))])
        if entry.role == "user"
        else messages.ModelResponse([messages.TextPart(entry.text)])
        for entry in conversation.user_first(request.history)
    ]


async def _content(text: str, files: Sequence[ReceivedFile]) -> str | list[messages.UserContent]:
    parts = [messages.BinaryContent(await it.read(), media_type=it.media_type) for it in files]
    return [text, *parts] if parts else text


class _Reply:
    def __init__(self) -> None:
        self._spoke = False
        self._gap = ""
        self._pictures = deque[File](maxlen=pictures.FROM_TOOLS)

    def read(self, update: Any) -> Iterator[AgentEvent]:
        match update:
            case (
                messages.PartStartEvent(part=messages.TextPart(content=text))
                | messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text))
            ) if text:
                yield Text(self._gap + text)
                self._spoke, self._gap = True, ""
            case (
                messages.PartStartEvent(part=messages.ThinkingPart(content=thought))
                | messages.PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=thought))
            ) if thought:
                yield Thinking(thought)
            case messages.FunctionToolCallEvent(part=call):
                self._gap = "\n\n" if self._spoke else ""
                yield ToolStarted(call.tool_name, call.tool_call_id)
            case messages.FunctionToolResultEvent(part=part):
                self._keep(getattr(part, "files", ()))
                failed = getattr(part, "outcome", None) != "success"
                yield ToolEnded(part.tool_name or "tool", part.tool_call_id, failed)
            case messages.PartStartEvent(part=messages.FilePart(content=made)):
                self._keep([made])
            case AgentRunResultEvent(result=result):
                yield from dict.fromkeys(self._pictures)
                yield from self._end(result)

    def _keep(self, files: Iterable[object]) -> None:
        for file in files:
            if isinstance(file, messages.BinaryContent) and file.is_image:
                self._pictures.append(pictures.named(file.media_type, file.data))

    def _end(self, result: AgentRunResult[str]) -> list[AgentEvent]:
        if result.response.finish_reason is None:
            return [Failed("The model stopped before completing its answer.", retryable=True)]
        usage = result.usage
        completed = Completed(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
        return conversation.ending(result.response.finish_reason, self._spoke, completed)


def _failure(error: Exception) -> Failed:
    for cause in bridge.causes(error):
        if isinstance(cause, ChannelError):
            return wire.failure(cause) if isinstance(cause, RetryLater) else Failed(str(cause))
        if isinstance(cause, ModelHTTPError):
            headers = httpx2.Headers(cause.headers)
            return wire.refusal(cause.status_code, headers, cause.body, "The model server")
        if isinstance(cause, MCPError):
            return Failed(f"An MCP server failed: {wire.quote(cause)}")
    if "Model token limit" in str(error):
        return conversation.NO_ROOM
    if "output retries" in str(error):
        return conversation.EMPTY_TWICE
    return Failed(f"The assistant failed: {wire.quote(error) or type(error).__name__}")
