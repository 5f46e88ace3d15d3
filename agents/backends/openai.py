"""Any server that speaks OpenAI's Chat Completions."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from aiohttp import ClientError, ClientResponse
from pydantic import AfterValidator, Field

from agents.backends import conversation, fitting, handoff_tool, pictures, wire
from agents.backends.fields import (
    FileTypes,
    GivesContext,
    HeaderName,
    Instructions,
    KeepsHistory,
    OptionalKey,
    model_accepts,
    takes_any_files,
)
from agents.backends.sse import EventBatches
from agents.backends.thinking import ThinkTags
from agents.backends.uploads import Base64, JsonBody
from agents.wording import say
from hermit.sdk import (
    AgentBackend,
    AgentEvent,
    AgentEvents,
    AgentRequest,
    Completed,
    Config,
    Discovery,
    Failed,
    File,
    Http,
    ReceivedFile,
    Refused,
    Text,
    Thinking,
    Token,
    Url,
    advanced,
    read_json,
)

DEFAULT_URL = "https://api.openai.com/v1"
PICTURES = "image/png, image/jpeg, image/gif, image/webp"
_WHO = "The model server"
_ENDPOINT = re.compile(r"(/chat/completions|/audio/transcriptions|/audio/speech)?/*(?=\?|$)")
_AUDIO = {"audio/mpeg": "mp3", "audio/mp3": "mp3", "audio/wav": "wav", "audio/x-wav": "wav"}
_LASTING = ("invalid_request_error", "insufficient_quota")
_LONGEST_CALL = 100_000
_BESIDES_TEXT = frozenset(("reasoning_content", "reasoning", "images", "tool_calls"))
_refusing_usage: set[str] = set()

ApiUrl = Annotated[Url, AfterValidator(lambda url: _ENDPOINT.sub("", url, count=1))]
"""A base URL, also when it was pasted with an endpoint's path."""


class OpenAIConfig(Config):
    base_url: ApiUrl = Field(
        DEFAULT_URL,
        title="Base URL",
        description="It usually ends in /v1. Ollama's is http://localhost:11434/v1.",
    )
    api_key: OptionalKey = Field(None, title="API key", description="Local servers may need none.")
    model: Token = Field(min_length=1, title="Model", description="As the server names it.")
    instructions: Instructions = ""
    file_types: FileTypes = Field(
        PICTURES,
        description="Pictures, for a model that can see. Documents go as text. "
        "Enter text/* for only those, or leave empty for no files at all.",
    )
    hands_off: handoff_tool.HandsOff = False
    gives_context: GivesContext = True
    keeps_history: KeepsHistory = False
    session_header: HeaderName = advanced(
        "",
        title="Session header",
        description="A header to carry the conversation's id, if the server wants one.",
    )
    starts_thinking: bool = advanced(
        False,
        title="Answers start with reasoning",
        description="For a model that writes </think> with no <think> before it.",
    )
    count_tokens: bool = advanced(
        True, title="Count tokens", description="Ask the server how many tokens each answer took."
    )


def endpoint(base_url: str, path: str) -> str:
    base, mark, query = base_url.partition("?")
    return f"{base}{path}{mark}{query}"


def run(config: OpenAIConfig, request: AgentRequest, http: Http) -> AgentEvents:
    if config.keeps_history:
        request = replace(request, history=request.unseen)
    return fitting.answer(config, request, partial(_ask, config, http))


async def _ask(config: OpenAIConfig, http: Http, system: str, request: AgentRequest) -> AgentEvents:
    url = endpoint(config.base_url, "/chat/completions")
    body = {"model": config.model, "messages": _messages(config, system, request), "stream": True}
    headers = wire.authorization(config.api_key)
    if config.keeps_history:
        body["user"] = conversation.opaque_id(request.session)
    if config.hands_off:
        body["tools"] = [{"type": "function", "function": handoff_tool.FUNCTION}]
    if config.session_header:
        headers[config.session_header] = conversation.opaque_id(request.session)
    if config.count_tokens and url not in _refusing_usage:
        body["stream_options"] = {"include_usage": True}
    reader = _Reader(config)
    while True:
        async with http.stream(
            "POST", url, data=JsonBody(body), headers=headers, idle_timeout=None
        ) as response:
            if response.status == 200:
                batches = EventBatches(response) if wire.is_stream(response) else _whole(response)
                while batch := await _next_batch(batches, reader, response):
                    for event in reader.read(batch):
                        yield event
                break
            said = await wire.error_body(response)
        blamed = response.status in (400, 422) and re.search(b"stream_options|include_usage", said)
        if not (blamed and body.pop("stream_options", None)):
            yield _refusal(response, said, url)
            return
        _refusing_usage.add(url)
    for event in reader.end():
        yield event


