"""Turns text into a voice note, through an OpenAI-compatible speech endpoint."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from pydantic import Field

from agents.backends import audio_servers, wire
from agents.backends.openai import ApiUrl, endpoint
from channel_plugins import configs
from hermit.sdk import File, Http, Refused, Token, advanced
from hermit.sdk.audio import opus_seconds

MAX_CHARACTERS = 4096
"""As in OpenAI's interface. It is over four minutes of speech."""
_WHO = "The speech server"
_MEDIA_TYPES = {"opus": "audio/ogg", "mp3": "audio/mpeg", "wav": "audio/wav"}


class SpeechConfig(audio_servers.ServerConfig):
    # No default: OpenAI's own speech models all shut down on 2027-01-06.
    base_url: ApiUrl = Field(title="Base URL", description="It usually ends in /v1.")
    model: Token = Field(min_length=1, title="Model", description="As the server names it.")
    voice: Token = Field(min_length=1, title="Voice", description="One of that model's voices.")
    format: Literal["opus", "mp3", "wav"] = advanced(
        "opus", title="Format", description="Most platforms show only opus as a voice note."
    )


def most_bytes(text: str) -> int:
    """Enough for slow speech that is not compressed."""
    return min((1 << 20) + 4096 * len(text.encode()), wire.MAX_BYTES)


async def recording(values: Mapping[str, Any], text: str, http: Http) -> File:
    config: SpeechConfig = configs.parse(SpeechConfig, values)
    try:
        async with asyncio.timeout(audio_servers.SECONDS):
            return await audio_servers.with_retries(partial(_post, config, text, http))
    except TimeoutError:
        raise Refused(f"{_WHO} did not finish within {audio_servers.SECONDS} s.") from None


async def _post(config: SpeechConfig, text: str, http: Http) -> File:
    body = {"model": config.model, "voice": config.voice, "response_format": config.format}
    async with http.stream(
        "POST",
        endpoint(config.base_url, "/audio/speech"),
        json=body | {"input": text},
        headers=wire.authorization(config.api_key),
        idle_timeout=None,
    ) as response:
        if response.status != 200:
            said = await wire.error_body(response)
            raise audio_servers.refusal(response.status, response.headers, said, _WHO)
        data, labelled = await wire.first_bytes(response, most_bytes(text)), response.content_type
    if len(data) > most_bytes(text):
        raise Refused(f"{_WHO} sent over {most_bytes(text):,} bytes, too much for this text.")
    if not data or labelled.startswith("text/") or labelled.endswith("json"):
        raise Refused(f"{_WHO} sent no audio: {wire.quote(data) or 'its answer was empty.'}")
    # Some servers ignore the format that was asked for, and some label Ogg as audio/opus.
    media_type = labelled if labelled.startswith("audio/") else _MEDIA_TYPES[config.format]
    if opus_seconds(data):
        media_type = _MEDIA_TYPES["opus"]
    return File(audio_servers.file_name(media_type) or "voice", media_type, data)
