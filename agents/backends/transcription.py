"""Turns voice notes into text, through an OpenAI-compatible audio endpoint."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from aiohttp import FormData
from pydantic import Field
from yarl import URL

from agents.backends import audio_servers, wire
from agents.backends.openai import endpoint
from channel_plugins import configs
from hermit.sdk import Http, HttpResponse, ReceivedFile, Refused, Token, advanced

MODEL = "gpt-transcribe"
_WHISPER = "whisper-1"
_RETIRED = (_WHISPER, "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
"""OpenAI shuts these down on 2027-02-26, with their snapshots and variants."""
_WHO = "The transcription server"


class TranscriptionConfig(audio_servers.ServerConfig):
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
    return await audio_servers.with_retries(partial(_transcribe, config, file, data, http))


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
        raise audio_servers.refusal(response.status, response.headers, response.body, _WHO)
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
    name = audio_servers.file_name(file.media_type) or file.name
    form.add_field("file", data, filename=name, content_type=file.media_type)
    return await http.request(
        "POST",
        endpoint(config.base_url, "/audio/transcriptions"),
        data=form,
        headers=wire.authorization(config.api_key),
        timeout=audio_servers.SECONDS,
    )
