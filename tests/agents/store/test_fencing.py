"""A write that comes too late changes nothing."""

import pytest

from agents.models import Channel, Conversation, Turn
from agents.progress import step
from agents.states import FAILED
from agents.store import channels, claims, joins, stops, turns
from hermit.vault import vault

TRACE = step("late")
MEMORY = vault().seal([0, {"key": "value"}])
WRITES = {
    "answer": (turns.store_answer, TRACE, MEMORY),
    "memory": (turns.store_memory, TRACE, MEMORY),
    "progress": (turns.store_progress, TRACE),
    "finish": (turns.finish, TRACE, True),
    "discard": (turns.discard, "Unreadable."),
    "release": (claims.release, TRACE, "Waiting.", False),
    "album": (joins.gather, True, True),
}


def stored():
    memories = Conversation.objects.values_list("memory", flat=True)
    return list(Turn.objects.order_by("id").values()), list(memories)


@pytest.fixture
async def held(rows):
    """A running turn whose holder has an apology to store, and the rest of its album."""
    rows.add_turn(album="trip")
    rows.add_turn(album="trip")
    turn = await rows.claim("first:1")
    turn.status, turn.reply = FAILED, "Sorry"
    return turn


@pytest.mark.parametrize("name", WRITES)
async def test_only_the_present_holder_writes(name, rows, held):
    write, *arguments = WRITES[name]
    await rows.run(claims.revoke, rows.chat.id, held.holder)
    successor = await rows.claim("second:1")
    before = stored()
    await rows.run(write, held, *arguments)
    assert stored() == before

    held.holder = successor.holder
    await rows.run(write, held, *arguments)
    assert stored() != before


async def test_a_second_sweep_for_a_dead_holder_spares_its_successor(rows, held):
    await rows.run(claims.revoke, rows.chat.id, held.holder)
    await rows.claim("second:1")
    await rows.run(claims.revoke, rows.chat.id, held.holder)
    assert Turn.objects.get(id=held.id).holder == "second:1"


@pytest.mark.parametrize("name", ["answer", "memory"])
async def test_a_stop_holds_even_if_its_signal_is_lost(name, rows, held):
    write, *arguments = WRITES[name]
    await rows.run(stops.stop, rows.chat.id, "Enough.")
    before = stored()
    assert await rows.run(write, held, *arguments) is False
    assert stored() == before


async def test_only_a_channels_present_revision_sets_its_status(rows):
    channel = rows.add_channel(revision=2)
    await rows.run(channels.set_status, channel.id, 2, "connected", "")
    await rows.run(channels.set_status, channel.id, 1, "needs_setup", "The old token is refused.")
    assert Channel.objects.get(id=channel.id).runtime_status == "connected"
