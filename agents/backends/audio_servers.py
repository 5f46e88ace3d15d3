"""What the calls to OpenAI-compatible transcription and speech servers share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from pydantic import Field

from agents.backends import wire
from agents.backends.fields import OptionalKey
from agents.backends.openai import DEFAULT_URL, ApiUrl
from hermit.sdk import Config, Refused, RetryLater

T = TypeVar("T")

SECONDS = 120
ATTEMPTS = 3
LONGEST_WAIT = 10
_EXTENSIONS = {
    "flac": "flac",
    "m4a": "m4a",
    "mp3": "mp3",
    "mp4": "m4a",
    "mpeg": "mp3",
    "ogg": "ogg",
    "opus": "ogg",
    "wav": "wav",
    "webm": "webm",
}


class ServerConfig(Config):
    base_url: ApiUrl = Field(DEFAULT_URL, title="Base URL", description="It usually ends in /v1.")
    api_key: OptionalKey = Field(None, title="API key", description="Local servers may need none.")


async def with_retries(call: Callable[[], Awaitable[T]]) -> T:
    """Someone is waiting, so a server that is slow, or asks for a long wait, is given up."""
    for attempt in range(1, ATTEMPTS):
        try:
            return await call()
        except RetryLater as error:
            wait = attempt if error.retry_after is None else error.retry_after
            if wait > LONGEST_WAIT or isinstance(error.__context__, TimeoutError):
                raise
            await asyncio.sleep(wait)
    return await call()


def refusal(status: int, headers: Mapping[str, str], body: bytes, who: str) -> Exception:
    failed = wire.refusal(status, headers, body, who)
    if failed.retryable:
        return RetryLater(failed.details, retry_after=failed.retry_after)
    return Refused(failed.details)


def file_name(media_type: str) -> str | None:
    """Servers and players tell the format by the extension, which voice notes often lack."""
    subtype = media_type.partition(";")[0].strip().partition("/")[2].removeprefix("x-")
    return f"voice.{_EXTENSIONS[subtype]}" if subtype in _EXTENSIONS else None