async def _next_batch(
    batches: AsyncIterator[list[bytes]], reader: "_Reader", response: ClientResponse
) -> list[bytes] | None:
    """None at the end. A connection that is cut after the finish reason has lost no text."""
    try:
        if not reader.done:
            return await anext(batches, None)
        await wire.wait_for_end(response)
    except ClientError:
        if not reader.reason:
            raise
    return None


def _refusal(response: ClientResponse, said: bytes, url: str) -> Failed:
    failed = wire.refusal(response.status, response.headers, said, _WHO)
    if response.status in (404, 405) and "/v1" not in url:
        return Failed(f"{failed.details} (Most base URLs end in /v1.)")
    return failed


def _messages(config: OpenAIConfig, system: str, request: AgentRequest) -> list[dict[str, Any]]:
    history = request.history if config.keeps_history else conversation.user_first(request.history)
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": it.role, "content": _content(it.text, it.files)} for it in history]
    return [*messages, {"role": "user", "content": _content(request.text, request.files)}]


def _content(text: str, files: Sequence[ReceivedFile]) -> Any:
    if not files:
        return text
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for file in files:
        data = Base64(file, f"data:{file.media_type};base64,")
        if file.media_type.startswith("image/"):
            parts.append({"type": "image_url", "image_url": {"url": data}})
        elif format := _AUDIO.get(file.media_type):
            audio = {"data": Base64(file), "format": format}
            parts.append({"type": "input_audio", "input_audio": audio})
        else:
            parts.append({"type": "file", "file": {"filename": file.name, "file_data": data}})
    return parts


class _Reader:
    """Turns completion chunks into agent events."""

    def __init__(self, config: OpenAIConfig) -> None:
        self.done = False
        self.reason: str | None = None
        self._tags = ThinkTags(inside=config.starts_thinking)
        self._usage: Mapping[str, Any] = {}
        self._spoke = False
        self._failure: Failed | None = None
        self._calls: dict[Any, list[str]] | None = {} if config.hands_off else None
        """The name and arguments of each, by its index."""

    def read(self, batch: list[bytes]) -> list[AgentEvent]:
        events: list[AgentEvent] = []
        text: list[str] = []
        for data in batch:
            if data[:1] != b"{":
                if data == b"[DONE]":
                    self.done = True
                    break
                continue
            try:
                chunk = read_json(data)
                if chunk.get("error") or chunk.get("object") == "error":
                    self.done, self._failure = True, _error(chunk)
                    break
                if usage := chunk.get("usage"):
                    self._usage = {**usage}
                for choice in chunk.get("choices") or ():
                    delta = choice.get("delta") or choice.get("message") or {}
                    if content := delta.get("content") or delta.get("refusal"):
                        text.append(content if type(content) is str else _text_of(content))
                    if not _BESIDES_TEXT.isdisjoint(delta):
                        self._take_rest(delta, events)
                    if reason := choice.get("finish_reason"):
                        self.reason = str(reason)
            except ValueError:
                raise wire.not_json(data) from None
            except (AttributeError, TypeError, LookupError):
                raise Refused(f"{_WHO} sent a malformed answer: {wire.quote(data)}") from None
        if text:
            said = self._tags.feed("".join(text))
            self._spoke = self._spoke or any(event.type == "text" for event in said)
            events += said
        return events

    def _take_rest(self, delta: dict[str, Any], events: list[AgentEvent]) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            events.append(Thinking(str(thought)))
        if images := delta.get("images"):
            events += [_picture(image["image_url"]["url"]) for image in images]
            self._spoke = True
        if self._calls is not None:
            for place, call in enumerate(delta.get("tool_calls") or ()):
                known = self._calls.setdefault(call.get("index", place), ["", ""])
                function = call.get("function") or {}
                known[0] = function.get("name") or known[0]
                known[1] = (known[1] + str(function.get("arguments") or ""))[:_LONGEST_CALL]

    def end(self) -> list[AgentEvent]:
        if self._failure:
            return [self._failure]
        if not (self.done or self.reason):
            return []
        rest = self._tags.rest(whole=self.reason in (None, "stop"))
        completed = Completed(
            input_tokens=self._usage.get("prompt_tokens"),
            output_tokens=self._usage.get("completion_tokens"),
        )
        ending = conversation.ending(self.reason, self._spoke or bool(rest), completed)
        if self._calls and handoff_tool.NAME in (calls := dict(self._calls.values())):
            ending = [handoff_tool.event(calls[handoff_tool.NAME]), completed]
        return [Text(rest), *ending] if rest else ending


