"""The one path for outbound calls: it holds the proxy and timeouts, and classes network errors."""

import asyncio
import ssl
import textwrap
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from typing import Any

import aiohttp
import orjson
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from hermit import __version__
from hermit.sdk import acceptance, proxies, tcp
from hermit.sdk.errors import Refused, RetryLater, Unreadable
from hermit.sdk.outages import cannot_connect
from hermit.sdk.pace import RateLimited
from hermit.sdk.payloads import read_json
from hermit.sdk.tasks import next_stage

MAX_RESPONSE_BYTES = 32 << 20
CONNECT_SECONDS = 15
_JSON = "application/json"
_NEVER_SENT = (
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.WSServerHandshakeError,
)


class _Protocol(ResponseHandler):
    """A model sends a chunk for each token, and aiohttp does much for each chunk that is read."""

    _has_paused = False

    def data_received(self, data: bytes) -> None:
        """Joins the chunks of one packet. Any from before are left, since a read may be at them."""
        had_unread = bool(self._unread())
        super().data_received(data)
        if not had_unread and (chunks := self._unread()) and len(chunks) > 1:
            joined = b"".join(chunks)
            chunks.clear()
            chunks.append(joined)

    def _unread(self) -> deque[bytes] | None:
        return self._payload._buffer if type(self._payload) is aiohttp.StreamReader else None

    def pause_reading(self) -> None:
        self._has_paused = True
        super().pause_reading()

    def resume_reading(self, *arguments: Any, **options: Any) -> None:
        """aiohttp resumes after every read, and runs its parser again each time."""
        if self._has_paused:
            self._has_paused = False
            super().resume_reading(*arguments, **options)


