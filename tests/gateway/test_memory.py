import pytest

from hermit.sdk import Failed
from tests.support.notices import APOLOGY


def remember(value):
    return lambda request: request.memory.update(note=value)


async def recalled(hermit, chat, agent):
    count = len(await hermit.finished())
    await chat.say("And now?")
    await hermit.finished(count + 1)
    return agent.requests[-1].memory


@pytest.fixture(autouse=True)
async def remembering(hermit, chat, agent, channel):
    agent.will(remember("first"), "Noted.")
    await chat.say("Hi")
    await hermit.finished()


async def test_a_message_that_the_agent_never_sees_leaves_its_memory(hermit, chat, agent):
    await chat.say("", unsupported="a sticker")
    assert await recalled(hermit, chat, agent) == {"note": "first"}


async def test_a_failed_turn_changes_memory_as_little_as_history(hermit, chat, agent):
    agent.will(remember("half done"), Failed("No."))
    await chat.say("Try")
    assert await recalled(hermit, chat, agent) == {"note": "first"}


async def test_retrying_a_turn_from_before_new_leaves_the_newer_memory(hermit, chat, agent):
    agent.will(Failed("No."))
    agent.will(remember("second"), "Noted.")
    for text in ("Try", "/new", "Hi again"):
        await chat.say(text)
    failed = (await hermit.finished(4))[1]
    await hermit.ok("POST", f"/api/agents/bot/turns/{failed['id']}/retry")
    assert await recalled(hermit, chat, agent) == {"note": "second"}


async def test_memory_that_is_not_json_fails_the_turn_aloud(hermit, chat, agent):
    agent.will(remember({1, 2}), "Noted.")
    await chat.say("Try")
    turn = (await hermit.finished(2))[1]
    assert (turn["status"], chat.shown()[-1]) == ("failed", APOLOGY)
    assert "memory" in turn["reason"]
