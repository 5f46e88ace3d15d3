"""What the backends that speak HTTP share: limits, keys, and reasons for failures."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiohttp import ClientError, ClientResponse

from hermit.logs import describe, scrub
from hermit.sdk import Failed, Refused, RetryLater, Unreadable, read_json, retry_after

MAX_BYTES = 32 << 20
"""For one event, or an answer that is not streamed."""
END_WAIT_SECONDS = 0.2
UNAVAILABLE = frozenset((408, 429, 502, 503, 504, 520, 521, 522, 523, 524, 529, 530))
"""With Cloudflare's statuses for a server that it cannot reach, and Anthropic's for overload."""
_GATEWAY_GAVE_UP = (502, 504, 520, 524)
_LASTING = ("insufficient_quota", "Request too large")
"""OpenAI answers 429 for an empty account too, and for a prompt that is over a minute's limit."""
_QUOTED_CHARACTERS = 300
_ERROR_BYTES = 64 << 10


def too_large() -> Refused:
    return Refused(f"The agent sent over {MAX_BYTES >> 20} MiB at once.")


def authorization(key: str | None, header: str = "") -> dict[str, str]:
    if not key:
        return {}
    if header and header.lower() != "authorization":
        return {header: key}
    return {"Authorization": f"Bearer {key}"}


def is_stream(response: ClientResponse) -> bool:
    return response.headers.get("Content-Type", "").lower().startswith("text/event-stream")


async def whole_body(response: ClientResponse) -> bytes:
    body = await first_bytes(response, MAX_BYTES)
    if len(body) > MAX_BYTES:
        raise too_large()
    return body


async def error_body(response: ClientResponse) -> bytes:
    return await first_bytes(response, _ERROR_BYTES)


async def first_bytes(response: ClientResponse, limit: int) -> bytes:
    """It stops once it has more than the limit."""
    body = bytearray()
    while len(body) <= limit and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


async def wait_for_end(response: ClientResponse) -> None:
    """Give a finished stream a moment to end, so that its connection is used again."""
    if not response.content.is_eof():
        with suppress(TimeoutError, ClientError):
            async with asyncio.timeout(END_WAIT_SECONDS):
                await response.content.wait_eof()


def parse(data: bytes) -> Any:
    try:
        return read_json(data)
    except ValueError:
        raise not_json(data) from None


def not_json(data: bytes) -> Refused:
    return Refused(f"The agent sent something that is not JSON: {quote(data)}")


def quote(said: Any) -> str:
    """A short line from an error's body, whose message it finds in any of the usual places."""
    if isinstance(said, bytes):
        try:
            said = read_json(said)
        except ValueError:
            said = said.decode(errors="replace")
    while isinstance(said, dict) and (
        inner := said.get("error") or said.get("message") or said.get("detail")
    ):
        if isinstance(about := said.get("metadata"), dict) and about.get("raw"):
            return quote(str(about["raw"]).encode())  # OpenRouter's own message says nothing
        said = said["message"] if isinstance(inner, str) and said.get("message") else inner
    if isinstance(said, list) and said:  # Gemini wraps its error in a list, and FastAPI lists them
        first = said[0]
        return quote(first) if isinstance(first, dict) else quote(str(first))
    if isinstance(said, dict) and isinstance(said.get("msg"), str):
        where = said.get("loc")
        said = f"{where[-1]}: {said['msg']}" if isinstance(where, list) and where else said["msg"]
    return " ".join(scrub(str(said), _QUOTED_CHARACTERS).split())


def refusal(status: int, headers: Mapping[str, str], body: Any, who: str = "The agent") -> Failed:
    said = quote(body or "").strip() or "it gave no reason."
    if 300 <= status < 400:
        said = "It redirects. Enter the address that it leads to."
    elif status in (401, 403):
        said += " (Check the key.)"
    lasting = headers.get("x-should-retry") == "false" or any(it in str(body) for it in _LASTING)
    return Failed(
        f"{who} answered {status}: {said}",
        retryable=(status in (408, 429) or status >= 500) and not lasting,
        retry_after=retry_after(headers),
        unavailable=status in UNAVAILABLE and not lasting,
        outcome_unknown=status in _GATEWAY_GAVE_UP,
    )


def failure(error: RetryLater) -> Failed:
    """A network fault means that the agent is unavailable. An unreadable answer does not."""
    down, unknown = not isinstance(error, Unreadable), error.outcome_unknown
    return Failed(
        describe(error), True, error.retry_after, unavailable=down, outcome_unknown=unknown
    )
