"""Turns voice notes into text, through an OpenAI-compatible audio endpoint."""

import asyncio
from collections.abc import Mapping
from typing import Any

from aiohttp import FormData
from pydantic import Field
from yarl import URL

from agents.backends import wire
from agents.backends.fields import OptionalKey
from agents.backends.openai import DEFAULT_URL, ApiUrl, endpoint
from channel_plugins import configs
from hermit.sdk import (
    Config,
    Http,
    HttpResponse,
    ReceivedFile,
    Refused,
    RetryLater,
    Token,
    advanced,
)

SECONDS = 120
ATTEMPTS = 3
LONGEST_WAIT = 10
MODEL = "gpt-transcribe"
_WHISPER = "whisper-1"
_RETIRED = (_WHISPER, "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
"""OpenAI shuts these down on 2027-02-26, with their snapshots and variants."""
_WHO = "The transcription server"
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


class TranscriptionConfig(Config):
    base_url: ApiUrl = Field(DEFAULT_URL, title="Base URL", description="It usually ends in /v1.")
    api_key: OptionalKey = Field(None, title="API key", description="Local servers may need none.")
    model: Token = Field(
        MODEL,
        min_length=1,
        title="Model",
        description=f"At OpenAI, {MODEL} is used in place of a retired model such as {_WHISPER}.",
    )
    language: Token = advanced(
        "", title="Language", description="A code such as en. Leave empty to detect it."
    )


async def transcript(values: Mapping[str, Any], file: ReceivedFile, http: Http) -> str:
    config: TranscriptionConfig = configs.parse(TranscriptionConfig, values)
    data = await file.read()
    for attempt in range(1, ATTEMPTS):
        try:
            return await _transcribe(config, file, data, http)
        except RetryLater as error:
            wait = attempt if error.retry_after is None else error.retry_after
            if wait > LONGEST_WAIT or isinstance(error.__context__, TimeoutError):
                raise
            await asyncio.sleep(wait)
    return await _transcribe(config, file, data, http)


async def _transcribe(
    config: TranscriptionConfig, file: ReceivedFile, data: bytes, http: Http
) -> str:
    at_openai = (URL(config.base_url).host or "").endswith("api.openai.com")
    model = MODEL if at_openai and config.model.startswith(_RETIRED) else config.model
    response = await _post(config, model, file, data, http)
    unknown = response.status in (400, 404, 422) and "model" in response.text.lower()
    if unknown and model == MODEL and not at_openai:
        # Many other servers answer to this name, whichever model they run.
        again = await _post(config, _WHISPER, file, data, http)
        response = response if again.status in (400, 404, 422) else again
    if response.status != 200:
        failed = wire.refusal(response.status, response.headers, response.body, _WHO)
        if failed.retryable:
            raise RetryLater(failed.details, retry_after=failed.retry_after)
        raise Refused(failed.details)
    answer = response.json()
    if not isinstance(answer, dict) or not isinstance(text := answer.get("text"), str):
        raise Refused(f"{_WHO}'s answer has no text.")
    if not text.strip():
        raise Refused("No words were heard in it.")
    return text.strip()


async def _post(
    config: TranscriptionConfig, model: str, file: ReceivedFile, data: bytes, http: Http
) -> HttpResponse:
    form = FormData({"model": model})
    if config.language:
        form.add_field("languages[]" if MODEL in model else "language", config.language)
    form.add_field("file", data, filename=_name(file), content_type=file.media_type)
    return await http.request(
        "POST",
        endpoint(config.base_url, "/audio/transcriptions"),
        data=form,
        headers=wire.authorization(config.api_key),
        timeout=SECONDS,
    )


def _name(file: ReceivedFile) -> str:
    """Servers tell the format by the extension, which voice notes often lack."""
    subtype = file.media_type.partition(";")[0].strip().partition("/")[2].removeprefix("x-")
    return f"voice.{_EXTENSIONS[subtype]}" if subtype in _EXTENSIONS else file.name
