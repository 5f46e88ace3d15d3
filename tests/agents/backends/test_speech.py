"""A voice note is answered in text, and then in voice."""

import asyncio

import pytest
import yaml
from openai import AsyncOpenAI

from agents.backends import audio_servers
from agents.models import Agent, Turn
from agents.progress import read_progress
from hermit.actions import agents
from hermit.actions.inputs import AgentChange
from hermit.errors import Forbidden
from hermit.sdk import Failed, File, Refused, Remark, Sender
from hermit.sdk.testing import until
from tests.support.audio import OPUS

VOICE_NOTE = ("voice.ogg", "audio/ogg", OPUS)


@pytest.fixture
def speech(model):
    return model.config | {"voice": "calm"}


@pytest.fixture
def sending(chat, sent_files):
    """Makes `chat.faults` apply to files."""
    plain = chat.options["send_file"]

    async def send_file(file):
        await chat.called("send_file", file)
        return await plain(file)

    chat.options["send_file"] = send_file


@pytest.fixture
async def speak(quick_answers, hermit, bot, chat, agent, speech, attach, sending):
    """Sends a voice note, which the agent answers with these steps."""
    await bot.start("scripted", speech=speech)

    async def say(*steps):
        agent.will(*steps or ["Hi"])
        await chat.say("", attachments=attach("note", "audio/ogg"))

    return say


async def ended(hermit):
    [turn] = await hermit.finished()
    assert (turn["status"], turn["reason"]) == ("answered", "Answered.")
    return str(turn["timeline"])


async def test_the_text_does_not_wait_for_the_voice(speak, hermit, chat, model, sent_files):
    model.may_speak.clear()
    await speak()
    await until(lambda: model.speeches)
    assert chat.shown() == ["Hi"] and not sent_files
    model.may_speak.set()
    await ended(hermit)
    assert sent_files == [VOICE_NOTE]


async def test_the_request_is_the_one_that_openais_sdk_makes(speak, hermit, model):
    async with AsyncOpenAI(base_url=model.base_url, api_key=model.api_key) as client:
        await client.audio.speech.create(
            model="small", voice="calm", input="Hi", response_format="opus"
        )
    await speak()
    await ended(hermit)
    theirs, ours = model.speeches
    assert ours == theirs


@pytest.mark.parametrize(
    ("markdown", "spoken"),
    [
        ("# Plan\n\n**Go** _now_, ~~never~~or `stay`.", "Plan\n\nGo now, or stay."),
        ("See [the map](https://a.example/m) at https://b.example", "See the map at"),
        ("- one\n- two\n\n---\n\n3. three\n\n> four", "one\ntwo\n\n3. three\n\nfour"),
        ("| a | **b** |\n|---|---|\n| 1 | 2 |", "a, b\n1, 2"),
        (f"Run this:\n\n```sh\n{'echo hi; ' * 1000}\n```\n\nDone.", "Run this:\n\nDone."),
    ],
    ids=["styles", "links", "blocks", "table", "code"],
)
async def test_markdown_is_not_read_aloud(speak, hermit, model, markdown, spoken):
    await speak(markdown)
    await ended(hermit)
    assert [each["input"] for each in model.speeches] == [spoken]


@pytest.mark.parametrize(
    ("answer", "cause"), [("word " * 820, "4,096 characters"), ("```\nls\n```", "no words")]
)
async def test_an_answer_that_cannot_be_read_aloud(speak, hermit, model, answer, cause):
    await speak(answer)
    assert cause in await ended(hermit) and not model.speeches


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"api_key": "other"}, "401"),
        ({"audio": ("application/json", b'{"error": "No model is loaded"}')}, "No model is loaded"),
        ({"audio": ("audio/ogg", b"")}, "empty"),
        ({"audio": ("audio/ogg", bytes(2 << 20))}, "too much"),
    ],
    ids=["key", "json", "empty", "endless"],
)
async def test_if_speech_fails_the_text_stands(speak, hermit, chat, model, fault, cause):
    key = model.api_key
    vars(model).update(fault)
    await speak()
    timeline = await ended(hermit)
    assert cause in timeline and key not in timeline
    assert chat.shown() == ["Hi"] and "send_file" not in chat.methods()


async def test_a_server_that_hangs_is_given_up(speak, hermit, model, monkeypatch):
    monkeypatch.setattr(audio_servers, "SECONDS", 0.05)
    model.may_speak.clear()
    await speak()
    assert "did not finish" in await ended(hermit)
    model.may_speak.set()


async def test_a_busy_server_is_tried_again(speak, hermit, model, sent_files):
    model.will_fail(429, headers={"Retry-After": "0"}, times=2)
    await speak()
    await ended(hermit)
    assert sent_files == [VOICE_NOTE]


