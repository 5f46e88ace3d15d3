import asyncio
import time

import pytest

from agents.models import Conversation, Turn
from agents.store import outages as store
from hermit.sdk import Failed, Refused
from hermit.sdk.testing import until
from tests.support.notices import APOLOGY

RETRY = "/api/agents/bot/turns/retry"


@pytest.fixture
async def channel(hermit, chat, agent, quick_answers):
    """Of an agent whose key is wrong."""
    agent.otherwise = lambda request: [Failed("The key is wrong.")]
    await hermit.add_agent()
    return await hermit.add_channel("chat")


async def test_all_are_answered_gradually_and_in_order(hermit, chat, agent, channel, monkeypatch):
    monkeypatch.setattr(store, "ROOM_GROWTH", 1)
    for text in ("one", "two"):
        for user in range(6):
            await chat.say(text, f"u{user}")
    await hermit.finished(12)
    gate = asyncio.Event()
    agent.otherwise = lambda request: [gate, f"Now: {request.text}"]
    assert await hermit.ok("POST", RETRY) == {"retried": 12}
    assert await hermit.ok("POST", RETRY, {}) == {"retried": 0}
    await until(lambda: agent.running >= store.FIRST_ROOM)
    assert Turn.objects.filter(status="running").count() < 6
    gate.set()
    await hermit.finished(12)
    for user in range(6):
        assert chat.shown(f"u{user}") == [APOLOGY, APOLOGY, "Now: one", "Now: two"]
    assert (await hermit.ok("GET", "/api/audit"))[0]["action"] == "turn.retry_all"


async def test_an_undelivered_answer_is_only_sent_again(hermit, chat, agent, channel):
    agent.will("Kept")
    chat.faults.append(("send", Refused("The bot may not write here.")))
    await chat.say("Hello")
    await hermit.finished()
    assert await hermit.ok("POST", RETRY) == {"retried": 1}
    await hermit.finished()
    assert (chat.shown(), len(agent.requests)) == (["Kept"], 1)


async def test_those_that_a_retry_cannot_help_are_left(hermit, chat, agent, channel):
    for user in ("blocked", "taken", "afresh", "old", "emptied", "helped"):
        await chat.say(user, user)
    await chat.say("/new", "afresh")
    slot = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "irc"})
    path = "/api/agents/bot/sessions/irc:room/messages?wait=true"
    await hermit.ok("POST", path, {"text": "gone"}, token=slot["token"])
    await hermit.finished(8)
    await hermit.set_sender("blocked", "blocked")
    Conversation.objects.filter(session="chat:taken").update(paused=True)
    Turn.objects.filter(text="old").update(finished_at=time.time() - 25 * 3600)
    Turn.objects.filter(text="emptied").update(emptied=True)
    agent.otherwise, agent.requests = None, []

    assert await hermit.ok("POST", RETRY, {"channelId": slot["id"]}) == {"retried": 0}
    assert await hermit.ok("POST", RETRY, {"channelId": channel["id"]}) == {"retried": 1}
    await hermit.finished(8)
    assert await hermit.ok("POST", RETRY, {"since": "2020-01-01T00:00:00Z"}) == {"retried": 1}
    await hermit.finished(8)
    assert agent.texts == ["helped", "old"]


async def test_bad_input_names_its_cause(hermit, channel):
    assert (await hermit.call("POST", RETRY, {"channelId": "ch_other"})).status == 404
    answer = await hermit.call("POST", RETRY, {"since": "yesterday"})
    assert answer.status == 400 and "since" in str(answer.body)
