"""A strict Chat Completions server. Its base URL is `server.base_url`."""

import asyncio
import re
from dataclasses import dataclass, field

import orjson
from aiohttp import web

from hermit.sdk.testing import FakeServer
from tests.support.audio import OPUS

CUT = object()
"""A step that drops the connection."""
ENDLESS = object()
"""A step that never stops writing."""
FILLER = "and so on " * 100
_PARAMETERS = {"model", "messages", "stream", "stream_options", "user", "tools", "tool_choice"}


@dataclass
class Refusal:
    """As a script's only step: an error status."""

    status: int
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)


@dataclass
class Finish:
    reason: str


class FakeModel(FakeServer):
    """Answers "You said: ..." unless a script is waiting.

    A script's steps are text, a delta as a dict, raw bytes, an `asyncio.Event` to wait for,
    a `Finish`, a `Refusal`, `CUT` or `ENDLESS`.
    """

    def __init__(self, api_key=None, models=("small", "large")):
        self.api_key = api_key
        self.models = list(models)
        self.parameters = set(_PARAMETERS)
        """Any other is refused."""
        self.window = None
        """The most characters that a prompt may have."""
        self.too_long = 0
        """How many prompts were over it."""
        self.requests = []
        """The bodies of accepted requests."""
        self.headers = []
        self.recordings = []
        """(file name, bytes) of each transcription."""
        self.speech_models = {"small", "whisper-1", "gpt-transcribe"}
        self.transcriptions = []
        self.speeches = []
        """The bodies of accepted requests for speech."""
        self.audio = ("audio/opus", OPUS)
        self.may_speak = asyncio.Event()
        self.may_speak.set()
        """The other fields of each."""
        self.transcript = "Hello from a voice note."
        self.running = 0
        self.cancelled = 0
        self._scripts = []

    @property
    def base_url(self):
        return f"{self.url}/v1"

    @property
    def config(self):
        """For an agent whose backend is `openai`."""
        key = {"api_key": self.api_key} if self.api_key else {}
        return {"base_url": self.base_url, "model": self.models[0], **key}

    @property
    def texts(self):
        """The last message of each request."""
        return [_text(body["messages"][-1]) for body in self.requests]

    @property
    def system(self):
        """The last request's system message."""
        messages = self.requests[-1]["messages"]
        return "".join(each["content"] for each in messages if each["role"] == "system")

    def will(self, *steps):
        self._scripts.append(steps)

    def will_pause(self, before, *after):
        """Streams `before`, then waits until the returned event is set."""
        gate = asyncio.Event()
        self.will(before, gate, *after)
        return gate

    def will_fail(self, status, message="Something went wrong.", headers=None, times=1):
        self._scripts += [(Refusal(status, message, headers or {}),)] * times

    async def handle(self, request):
        given = request.headers.get("Authorization", "")
        if self.api_key and given != f"Bearer {self.api_key}":
            return _error(401, f"Incorrect API key provided: {given.removeprefix('Bearer ')}")
        match request.method, request.path:
            case "GET", "/v1/models":
                listed = [{"id": name, "object": "model"} for name in self.models]
                return web.json_response({"object": "list", "data": listed})
            case "POST", "/v1/chat/completions":
                return await self._complete(request)
            case "POST", "/v1/audio/transcriptions":
                return await self._transcribe(await request.post())
            case "POST", "/v1/audio/speech":
                return await self._speak(await request.json())
        return _error(404, f"Invalid URL ({request.method} {request.path})")

    async def _transcribe(self, form):
        file = form.get("file")
        if not form.get("model") or not isinstance(file, web.FileField):
            return _error(400, "'model' and 'file' are required.")
        if not re.search(r"\.(flac|m4a|mp3|mp4|mpeg|mpga|oga|ogg|wav|webm)$", file.filename):
            return _error(400, "Invalid file format.")
        if form["model"] not in self.speech_models:
            return _error(404, f"The model `{form['model']}` does not exist.")
        language = "languages[]" if form["model"] == "gpt-transcribe" else "language"
        if unknown := set(form) - {"model", "file", language}:
            return _error(400, f"Unknown parameter: {unknown.pop()}.")
        if (refused := self._scripted_refusal()) is not None:
            return refused
        self.transcriptions.append({key: form[key] for key in form if key != "file"})
        self.recordings.append((file.filename, file.file.read()))
        return web.json_response({"text": self.transcript})

    def _scripted_refusal(self):
        if self._scripts and isinstance(refusal := next(iter(self._scripts[0]), None), Refusal):
            self._scripts.pop(0)
            return _error(refusal.status, refusal.message, refusal.headers)
        return None

    async def _speak(self, body):
        if set(body) - {"response_format"} != {"model", "voice", "input"}:
            return _error(400, "It takes 'model', 'voice', 'input' and 'response_format'.")
        if body.get("response_format", "mp3") not in ("mp3", "opus", "aac", "flac", "wav", "pcm"):
            return _error(400, "Invalid response_format.")
        if not 0 < len(body["input"]) <= 4096:
            return _error(400, "'input' must have 1 to 4096 characters.")
        if body["voice"] != "calm":
            return _error(400, f"There is no voice {body['voice']}.")
        if (refused := self._scripted_refusal()) is not None:
            return refused
        self.speeches.append(body)
        await self.may_speak.wait()
        return web.Response(content_type=self.audio[0], body=self.audio[1])

    async def _complete(self, request):
        if request.content_type != "application/json":
            return _error(415, "The body must be JSON.")
        body = orjson.loads(await request.read())
        if fault := self._fault(body):
            return _error(400, fault)
        if body["model"] not in self.models:
            return _error(404, f"The model `{body['model']}` does not exist.")
        if self.window and sum(len(_text(each)) for each in body["messages"]) > self.window:
            self.too_long += 1
            return _error(400, f"This model's maximum context length is {self.window} tokens.")
        self.requests.append(body)
        self.headers.append(request.headers)
        said = _text(body["messages"][-1])
        steps = self._scripts.pop(0) if self._scripts else ("You said: ", said)
        if steps and isinstance(steps[0], Refusal):
            return _error(steps[0].status, steps[0].message, steps[0].headers)
        self.running += 1
        try:
            return await self._stream(request, body, steps)
        except (asyncio.CancelledError, ConnectionError):
            self.cancelled += 1
            raise asyncio.CancelledError from None
        finally:
            self.running -= 1

    def _fault(self, body):
        if unknown := sorted(body.keys() - self.parameters):
            return f"Unrecognized request argument supplied: {unknown[0]}"
        if not body.get("model") or not body.get("messages"):
            return "'model' and 'messages' are required."
        if body.get("stream") is not True:
            return "This server only streams."
        for message in body["messages"]:
            if message.get("role") not in ("system", "user", "assistant", "tool"):
                return f"Invalid role: {message.get('role')}"
            content = message.get("content")
            if not isinstance(content, str | list) and not message.get("tool_calls"):
                return "A message's content must be a string or a list."
            for part in content if isinstance(content, list) else ():
                if part["type"] == "input_audio":
                    if part["input_audio"]["format"] not in ("wav", "mp3"):
                        return "Invalid audio format."
                elif part["type"] == "file":
                    return "Unsupported content type: file."
                elif part["type"] != "text" and not re.match(
                    r"data:image/(png|jpeg|gif|webp);base64,.", part["image_url"]["url"]
                ):
                    return "You uploaded an unsupported image."
        return None

    async def _stream(self, request, body, steps):
        def event(choices, **more):
            head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1}
            chunk = {**head, "model": body["model"], "choices": choices, **more}
            return b"data: %b\n\n" % orjson.dumps(chunk)

        def delta(fields, finish=None):
            return event([{"index": 0, "delta": fields, "finish_reason": finish}])

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(delta({"role": "assistant", "content": ""}))
        finish = "stop"
        for step in steps:
            if step is CUT:
                request.transport.close()
                return response
            while step is ENDLESS:
                await response.write(delta({"content": FILLER}))
                await asyncio.sleep(0)
            if isinstance(step, asyncio.Event):
                await step.wait()
            elif isinstance(step, Finish):
                finish = step.reason
            elif isinstance(step, bytes):
                await response.write(step)
            else:
                await response.write(delta({"content": step} if isinstance(step, str) else step))
        end = delta({}, finish)
        if body.get("stream_options", {}).get("include_usage"):
            end += event([], usage={"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10})
        await response.write_eof(end + b"data: [DONE]\n\n")
        return response


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _error(status, message, headers=None):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": None}
    return web.json_response({"error": error}, status=status, headers=headers)
