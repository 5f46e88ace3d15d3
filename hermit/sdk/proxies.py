"""Which proxy a connection takes, and SOCKS, which aiohttp lacks."""

import asyncio
import socket
import urllib.request
from functools import lru_cache
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from yarl import URL

from hermit.sdk.errors import Refused, RetryLater
from hermit.sdk.outages import cannot_connect

LOOPBACK = ("localhost", "127.0.0.1", "::1")
SOCKS_SCHEMES = ("socks5", "socks5h", "socks")
SCHEMES = ("http", "https", *SOCKS_SCHEMES)
_SOCKS_PORT = 1080
_VARIABLES = {"https": ("https", "all"), "wss": ("https", "all"), "tcp": ("all", "https")}
"""For raw sockets `ALL_PROXY` comes first, since HTTP proxies often allow only port 443."""


@lru_cache(maxsize=256)
def from_environment(origin: str) -> str | None:
    url = URL(origin)
    if url.host in LOOPBACK or urllib.request.proxy_bypass(url.host or ""):
        return None
    named = urllib.request.getproxies()
    kinds = _VARIABLES.get(url.scheme, ("http", "all"))
    return next((named[kind] for kind in kinds if kind in named), None)


def require_usable(proxy: URL) -> None:
    """The environment's proxy has passed no form."""
    if proxy.scheme not in SCHEMES or not proxy.host:
        raise Refused("The proxy's address must start with http://, https:// or socks5://.")


async def socks_tunnel(proxy: URL, host: str, port: int) -> socket.socket:
    """The proxy looks the host's name up, so that no query goes round it."""
    from python_socks import ProxyConnectionError, ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    require_usable(proxy)
    address = proxy.raw_host or "", proxy.port or _SOCKS_PORT
    place = f"the proxy at {address[0]}:{address[1]}"
    try:
        return await Proxy(ProxyType.SOCKS5, *address, proxy.user, proxy.password).connect(
            host, port
        )
    except ProxyError as error:
        raise proxy_refusal(host, port, str(error)) from None
    except ProxyConnectionError as error:
        raise cannot_connect(place, error.__cause__ or error) from None
    except OSError as error:
        raise cannot_connect(place, error) from None


def proxy_refusal(host: str, port: int, said: str) -> RetryLater:
    return RetryLater(f"The proxy did not connect to {host}:{port}: {said}.")


class SocksRequest(aiohttp.ClientRequest):
    """Hides a SOCKS proxy from aiohttp, which would speak HTTP to it."""

    socks: URL | None = None

    def update_proxy(self, proxy: URL | None, *login: Any) -> None:
        if proxy and proxy.scheme.startswith("socks"):
            self.socks, proxy = proxy, None
        super().update_proxy(proxy, *login)

    @property
    def connection_key(self) -> ConnectionKey:
        """So that the pool never gives a direct connection in place of a proxied one."""
        key = super().connection_key
        return key._replace(proxy=self.socks) if self.socks else key


class SocksConnector(aiohttp.TCPConnector):
    """One pool for all proxies, so that `Http.session` serves any that `proxy_for` names."""

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: Any, timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        if not (isinstance(req, SocksRequest) and req.socks):
            return await super()._create_connection(req, traces, timeout)
        host, port, tls = req.url.raw_host or "", req.port or 0, self._get_ssl_context(req)
        tunnel = await socks_tunnel(req.socks, host, port)
        name = (req.server_hostname or host).rstrip(".") if tls else None
        try:
            _, protocol = await asyncio.get_running_loop().create_connection(
                self._factory, sock=tunnel, ssl=tls, server_hostname=name
            )
        except OSError as error:
            raise aiohttp.ClientConnectorError(req.connection_key, error) from error
        return protocol
