"""A row that cannot be read fails that turn alone."""

import pytest
from django.db import connection

from agents.models import Turn
from hermit.sdk import RetryLater
from hermit.sdk.testing import until

DAMAGE = [
    ("delivery", '{"sent": "many"}'),
    ("delivery", "[half"),
    ("files", '[{"name": "a"}]'),
    ("reports", "{}"),
    ("envelope", b"\x01not what was sealed"),
]


@pytest.mark.parametrize(("column", "value"), DAMAGE)
async def test_the_chat_goes_on(column, value, hermit, chat, channel):
    chat.faults.append(("send", RetryLater("Down.", retry_after=600)))
    await chat.say("One")
    await chat.say("Two")
    await until(lambda: "send" in chat.methods())
    await hermit.stop()
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE agents_turn SET {column} = %s WHERE text = 'One'", [value])
    await hermit.start()
    first, second = await hermit.finished(2)
    assert first["status"] == "failed" and "could not read" in first["reason"]
    assert second["status"] == "answered" and chat.shown()[-1] == "You said: Two"

    await hermit.ok("POST", f"/api/agents/bot/turns/{first['id']}/retry")
    expected = "failed" if column == "envelope" else "answered"
    assert (await hermit.finished(2))[0]["status"] == expected


async def test_a_damaged_trace_hides_no_turn(hermit, chat, channel):
    await chat.say("One")
    await hermit.finished()
    with connection.cursor() as cursor:
        cursor.execute("UPDATE agents_turn SET trace = %s", ["[1, 2\n"])
    [turn] = await hermit.turns()
    assert [step["detail"] for step in turn["timeline"]] == ["Its trace cannot be read."]


async def test_progress_from_a_later_release_carries_on(hermit, chat, agent, channel):
    chat.faults += [("send", None), ("send", RetryLater("Down.", retry_after=600))]
    agent.will("a" * 90 + "\n\n" + "b" * 90)
    await chat.say("One")
    await until(lambda: chat.methods().count("send") == 2)
    await hermit.stop()
    Turn.objects.update(delivery='{"sent": 1, "from_a_later_release": true}')
    await hermit.start()
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert chat.shown() == ["a" * 90, "b" * 90]
