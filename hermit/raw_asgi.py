"""Answering an ASGI request without Django."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from hermit.sdk import Response

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Scope]]
Send = Callable[[Scope], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]


async def respond(send: Send, response: Response) -> None:
    body = response.body
    headers = [(name.lower().encode(), value.encode()) for name, value in response.headers.items()]
    if isinstance(body, bytes) and response.status not in (204, 304):
        headers.append((b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    if not isinstance(body, bytes):
        try:
            async for chunk in body:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            if close := getattr(body, "aclose", None):
                await close()
        body = b""
    await send({"type": "http.response.body", "body": body})