async def test_audio_is_labelled_as_what_the_server_sent(speak, hermit, model, sent_files):
    model.audio = ("audio/x-wav", b"RIFF")
    await speak()
    await ended(hermit)
    assert sent_files == [("voice.wav", "audio/x-wav", b"RIFF")]


async def test_a_voice_note_that_the_platform_refuses_fails_nothing(speak, hermit, chat):
    chat.faults.append(("send_file", Refused("No audio here.")))
    await speak()
    assert "No audio here" in await ended(hermit) and chat.shown() == ["Hi"]


async def test_nor_does_one_that_it_cannot_deliver(speak, hermit, chat):
    await speak()
    await ended(hermit)
    await chat.contexts[0].report(dict(chat.calls)["send_file"].key, "Bad media.", failed=True)
    assert "Bad media" in await ended(hermit)


async def test_only_an_answer_to_audio_is_read_aloud(speak, hermit, bot, model, attach, sent_files):
    await speak(Failed("It broke."))
    await hermit.finished()
    await speak("Listen", File("song.mp3", "audio/mpeg", b"ID3"))
    await hermit.finished(2)
    await bot.ask("Typed")
    await bot.ask("Look", attachments=attach("a.png", "image/png"))
    assert not model.speeches and [name for name, *_ in sent_files] == ["song.mp3"]


async def test_a_typed_question_about_a_voice_note_is_answered_in_text(
    speak, bot, agent, model, attach
):
    quoted = Remark(Sender("ann", "Ann"), "Listen", attachments=attach("note", "audio/ogg"))
    assert (await bot.ask("What is said here?", quoted=quoted))["status"] == "answered"
    assert [name for name, *_ in agent.files] == ["note"] and not model.speeches


async def test_stop_ends_the_voice_and_keeps_the_answer(speak, hermit, chat, model, sent_files):
    model.may_speak.clear()
    await speak()
    await until(lambda: model.speeches)
    await chat.say("/stop")
    assert (await hermit.finished(2))[0]["status"] == "answered" and not sent_files
    model.may_speak.set()


async def test_a_restart_while_speaking_repeats_no_text(
    speak, hermit, chat, agent, model, sent_files
):
    model.may_speak.clear()
    await speak()
    await until(lambda: model.speeches)
    assert read_progress(Turn.objects.get().delivery).sent == 1  # as a crash would leave it
    await hermit.restart()
    model.may_speak.set()
    await ended(hermit)
    assert (len(agent.requests), chat.shown(), sent_files) == (1, ["Hi"], [VOICE_NOTE])


async def test_a_restart_while_sending_records_nothing_again(
    speak, hermit, chat, model, sent_files
):
    chat.faults.append(("send_file", asyncio.Event()))
    await speak()
    await until(lambda: "send_file" in chat.methods())
    await hermit.restart()
    await ended(hermit)
    assert (len(model.speeches), chat.shown(), sent_files) == (1, ["Hi"], [VOICE_NOTE])
    assert len({file.key for method, file in chat.calls if method == "send_file"}) == 1


async def test_its_key_is_masked_and_is_not_sent_to_a_new_address(hermit, speech):
    shown = (await hermit.add_agent(backend="echo", speech=speech))["speech"]
    assert shown["voice"] == "calm" and speech["api_key"] not in str(shown)
    await hermit.ok("PATCH", "/api/agents/bot", {"speech": shown | {"format": "mp3"}})
    assert Agent.objects.get().speech == speech | {"format": "mp3"}
    moved = {"speech": {"base_url": "http://127.0.0.1:1/v1"}}
    refused = (await hermit.call("PATCH", "/api/agents/bot", moved)).body["error"]
    assert refused["message"].startswith("speech.api_key: Enter this again")
    assert (await hermit.ok("PATCH", "/api/agents/bot", {"speech": None}))["speech"] is None


def test_only_an_admin_gives_it_an_address():
    change = AgentChange(speech={"base_url": "http://127.0.0.1:1/v1", "model": "m", "voice": "v"})
    with pytest.raises(Forbidden, match=r"speech\.base_url"):
        agents.revise(Agent(), change, admin=False)


async def test_it_is_exported_without_its_key_and_imported(hermit, speech):
    await hermit.add_agent(backend="echo", speech=speech)
    file = await hermit.ok("GET", "/api/export")
    assert yaml.safe_load(file)["agents"][0]["speech"]["api_key"] == "${BOT_SPEECH_API_KEY}"
    await hermit.ok("DELETE", "/api/agents/bot")
    variables = {"BOT_SPEECH_API_KEY": speech["api_key"]}
    await hermit.ok("POST", "/api/import", {"file": file, "variables": variables})
    assert Agent.objects.get().speech == speech | {"format": "opus"}
