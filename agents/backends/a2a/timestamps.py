"""Drops a status's timestamp unless it is in UTC, as the protocol demands.

fasta2a's has no zone, for which the library refuses the whole answer. Hermit does not read it.
"""

import re
from collections.abc import AsyncIterator
from typing import cast

import httpx2
import orjson

_SUSPECT = re.compile(rb'"timestamp":\s*+(?!"[^"]*Z")')
_WRAPPERS = ("result", "task", "statusUpdate", "status")


async def mend(response: httpx2.Response) -> None:
    """A response hook."""
    is_stream = response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
    response.stream = _Mended(cast(httpx2.AsyncByteStream, response.stream), is_stream)


class _Mended(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, by_line: bool) -> None:
        self._body = body
        self._by_line = by_line

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._body:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1 if self._by_line else 0
            if end:
                lines = b"".join((held, chunk[:end])).splitlines(keepends=True)
                held.clear()
                yield b"".join(map(_without_timestamp, lines))
            held += chunk[end:]
        yield _without_timestamp(bytes(held))

    async def aclose(self) -> None:
        await self._body.aclose()


def _without_timestamp(text: bytes) -> bytes:
    if not _SUSPECT.search(text):
        return text
    start, end = text.find(b"{"), text.rfind(b"}") + 1
    try:
        inner = whole = orjson.loads(text[start:end])
    except ValueError:
        return text
    for key in _WRAPPERS:
        if isinstance(inner.get(key), dict):
            inner = inner[key]
    inner.pop("timestamp", None)
    return text[:start] + orjson.dumps(whole) + text[end:]