class _Connector(proxies.SocksConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._factory: Any = partial(_Protocol, loop=asyncio.get_running_loop())


def open_session(*middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    """A connection pool that many channels can share: it keeps no cookies and caps nothing."""
    return aiohttp.ClientSession(
        connector=_Connector(limit=0, ttl_dns_cache=60),
        request_class=proxies.SocksRequest,
        middlewares=middlewares,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"Hermit/{__version__}"},
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds in a `Retry-After` header, or until its date."""
    value = headers.get("Retry-After", "")
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


def is_hosted_at(url: str, domains: Iterable[str], *configured: str) -> bool:
    """Whether it is HTTPS below one of `domains`, or has the origin of a configured address."""
    named = URL(url)
    if named.scheme == "https" and any((named.host or "").endswith(f".{it}") for it in domains):
        return True
    origins = [(own.scheme, own.host, own.port) for own in map(URL, configured)]
    return (named.scheme, named.host, named.port) in origins


@dataclass(slots=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """Raises `RetryLater` for anything else, such as a proxy's error page."""
        try:
            return read_json(self.body)
        except ValueError:
            raise self.unreadable("with something other than JSON") from None

    def unreadable(self, how: str) -> Unreadable:
        """The error for a body that is neither a result nor a refusal of the platform's."""
        return Unreadable(
            f"The server answered {self.status} {how}.",
            retry_after=retry_after(self.headers),
            outcome_unknown=self.status < 300 or self.status >= 500,
        )

    def raise_if_temporary(self) -> None:
        """Raise `RateLimited` for 429, and `RetryLater` for 408 and 5xx."""
        if self.status in (408, 429) or self.status >= 500:
            # Between words, since a secret that is cut in two is harder to recognise and scrub.
            said = textwrap.shorten(
                self.text[:2000], 200, break_long_words=False, break_on_hyphens=False
            )
            text, wait = f"The server answered {self.status}: {said}", retry_after(self.headers)
            if self.status == 429:
                raise RateLimited(text, retry_after=wait)
            raise RetryLater(text, retry_after=wait, outcome_unknown=self.status in (502, 504))


class Http:
    """Network failures become `RetryLater`. Only `download` follows redirects."""

    def __init__(self, session: aiohttp.ClientSession, proxy: str | None = None) -> None:
        self.session = session
        """For libraries that take an aiohttp session; give them `proxy_for(url)` as well."""
        self._proxy = proxy

    def proxy_for(self, url: str) -> str | None:
        """The channel's proxy, else the one that `HTTPS_PROXY` and its kin name."""
        return self._proxy or proxies.from_environment("/".join(url.split("/", 3)[:3]))

    async def request(
        self, method: str, url: str, *, timeout: float = 30, **options: Any
    ) -> HttpResponse:
        """Takes aiohttp's `json`, `data`, `params` and `headers`."""
        response = None
        try:
            async with await self._open(method, url, _timeout(timeout, None), options) as response:
                body = bytearray()
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise Refused(f"The response is over {MAX_RESPONSE_BYTES >> 20} MiB.")
                return HttpResponse(response.status, response.headers, bytes(body))
        except (aiohttp.ClientError, TimeoutError) as error:
            if response is not None:
                head = HttpResponse(response.status, response.headers, b"")
                raise head.unreadable("but did not finish its answer") from None
            raise _unreachable(url, error) from None

    @asynccontextmanager
    async def stream(
        self, method: str, url: str, *, idle_timeout: float | None = 60, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response to read bit by bit. Leaving early closes the connection."""
        timeout = _timeout(None, idle_timeout)
        try:
            async with await self._open(method, url, timeout, options) as response:
                yield response
        except aiohttp.ClientError as error:
            raise _unreachable(url, error) from None

    async def download(self, url: str, **options: Any) -> AsyncGenerator[bytes, None]:
        async with self.stream("GET", url, allow_redirects=True, **options) as response:
            if response.status != 200:
                HttpResponse(response.status, response.headers, b"").raise_if_temporary()
                raise Refused(f"The download was refused with status {response.status}.")
            async for chunk in response.content.iter_any():
                yield chunk

    @asynccontextmanager
    async def websocket(
        self, url: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Takes the options of aiohttp's `ws_connect`."""
        try:
            async with self.session.ws_connect(url, proxy=self.proxy_for(url), **options) as socket:
                yield socket
        except aiohttp.ClientError as error:
            raise _unreachable(url, error) from None

    def socket(
        self, host: str, port: int, *, tls: bool | ssl.SSLContext = True
    ) -> AbstractAsyncContextManager[tcp.RawSocket]:
        """A raw connection, which is closed when the `async with` ends."""
        proxy = self.proxy_for(f"tcp://[{host}]" if ":" in host else f"tcp://{host}")
        return tcp.connect(host, port, tls, proxy, CONNECT_SECONDS)

    async def _open(
        self, method: str, url: str, timeout: aiohttp.ClientTimeout, options: dict[str, Any]
    ) -> aiohttp.ClientResponse:
        if (payload := options.pop("json", None)) is not None:
            options["data"] = aiohttp.BytesPayload(orjson.dumps(payload), content_type=_JSON)
        options.setdefault("allow_redirects", False)
        proxy = self.proxy_for(url)
        await next_stage()
        response = await self.session.request(method, url, proxy=proxy, timeout=timeout, **options)
        acceptance.answered(method, response.status)
        return response


@lru_cache(maxsize=64)
def _timeout(total: float | None, idle: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, sock_read=idle, connect=CONNECT_SECONDS)


def _unreachable(url: str, error: Exception) -> RetryLater:
    """Names the host alone, since paths and queries may hold a token."""
    host = URL(url).host
    if isinstance(error, aiohttp.ClientConnectorError):
        return cannot_connect(f"{error.host}:{error.port}", error.os_error)
    if isinstance(error, TimeoutError):
        cause = f"{host} did not answer in time."
    elif isinstance(error, aiohttp.ClientResponseError):
        cause = f"The connection to {host} was refused with status {error.status}."
    else:
        cause = f"The connection to {host} was cut ({type(error).__name__})."
    return RetryLater(cause, outcome_unknown=not isinstance(error, _NEVER_SENT))
