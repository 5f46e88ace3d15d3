"""Other bots' words, in a quote or a thread's past."""

import pytest

from hermit.gateway.turns.remarks import QUOTE_CHARACTERS
from hermit.gateway.turns.speakers import BOT_LEFT_OUT
from hermit.sdk import Group, Remark, Sender

TEAM = Group("team", "Team")
ALERT = Remark(Sender("monitor", "Monitor", is_bot=True), "Disk full")
READ = "[In reply to: Monitor: Disk full]\nAnn: Why?"


@pytest.fixture
def ask(hermit, chat, agent):
    """Replies to a remark in the group, and gives what the agent was asked."""

    async def ask(remark=ALERT):
        asked = len(agent.texts)
        await chat.say("/new", group=TEAM, mentioned=True)
        await chat.say("Why?", group=TEAM, mentioned=True, quoted=remark)
        turns = await hermit.finished(1 + 2 * (asked + 1))
        return agent.texts[asked], turns[-1]

    return ask


@pytest.fixture
async def private(hermit, chat):
    await hermit.add_agent(access="private")
    await hermit.add_channel("chat")
    await chat.say("Hi", group=TEAM)
    await hermit.finished()


async def test_a_bot_waits_for_approval_where_only_people_are_approved(hermit, private, ask):
    await hermit.set_sender("ann")
    text, turn = await ask()
    assert text == f"{BOT_LEFT_OUT}\nAnn: Why?"
    assert "approve it under People: Monitor." in str(turn["timeline"])
    await hermit.set_sender("monitor")
    assert (await ask())[0] == READ


async def test_an_approved_groups_bot_is_read_until_it_is_blocked(hermit, private, ask):
    await hermit.set_sender("team")
    assert (await ask())[0] == READ
    await hermit.set_sender("monitor", "blocked")
    assert (await ask())[0] == "Ann: Why?"


async def test_a_long_quote_shows_where_it_is_cut(hermit, private, ask):
    await hermit.set_sender("team")
    text, _ = await ask(Remark(ALERT.sender, "x" * (QUOTE_CHARACTERS + 1)))
    assert f": {'x' * QUOTE_CHARACTERS}…]" in text
