"""A client that reaches only this machine."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from yarl import URL

from hermit.sdk.errors import Refused
from hermit.sdk.http import Http, open_session
from hermit.sdk.proxies import LOOPBACK
from hermit.sdk.tcp import RawSocket


class Network:
    def __init__(self) -> None:
        self.calls: list[str] = []
        """The method and address of every request so far. A raw socket's method is TCP."""
        self.stalled = False
        """While true, new requests are never answered."""
        self.session = open_session(self._guard)

    async def admit(self, call: str, host: str | None, proxy: URL | None) -> None:
        self.calls.append(call)
        for each in (host, proxy.host) if proxy else (host,):
            if each not in LOOPBACK:
                raise Refused(f"Tests do not call {each}: point the config at a FakeServer.")
        if self.stalled:
            await asyncio.Future()

    async def _guard(self, request: ClientRequest, proceed: ClientHandlerType) -> ClientResponse:
        proxy = request.proxy or getattr(request, "socks", None)
        await self.admit(f"{request.method} {request.url}", request.url.host, proxy)
        return await proceed(request)


class LoopbackHttp(Http):
    def __init__(self, network: Network, proxy: str | None = None) -> None:
        super().__init__(network.session, proxy)
        self._network = network

    @asynccontextmanager
    async def socket(
        self, host: str, port: int, *, tls: bool | ssl.SSLContext = True
    ) -> AsyncIterator[RawSocket]:
        await self._network.admit(f"TCP {host}:{port}", host, URL(self._proxy or ""))
        async with super().socket(host, port, tls=tls) as socket:
            yield socket