def _text_of(parts: list[dict[str, Any]]) -> str:
    return "".join(part["text"] for part in parts if part["type"] == "text")


def _picture(address: str) -> File | Text:
    if address.startswith("data:"):
        return pictures.from_address(address) or Text(say("picture_broken"))
    return Text(conversation.link(address))


def _error(chunk: dict[str, Any]) -> Failed:
    error = chunk.get("error")
    said = error if isinstance(error, dict) else chunk
    code = str(said.get("code"))
    lasting = said.get("type") in _LASTING or (code.startswith("4") and code not in ("408", "429"))
    down = not lasting and code.isdecimal() and int(code) in wire.UNAVAILABLE
    return Failed(f"{_WHO} reported an error: {wire.quote(chunk)}", not lasting, unavailable=down)


async def _whole(response: ClientResponse) -> AsyncIterator[list[bytes]]:
    """An answer that is not streamed, as a stream would give it."""
    body = (await wire.whole_body(response)).strip()
    whole = wire.parse(body)
    if not (isinstance(whole, dict) and whole.keys() & {"choices", "error"}):
        raise Refused(f"{_WHO}'s answer is not a chat completion: {wire.quote(body)}")
    yield [body, b"[DONE]"]


async def model_names(url: str, headers: Mapping[str, str], http: Http) -> list[str]:
    """Reads the list in OpenAI's, Anthropic's or Gemini's shape."""
    response = await http.request("GET", url, headers=headers)
    if response.status != 200:
        failed = wire.refusal(response.status, response.headers, response.body, _WHO)
        field = "api_key" if response.status in (401, 403) else "base_url"
        raise Refused(failed.details, field=field)
    try:
        listed = response.json()
        if isinstance(listed, dict):
            listed = (listed["data"] if "data" in listed else listed["models"]) or ()
        return sorted({str(m.get("id") or m["name"].removeprefix("models/")) for m in listed})
    except Exception:
        raise Refused(f"{_WHO} gave no list of models.", field="base_url") from None


async def discover(values: Mapping[str, Any], http: Http) -> Discovery:
    base_url, headers = values["base_url"], wire.authorization(values["api_key"])
    found = {}
    try:
        names = await model_names(endpoint(base_url, "/models"), headers, http)
    except Refused as error:
        if error.field != "base_url" or "/v1" in base_url:
            raise
        found["base_url"] = endpoint(base_url, "/v1")
        names = await model_names(endpoint(found["base_url"], "/models"), headers, http)
    if len(names) == 1 and not values["model"]:
        found["model"] = names[0]
    return Discovery(values=found, choices={"model": names})


backend = AgentBackend(
    key="openai",
    display_name="OpenAI-compatible",
    description="Any Chat Completions server, hosted or local.",
    config_model=OpenAIConfig,
    run=run,
    accepts=model_accepts,
    reads_documents=takes_any_files,
    keeps_history=lambda config, memory: config.keeps_history,
    discover=discover,
)
