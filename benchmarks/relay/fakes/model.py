"""A fake OpenAI-compatible model."""

import asyncio
import itertools
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiohttp import web

from benchmarks.relay.fakes.calls import END_MARKER, MARKER, Call, Json

MODEL = "relay-model"
CHUNKS = 20
FILLER = " ".join(["the quick brown fox jumps over one lazy old dog"] * 4)


class Model:
    """Answers `<markers> <text> <end markers>` in 20 chunks."""

    def __init__(self) -> None:
        self.text: str | Callable[[Json], str] = FILLER  # a callable gets the request body
        self.chunks = CHUNKS
        self.chunk_delay = 0.0
        self.calls: list[Call] = []
        self.asked: Counter[int] = Counter()  # requests per `Ask.number`
        self.active = 0  # answers being generated now
        self._faults: list[int] = []

    def fail(self, status: int, times: int = 1) -> None:
        """Refuse the next `times` completions."""
        self._faults += [status] * times

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        raw = await request.read()
        body = json.loads(raw)
        status = self._faults.pop(0) if self._faults else 200
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.calls.append(Call(time.monotonic(), key, "chat.completions", body, status))
        if status != 200:
            error = {"error": {"message": "Injected failure", "type": "server_error"}}
            return web.json_response(error, status=status, headers={"Retry-After": "1"})
        answer = self._answer(body)
        head = {"id": f"c{len(self.calls)}", "created": int(time.time()), "model": MODEL}
        usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": len(answer) // 4}
        usage["total_tokens"] = sum(usage.values())
        self.active += 1
        try:
            if body.get("stream"):
                return await self._stream(request, head, answer, usage)
            await asyncio.sleep(self.chunk_delay * self.chunks)
            message = {"role": "assistant", "content": answer}
            choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
            return web.json_response(
                {**head, "object": "chat.completion", "choices": choices, "usage": usage}
            )
        finally:
            self.active -= 1

    def _answer(self, body: Json) -> str:
        # Some gateways quote history or append context as user messages, so take the last
        # user message that has a marker not yet answered in this conversation.
        answered = set(END_MARKER.findall(str(body["messages"])))
        users = (str(m.get("content")) for m in reversed(body["messages"]) if m["role"] == "user")
        found = ([n for n in MARKER.findall(text) if n not in answered] for text in users)
        numbers = [int(n) for n in dict.fromkeys(next(filter(None, found), []))]
        self.asked.update(numbers)
        text = self.text(body) if callable(self.text) else self.text
        return " ".join([*(f"mark{n}x" for n in numbers), text, *(f"done{n}x" for n in numbers)])

    async def _stream(
        self, request: web.BaseRequest, head: Json, answer: str, usage: Json
    ) -> web.StreamResponse:
        def event(delta: Json, finish: str | None = None, **extra: Any) -> bytes:
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            chunk = {**head, "object": "chat.completion.chunk", "choices": choices, **extra}
            return f"data: {json.dumps(chunk)}\n\n".encode()

        cuts = [len(answer) * i // self.chunks for i in range(self.chunks + 1)]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(event({"role": "assistant", "content": ""}))
            for start, end in itertools.pairwise(cuts):
                if self.chunk_delay:
                    await asyncio.sleep(self.chunk_delay)
                await response.write(event({"content": answer[start:end]}))
            await response.write_eof(event({}, "stop", usage=usage) + b"data: [DONE]\n\n")
        return response
