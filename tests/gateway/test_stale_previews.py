"""No preview outlives its answer, whatever happens to the process that showed it."""

import asyncio

import pytest

from agents.store import claims, turns
from hermit.gateway.outbound import preview
from hermit.sdk import StorageError
from hermit.sdk.testing import until

pytestmark = pytest.mark.usefixtures("eager_previews")


@pytest.fixture
def outage(monkeypatch):
    """Once it has an item, no progress can be stored. Each refused write adds one."""
    refused = []

    def guarded(write):
        def guard(*arguments):
            if refused:
                refused.append(write)
                raise StorageError("The database is down.")
            return write(*arguments)

        return guard

    monkeypatch.setattr(turns, "store_progress", guarded(turns.store_progress))
    monkeypatch.setattr(claims, "release", guarded(claims.release))
    return refused


async def pass_to_another_holder(hermit):
    """As when a process loses its lease."""
    await hermit.gateway.scheduler.abandon()
    await hermit.gateway.scheduler.sweep()


async def test_none_opens_while_the_database_is_down(hermit, chat, agent, channel, outage):
    outage.append("begun")
    gate = agent.will_pause("One", " two")
    await chat.say("Hello")
    await until(lambda: len(outage) > 2)
    assert chat.shown() == []
    outage.clear()
    gate.set()
    await hermit.finished()
    assert chat.shown() == ["One two"]


@pytest.mark.parametrize("opens_late", [False, True])
async def test_one_that_could_not_be_recorded_is_removed(
    hermit, chat, agent, channel, outage, opens_late
):
    chat.faults.append(("send", opening := asyncio.Event()))
    agent.will_pause("One")
    await chat.say("Hello")
    await until(lambda: not chat.faults)
    outage.append("begun")
    if not opens_late:
        opening.set()
        await until(lambda: len(outage) > 1)
    await pass_to_another_holder(hermit)
    outage.clear()
    await hermit.finished()
    opening.set()
    await until(lambda: "delete" in chat.methods())
    assert chat.shown() == ["You said: Hello"]


async def hold_an_edit(chat, agent, *rest):
    """Gives the event that lets the platform apply it."""
    more = agent.will_pause("One", " two", *rest)
    await chat.say("Hello")
    await until(chat.shown)
    chat.faults.append(("edit", late := asyncio.Event()))
    more.set()
    await until(lambda: not chat.faults)
    return late


async def test_a_late_edit_is_followed_by_the_final_text(hermit, chat, agent, channel):
    late = await hold_an_edit(chat, agent, asyncio.Event())
    await pass_to_another_holder(hermit)
    await hermit.finished()
    edits = chat.methods().count("edit")
    late.set()
    await until(lambda: chat.methods().count("edit") > edits)
    assert chat.shown() == ["You said: Hello"]


async def test_after_an_edit_times_out_the_answer_is_a_new_message(
    hermit, chat, agent, channel, monkeypatch
):
    monkeypatch.setattr(preview, "CALL_SECONDS", 0.05)
    await hold_an_edit(chat, agent, end := asyncio.Event(), " three")
    [opened] = chat.messages
    end.set()
    await hermit.finished()
    assert chat.shown() == ["One two three"] and opened not in chat.messages
