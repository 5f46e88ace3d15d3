"""JSON with files in it, which are encoded bit by bit as the request is sent."""

from base64 import b64encode
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import orjson
from aiohttp import Payload
from aiohttp.abc import AbstractStreamWriter

from hermit.sdk import ReceivedFile

_GAP = b"\0"
"""It is nowhere else in JSON, which escapes it."""


class Base64:
    """Stands for a string: the prefix, then the file."""

    def __init__(self, file: ReceivedFile, prefix: str = "") -> None:
        self.file, self.prefix = file, prefix


class JsonBody(Payload):
    _autoclose = True

    def __init__(self, value: Any) -> None:
        self._files: list[ReceivedFile] = []
        text = orjson.dumps(value, self._leave_gap)
        super().__init__(text.split(_GAP), content_type="application/json")
        encoded = sum((file.size + 2) // 3 * 4 for file in self._files)
        self._size = len(text) - len(self._files) + encoded

    async def write(self, writer: AbstractStreamWriter) -> None:
        for text, file in zip(self._value, self._files, strict=False):
            await writer.write(text)
            async with aclosing(_encoded(file)) as chunks:
                async for chunk in chunks:
                    await writer.write(chunk)
        await writer.write(self._value[-1])

    async def as_bytes(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        """All in memory, for which it may wait."""
        pieces = []
        for text, file in zip(self._value, self._files, strict=False):
            pieces += [text, b64encode(await file.read())]
        return b"".join([*pieces, self._value[-1]])

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("Its files have to be read: use `as_bytes`.")

    def _leave_gap(self, value: Base64) -> orjson.Fragment:
        self._files.append(value.file)
        return orjson.Fragment(orjson.dumps(value.prefix)[:-1] + _GAP + b'"')


async def _encoded(file: ReceivedFile) -> AsyncGenerator[bytes, None]:
    if file.chunks is None:
        yield b64encode(await file.read())
        return
    rest = b""
    async with aclosing(file.chunks()) as chunks:
        async for chunk in chunks:
            data = rest + chunk
            whole = len(data) // 3 * 3
            rest = data[whole:]
            yield b64encode(data[:whole])
    yield b64encode(rest)
