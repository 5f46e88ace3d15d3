"""A fake Telegram Bot API and a fake OpenAI-compatible model on one loopback port."""

import socket
from collections import Counter
from typing import Self

from aiohttp import web

from benchmarks.relay.fakes.calls import END_MARKER, MARKER
from benchmarks.relay.fakes.model import CHUNKS, FILLER, MODEL, Model
from benchmarks.relay.fakes.telegram import TOKEN, Ask, Telegram

__all__ = ["CHUNKS", "END_MARKER", "FILLER", "MARKER", "MODEL", "TOKEN", "Ask", "Fakes"]


class Fakes:
    """`async with Fakes() as fakes`: the Bot API at `url`, the model at `model_url`."""

    def __init__(self, port: int = 0) -> None:
        self._socket = socket.create_server(("127.0.0.1", port))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.model_url = f"{self.url}/v1"
        self.strays: Counter[str] = Counter()  # other requests, proxied ones included

    async def __aenter__(self) -> Self:
        self.telegram, self.model = Telegram(), Model()
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=4096).start()
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.telegram.close()
        await self._runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path.startswith("/bot"):
            return await self.telegram.handle(request)
        if request.path == "/v1/chat/completions":
            return await self.model.handle(request)
        if request.path == "/v1/models":
            model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "relay"}
            return web.json_response({"object": "list", "data": [model]})
        self.strays[f"{request.method} {request.raw_path}"] += 1
        refusal = web.Response(status=404)
        refusal.force_close()
        return refusal
