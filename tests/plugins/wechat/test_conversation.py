"""Through the whole gateway."""

import asyncio

import pytest

from hermit.sdk import File
from hermit.sdk.testing import until
from tests.fakes.wechat import PERSON

SETUP = "/api/agents/bot/channels/wechat/setup"


async def sign_in(hermit, wechat):
    begun = await hermit.ok("POST", f"{SETUP}/begin", {"base_url": wechat.url})
    assert begun["state"]["qrText"] == wechat.qr_text
    wechat.scan()
    return (await hermit.ok("GET", f"{SETUP}/{begun['sessionId']}"))["state"]["config"]


@pytest.fixture
async def row(hermit, wechat):
    await hermit.add_agent()
    return await hermit.add_channel("wechat", await sign_in(hermit, wechat))


async def test_a_long_answer_types_and_splits(eager_previews, row, hermit, wechat, agent):
    lines, gate = [f"第{number}行" for number in range(1500)], asyncio.Event()
    agent.will(gate, "\n".join(lines))
    asked = wechat.say("你好")
    await until(lambda: wechat.typing)
    gate.set()
    await hermit.finished()
    assert "\n".join(wechat.texts).split() == lines
    assert len({message["client_id"] for message in wechat.sent}) == len(wechat.sent) > 1
    assert {message["context_token"] for message in wechat.sent} == {asked["context_token"]}
    assert wechat.typing[0] == 1 and wechat.typing[-1] == 2


async def test_voice_notes_arrive_as_their_transcript(row, hermit, wechat):
    wechat.say({"type": 3, "voice_item": {"encode_type": 6, "text": "几点了"}})
    wechat.say({"type": 3, "voice_item": {"encode_type": 6}})
    await hermit.finished(2)
    assert wechat.texts == [
        "You said: [Voice note] 几点了",
        "Sorry, I can't read a voice note that WeChat did not transcribe.",
    ]


async def test_files_go_both_ways_and_through_the_proxy(hermit, wechat, agent, proxy):
    await hermit.add_agent()
    await hermit.add_channel("wechat", wechat.config | {"proxy": proxy.url})
    agent.will("Here", File("song.mp3", "audio/mpeg", b"ID3"))
    wechat.say(wechat.media("image", b"\xff\xd8 photo"))
    await hermit.finished()
    assert agent.files == [("image.jpg", "image/jpeg", b"\xff\xd8 photo")]
    assert wechat.files == [("file", "song.mp3", b"ID3")]
    assert all(path.encode() in proxy.seen for path in wechat.calls)


async def test_the_cursor_and_context_tokens_survive_a_restart(row, hermit, wechat):
    first = wechat.say("One")
    await hermit.finished()
    await until(lambda: any(wechat.cursors))
    await hermit.stop()
    wechat.cursors.clear()
    await hermit.start()
    await hermit.ok("POST", f"{hermit.path(row)}/messages", {"to": PERSON, "text": "News"})
    await hermit.finished(2)
    assert wechat.sent[1]["context_token"] == first["context_token"]
    wechat.say("Two")
    await hermit.finished(3)
    assert wechat.texts == ["You said: One", "News", "You said: Two"]
    assert wechat.cursors[0] == f"{wechat.bot_id}/1"


async def test_a_stale_context_token_is_dropped(row, hermit, wechat):
    wechat.stale.add("stale")
    wechat.say("Hello", context_token="stale")
    [turn] = await hermit.finished()
    assert (turn["status"], wechat.texts) == ("answered", ["You said: Hello"])


async def test_a_refused_reply_is_shown_and_goes_out_with_a_fresh_token(row, hermit, wechat):
    async def shown():
        return any("rate limited" in turn["reason"] for turn in await hermit.turns())

    wechat.stale |= {"stale", None}
    wechat.say("One", context_token="stale")
    await until(shown)
    wechat.say("Two")
    await hermit.finished(2)
    assert wechat.texts == ["You said: One", "You said: Two"]


async def test_signing_in_again_keeps_the_conversation(row, hermit, wechat, agent):
    gate = agent.will_pause("Late", " answer")
    wechat.say("One")
    await until(lambda: agent.running and any(wechat.cursors))
    wechat.expire_session()
    assert "Sign in again" in (await hermit.channel_becomes(row, "needs_setup"))["error"]
    gate.set()

    await hermit.change_channel(row, config=await sign_in(hermit, wechat))
    wechat.say("Two")
    await hermit.finished(2)
    assert wechat.texts == ["Late answer", "You said: Two"]
    assert [entry.text for entry in agent.requests[1].history] == ["One", "Late answer"]


async def test_a_quote_by_id_finds_the_question_or_the_answer(row, hermit, wechat, agent):
    agent.will("Sunny")
    asked = wechat.say("Weather?")
    await hermit.finished()
    for id in (asked["message_id"], wechat.sent[0]["message_id"]):
        wechat.say({"type": 1, "text_item": {"text": "Sure?"}, "ref_msg": {"svr_id": str(id)}})
    await hermit.finished(3)
    assert agent.texts[1].startswith("[In reply to") and "Weather?]" in agent.texts[1]
    assert agent.texts[2].startswith("[In reply to") and "Sunny]" in agent.texts[2]
