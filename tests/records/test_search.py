"""The index and the figures, through REST."""

import time
from datetime import UTC, datetime

import pytest
from django.db import connection

from agents.models import Turn
from agents.writes import erase_turns
from hermit.records import indexer
from hermit.records.models import Entry
from hermit.sdk import Failed
from hermit.sdk.testing import until

pytestmark = pytest.mark.usefixtures("prompt_indexing")


@pytest.fixture
async def channel(hermit, chat):
    await hermit.add_agent(senderRateLimit=0)
    return await hermit.add_channel("chat")


async def indexed(hermit, count, agent="bot"):
    turns = await hermit.finished(count, agent)
    await until(
        lambda: (
            set(Entry.objects.values_list("turn", "status"))
            == set(Turn.objects.values_list("id", "status"))
        )
    )
    return turns


async def found(hermit, **params):
    return [turn["text"] for turn in await hermit.ok("GET", "/api/turns", params=params)]


async def test_words_are_found_however_they_are_typed(hermit, chat, channel):
    texts = ["Un CAFÉ à Zürich", "我的订单在哪里", "mail a.b@example.com NOT sent", "red fast car"]
    for text in texts:
        await chat.say(text)
    await indexed(hermit, 4)
    expected = {
        "cafe zurich": [0],
        " Ｃafe\u0301 ": [0],
        "订单": [1],
        "单订": [],
        "a.b@example.com": [2],
        'NOT "sent': [2],
        "car red": [3],
        "“fast car”": [3],
        '"car red"': [],
        "tags:* OR (": [],
        "*": [],
        "\0": [],
        "ann said": [3, 2, 1, 0],
    }
    for query, numbers in expected.items():
        assert await found(hermit, q=query) == [texts[n] for n in numbers], query


@pytest.mark.parametrize("query", ["", "parcel"])
async def test_filters_and_paging(hermit, chat, channel, agent, query):
    agent.will(Failed("Down."))
    for number in range(3):
        await chat.say(f"parcel {number}")
    await indexed(hermit, 3)
    between = datetime.now(UTC).isoformat()
    await hermit.add_agent("Bot")
    other = await hermit.add_channel("chat", {"token": "second:secret"}, agent="Bot")
    await chat.say("parcel 3")
    await indexed(hermit, 1, "Bot")

    assert await found(hermit, q=query, agentId="Bot") == ["parcel 3"]
    assert await found(hermit, q=query, channelId=other["id"]) == ["parcel 3"]
    assert await found(hermit, q=query, status="failed") == ["parcel 0"]
    assert await found(hermit, q=query, since=between) == ["parcel 3"]
    assert await found(hermit, q=query, until=between, limit=1) == ["parcel 2"]
    first = await hermit.call("GET", f"/api/turns?limit=3&q={query}")
    rest = await hermit.call("GET", first.headers["Link"][1:].partition(">")[0])
    assert [turn["text"] for turn in rest.body] == ["parcel 0"]
    assert "Link" not in rest.headers


async def test_a_long_search_is_refused_by_name(hermit):
    answer = await hermit.call("GET", "/api/turns", params={"q": " ".join("abcdefghijk")})
    assert (answer.status, answer.body["error"]["field"]) == (400, "q")


async def test_an_old_turn_that_is_retried_is_indexed_and_counted_anew(
    hermit, chat, channel, agent, monkeypatch
):
    monkeypatch.setattr(indexer, "LOOK_BACK", 1)
    agent.will(Failed("Down."))
    for text in ("first", "second", "third"):
        await chat.say(text)
    failed, *_ = await indexed(hermit, 3)
    before = await hermit.ok("GET", "/api/overview")
    assert [turn["id"] for turn in before["failedTurns"]] == [failed["id"]]
    assert [before["total"][key] for key in ("messages", "answered", "failed")] == [3, 2, 1]

    agent.will("Pineapple")
    await hermit.ok("POST", f"/api/agents/bot/turns/{failed['id']}/retry")
    await indexed(hermit, 3)
    assert await found(hermit, q="pineapple") == ["first"]
    assert await found(hermit, q="sorry") == []
    for query in ("period=24h", "period=7d&agentId=bot", "period=30d"):
        after = await hermit.ok("GET", f"/api/overview?{query}")
        assert after["failedTurns"] == []
        assert [after["total"][key] for key in ("messages", "answered", "failed")] == [3, 3, 0]
        assert sum(step["messages"] for step in after["steps"][-2:]) == 3
        assert after["total"]["meanReplySeconds"] > 0
        assert datetime.fromisoformat(after["steps"][-1]["since"]).timestamp() <= time.time()


async def test_a_backlog_is_worked_off_in_batches_after_a_restart(
    hermit, chat, channel, monkeypatch
):
    for number in range(7):
        await chat.say(f"parcel {number}")
    await indexed(hermit, 7)
    await hermit.stop()
    Entry.objects.all().delete()
    monkeypatch.setattr(indexer, "BATCH_TURNS", 2)
    await hermit.start()
    await indexed(hermit, 7)
    assert len(await found(hermit, q="parcel")) == 7


async def test_erased_turns_leave_the_index(hermit, chat, channel):
    await chat.say("confidential")
    await chat.say("confidential too", user="bob")
    await indexed(hermit, 2)
    erase_turns(Turn.objects.filter(sender_id="ann"))
    assert await found(hermit, q="confidential") == ["confidential too"]
    await hermit.ok("DELETE", "/api/agents/bot")
    assert not Entry.objects.exists()
    if connection.vendor == "sqlite":  # where the index is a table of its own
        match = "SELECT rowid FROM records_search WHERE records_search MATCH 'confidential'"
        assert connection.cursor().execute(match).fetchall() == []
