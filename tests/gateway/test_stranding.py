"""Sequences after which a turn could be left waiting, or its sender left untold."""

import asyncio

import pytest

from channel_plugins.registry import registry
from hermit.sdk import File, NeedsSetup
from hermit.sdk.testing import until
from tests.support.notices import APOLOGY


async def test_a_send_refused_for_the_old_token_goes_on_with_the_new(hermit, chat):
    calling, answer = asyncio.Event(), asyncio.Event()

    async def send_with_old_token(message):
        calling.set()
        await answer.wait()
        raise NeedsSetup("The token is revoked.")

    chat.options["send"] = send_with_old_token
    await hermit.add_agent()
    channel = await hermit.add_channel("chat")
    await chat.say("Hi")
    await calling.wait()
    chat.options.clear()
    await hermit.change_channel(channel, config={"token": "first-bot:renewed"})
    await hermit.channel_becomes(channel, "connected")
    answer.set()
    await hermit.finished()
    assert chat.shown() == ["You said: Hi"]


async def test_a_broken_channel_does_not_use_up_its_agents_room(hermit, chat, agent):
    await hermit.add_agent(maxConcurrentTurns=1)
    await hermit.add_channel("chat")
    slot = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "irc"})
    agent.will_pause("")
    await chat.say("First")
    await until(lambda: agent.running)
    path = "/api/agents/bot/sessions/irc:room/messages"
    await hermit.ok("POST", path, {"text": "Second"}, token=slot["token"])
    del registry.plugins["chat"]
    await hermit.restart()
    await until(lambda: "Second" in agent.texts)


@pytest.mark.parametrize("wrong", [{"data": "text"}, {"media_type": "\ud800"}])
async def test_a_malformed_file_fails_the_turn_at_once(hermit, chat, agent, channel, wrong):
    agent.will(File(**{"name": "a.txt", "media_type": "text/plain", "data": b"text"} | wrong))
    await chat.say("Hi")
    [turn] = await hermit.finished()
    assert (turn["status"], chat.shown()) == ("failed", [APOLOGY])


async def test_the_sender_is_told_when_the_prompt_cannot_be_made(hermit, chat):
    async def thread_history(address):
        return ["not a remark"]

    chat.options["thread_history"] = thread_history
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("Hi", thread=True)
    [turn] = await hermit.finished()
    assert (turn["status"], chat.shown()) == ("failed", [APOLOGY])
