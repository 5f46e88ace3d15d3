"""A channel's HTTP routes: literal paths under its own URL."""

import hmac
import posixpath
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from hermit.sdk.payloads import read_json

MAX_BODY_BYTES = 1 << 20
_ANY_METHOD = "*"
_KEY = re.compile(r"(?:([A-Z]+) )?(/[^\s?#%\\]*)")


class HttpError(Exception):
    """Raise it in a route to answer with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(slots=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    """Names are in lower case."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    client: str = ""
    """The caller's IP address, or the one that a trusted proxy names."""

    def json(self) -> dict[str, Any]:
        """The body as a JSON object; anything else answers 400."""
        try:
            value = read_json(self.body)
        except ValueError:
            raise HttpError(400, "The body is not valid JSON.") from None
        if not isinstance(value, dict):
            raise HttpError(400, "The body is not a JSON object.")
        return value


@dataclass(frozen=True, slots=True)
class Response:
    status: int = 200
    body: bytes | AsyncIterator[bytes] = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: Any, status: int = 200) -> "Response":
        return cls(status, orjson.dumps(value), {"content-type": "application/json"})

    @classmethod
    def text(cls, text: str, status: int = 200) -> "Response":
        return cls(status, text.encode(), {"content-type": "text/plain; charset=utf-8"})


Route = Callable[[Request], Awaitable[Response]]


def require_match(given: str | None, expected: str | None) -> None:
    """Answer 401 unless a token or signature matches. An empty `expected` matches nothing."""
    if not (given and expected and hmac.compare_digest(given.encode(), expected.encode())):
        raise HttpError(401, "The signature or token is missing or wrong.")


class Router:
    """Raises `ValueError` for keys that collide, or that a URL would rewrite."""

    def __init__(self, routes: Mapping[str, Route], max_body_bytes: int = MAX_BODY_BYTES) -> None:
        self._limit = max_body_bytes
        self.paths: dict[str, dict[str, Route]] = {}
        for key, route in routes.items():
            match = _KEY.fullmatch(key)
            if (
                not match
                or "//" in key
                or posixpath.normpath(match[2]) != (match[2].rstrip("/") or "/")
            ):
                raise ValueError(f'Route {key!r} is not a plain "/path" or "METHOD /path".')
            method, methods = match[1] or _ANY_METHOD, self.paths.setdefault(match[2], {})
            if methods and _ANY_METHOD in (method, *methods):
                raise ValueError(f"Route {key!r} collides with another route for {match[2]}.")
            methods[method] = route

    async def dispatch(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        query: Mapping[str, str],
        chunks: AsyncIterator[bytes],
        client: str = "",
    ) -> Response:
        methods = self.paths.get(path)
        if methods is None:
            return Response.text("No such route.", 404)
        route = methods.get(method) or methods.get(_ANY_METHOD)
        if route is None and method == "HEAD":
            route = methods.get("GET")
        if route is None:
            allowed = {*methods, "HEAD"} if "GET" in methods else methods
            return Response(405, b"Method not allowed.", {"allow": ", ".join(sorted(allowed))})
        body = bytearray()
        async for chunk in chunks:
            body += chunk
            if len(body) > self._limit:
                return Response.text(f"The body is over {self._limit} bytes.", 413)
        try:
            response = await route(Request(method, path, headers, query, bytes(body), client))
        except HttpError as error:
            response = Response.text(str(error), error.status)
        return replace(response, body=b"") if method == "HEAD" else response
