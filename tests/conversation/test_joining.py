import asyncio

import pytest

from agents.models import Turn
from hermit.sdk.testing import until
from tests.conversation.platforms import on
from tests.conversation.platforms.base import Can


@pytest.fixture
async def running(platform, agent):
    """A turn, which ends when this event is set."""
    agent.will(gate := asyncio.Event(), "Done")
    await platform.say("First")
    await until(lambda: agent.running)
    return gate


def changed(how):
    return until(Turn.objects.filter(change=how).exists, what=f"a message to be {how}")


@on(Can.JOIN)
async def test_a_burst_behind_a_running_turn_gets_one_answer(platform, running, hermit, agent):
    agent.will("All three")
    for fragment in ("one", "two", "three"):
        await platform.say(fragment)
    running.set()
    turns = await hermit.finished(4)
    assert [request.said for request in agent.requests] == ["First", "one\ntwo\nthree"]
    assert [turn["joinedTo"] for turn in turns] == [None, None, turns[1]["id"], turns[1]["id"]]
    assert platform.shown() == ["Done", "All three"]


@on(Can.SPLIT)
async def test_a_split_paste_is_put_together(platform, rest_wait, hermit, agent):
    agent.will("Read it")
    paste = "".join(f"{number:07}," for number in range(platform.splits_at // 8 + 10))
    await platform.say(paste[: platform.splits_at])
    await platform.say(paste[platform.splits_at :])
    await hermit.finished(2)
    assert (agent.texts, platform.shown()) == ([paste], ["Read it"])


@on(Can.EDIT)
async def test_an_edit_changes_a_waiting_message(platform, running, hermit, agent):
    await platform.edit(await platform.say("On Monday"), "On Tuesday")
    await changed("edited")
    running.set()
    await hermit.finished(2)
    assert [request.said for request in agent.requests] == ["First", "On Tuesday"]
    assert "Monday" not in agent.texts[1]


@on(Can.DELETE)
async def test_a_deleted_message_never_reaches_the_agent(platform, running, hermit, agent):
    await platform.delete(await platform.say("My password"))
    await changed("deleted")
    await platform.say("Next")
    running.set()
    await hermit.finished(3)
    assert [request.said for request in agent.requests] == ["First", "Next"]
    assert "password" not in repr(agent.requests)
