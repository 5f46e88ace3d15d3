"""One turn of the assistant, on Pydantic AI."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import httpx2
import pydantic_ai
from mcp import MCPError
from pydantic_ai import (
    Agent,
    AgentRunResult,
    AgentRunResultEvent,
    DeferredToolRequests,
    UsageLimits,
    messages,
)
from pydantic_ai.exceptions import ModelHTTPError, UsageLimitExceeded

from agents.backends import (
    bridge,
    conversation,
    fitting,
    handoff_tool,
    pictures,
    resuming,
    thinking,
    wire,
)
from agents.backends.assistant import AssistantConfig, deferred, models, tools
from agents.backends.lazy import imported
from agents.backends.pauses import Pause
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
    RetryLater,
    Text,
    Thinking,
    ToolEnded,
    ToolStarted,
)

pydantic_ai.BANNER_ENABLED = False


def run(config: AssistantConfig, request: AgentRequest, http: Http) -> AgentEvents:
    return resuming.converse(request, _Assistant(config, request, http))


class _Assistant(resuming.Remote):
    def __init__(self, config: AssistantConfig, request: AgentRequest, http: Http) -> None:
        self._config, self._request, self._http = config, request, http

    def send(self) -> AgentEvents:
        return fitting.answer(self._config, self._request, partial(self._ask, None))

    def resume(self, pause: Pause) -> AgentEvents:
        return self._ask(pause, fitting.system(self._config, self._request), self._request)

    def abandon(self) -> None:
        """Nothing but the memory knows of the run."""

    def _ask(self, pause: Pause | None, system: str, request: AgentRequest) -> AgentEvents:
        return thinking.separated(self._run(pause, system, request))

    async def _run(self, pause: Pause | None, system: str, request: AgentRequest) -> AgentEvents:
        config, http, steps = self._config, self._http, self._config.max_steps
        results, inputs = deferred.results(pause) if pause else (None, {})
        if pause and not (request.answers and request.text):
            steps = 0  # Nobody reads the reply, so only an MCP server that waits is told.
        try:
            if steps or inputs:
                await imported(models.MODULES[config.provider])
                agent = await asyncio.to_thread(_agent, config, http)
                reply = _Reply(request.memory)
                async with agent.run_stream_events(
                    None if pause else await _content(request.text, request.files),
                    instructions=system or None,
                    message_history=deferred.history(pause) if pause else await _history(request),
                    deferred_tool_results=results,
                    toolsets=tools.toolsets(config, http, inputs),
                    usage_limits=UsageLimits(request_limit=steps),
                ) as updates:
                    async for update in updates:
                        for event in reply.read(update):
                            yield event
        except UsageLimitExceeded:
            if steps:
                yield Failed(f"The assistant had no answer after {steps} steps.")
        except Exception as error:
            yield _failure(error)
        if not steps:
            request.memory.pop("pause", None)
            yield Completed()


@lru_cache(maxsize=64)
def _agent(config: AssistantConfig, http: Http) -> Agent[None, Any]:
    model = models.build(config, bridge.client(http))
    return Agent(model, name="assistant", output_type=[str, DeferredToolRequests])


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
    def __init__(self, memory: dict[str, Any]) -> None:
        self._memory = memory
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

    def _end(self, result: AgentRunResult[Any]) -> list[AgentEvent]:
        usage = result.usage
        completed = Completed(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
        if result.response.finish_reason is None:
            return [Failed("The model stopped before completing its answer.", retryable=True)]
        self._memory.pop("pause", None)
        if isinstance(result.output, DeferredToolRequests):
            if calls := result.output.calls:
                return [handoff_tool.event(calls[0].args), completed]
            deferred.pause(result.output, result.all_messages()).store(self._memory)
            return [completed]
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
