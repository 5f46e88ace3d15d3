"""Reads server-sent events."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator

from aiohttp import StreamReader

from agents.backends import wire

_CR = ord("\r")


async def event_batches(stream: StreamReader) -> AsyncIterator[list[bytes]]:
    """The `data` of each event, grouped by network read so that a reader can work in bulk."""
    partial, data, size = bytearray(), list[bytes](), 0
    ended, mark, after_cr = False, BOM_UTF8, False
    while not ended:
        chunk = await stream.readany()
        if ended := not chunk:
            chunk = b"\n\n"  # many servers leave out the last blank line
        size += len(chunk)
        if size > wire.MAX_BYTES:
            raise wire.too_large()
        if after_cr or _CR in chunk:
            # A CRLF may be split between two reads.
            chunk, after_cr = chunk.removeprefix(b"\n" if after_cr else b""), chunk[-1] == _CR
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        whole, newline, rest = chunk.rpartition(b"\n")
        events = []
        if newline:
            for line in b"".join((partial, whole)).removeprefix(mark).split(b"\n"):
                if not line:
                    if data:
                        events.append(b"\n".join(data))
                    data, size = [], len(rest)
                elif line[:5] == b"data:":
                    data.append(line[5:].strip())
            partial.clear()
            mark = b""
        partial += rest
        if events:
            yield events
