from types import SimpleNamespace

import pytest
from openai import AsyncOpenAI
from yarl import URL

from agents.backends.transcription import transcript
from hermit.sdk import Http, Refused
from hermit.sdk.http import open_session


@pytest.fixture
async def listening(bot, model, attach):
    await bot.start("echo", transcription=model.config)
    return lambda: bot.ask("", attachments=attach("note", "audio/ogg; codecs=opus", "sound"))


async def test_a_voice_note_reaches_the_agent_as_text(listening, model):
    assert (await listening())["reply"] == "[Voice note] Hello from a voice note."
    assert model.recordings == [("voice.ogg", b"sound")]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"api_key": "other"}, "401"),
        ({"transcript": " "}, "No words"),
        ({"transcript": 1}, "no text"),
    ],
)
async def test_a_failure_tells_the_sender_and_has_its_reason(listening, model, chat, fault, cause):
    key = model.api_key
    vars(model).update(fault)
    turn = await listening()
    assert cause in str(turn["timeline"]) and key not in str(turn)
    assert chat.shown() == ["Sorry, I can't read the file note."]


async def test_a_busy_server_does_not_cost_the_voice_note(listening, model):
    model.will_fail(429, headers={"Retry-After": "0"}, times=2)
    assert (await listening())["reply"] == "[Voice note] Hello from a voice note."


async def transcribe(model, /, **config):
    """Whatever the address, the request goes to the fake."""

    class Redirected(Http):
        def request(self, method, url, **options):
            return super().request(method, model.url + URL(url).path, **options)

    async def read():
        return b"sound"

    async with open_session() as session:
        file = SimpleNamespace(name="note", media_type="audio/ogg", read=read)
        return await transcript({"api_key": model.api_key, **config}, file, Redirected(session))


async def test_the_default_request_is_the_one_that_openais_sdk_makes(model):
    async with AsyncOpenAI(base_url=model.base_url, api_key=model.api_key) as client:
        await client.audio.transcriptions.create(
            model="gpt-transcribe", file=("voice.ogg", b"sound"), languages=["de"]
        )
    await transcribe(model, language="de")
    theirs, ours = model.transcriptions
    assert ours == theirs == {"model": "gpt-transcribe", "languages[]": "de"}


@pytest.mark.parametrize("stored", ["whisper-1", "gpt-4o-mini-transcribe-2025-12-15"])
async def test_a_stored_model_that_openai_retires_is_replaced(model, stored):
    model.speech_models = {"gpt-transcribe"}
    assert await transcribe(model, model=stored, language="de") == model.transcript


@pytest.mark.parametrize("named", [{"model": "whisper-1"}, {}])
async def test_another_server_keeps_whisper_and_its_one_language(model, named):
    model.speech_models = {"whisper-1"}
    await transcribe(model, base_url=model.base_url, language="de", **named)
    assert model.transcriptions == [{"model": "whisper-1", "language": "de"}]


async def test_a_server_that_knows_neither_name_is_reported_with_the_configured_one(model):
    model.speech_models = {"small"}
    with pytest.raises(Refused, match="`gpt-transcribe` does not exist"):
        await transcribe(model, base_url=model.base_url)
