"""What neither a bot nor a plugin can store without end."""

import pytest

from agents.models import ChannelState, Conversation, Turn
from hermit.gateway import context
from hermit.gateway.inbound import access
from hermit.sdk import Group, Refused, Sender
from tests.operations.test_retention import sweep

ROBOT = Sender("robot", is_bot=True)


@pytest.mark.parametrize(
    ("agent_is", "in_group", "stored"),
    [("private", True, 4), ("public", True, 8), ("public", False, 4)],
)
async def test_a_bots_flood(hermit, chat, monkeypatch, agent_is, in_group, stored):
    monkeypatch.setattr(access, "REFUSALS_KEPT", 3)
    await hermit.add_agent(access=agent_is)
    await hermit.add_channel("chat")
    for thread in "abcdefgh":
        where = {"group": Group("team"), "chat": thread} if in_group else {}
        await chat.say("Beep", sender=ROBOT, sent_at=1000, **where)
    assert Turn.objects.count() == stored
    assert Conversation.objects.count() == (stored if in_group else 1)
    assert not chat.calls


async def test_only_state_that_was_given_a_time_is_pruned(chat, channel):
    state = chat.contexts[0].state
    await state.set("cursor", 0, keep_for=0)
    await state.set("cursor", 1)
    await state.set("recent", 2, keep_for=3600)
    await state.set("old", 3, keep_for=0)
    assert [await state.get(key) for key in ("cursor", "recent", "old")] == [1, 2, None]
    await sweep()
    assert set(ChannelState.objects.values_list("key", flat=True)) == {"cursor", "recent"}


async def test_full_state_refuses_new_keys_and_drops_none(chat, channel, monkeypatch):
    monkeypatch.setattr(context, "MAX_STATE_KEYS", 2)
    monkeypatch.setattr(context, "SETS_BETWEEN_COUNTS", 1)
    monkeypatch.setattr(context, "MAX_STATE_VALUE_BYTES", 1000)
    state = chat.contexts[0].state
    for key in ("cursor", "key"):
        await state.set(key, 1)
    with pytest.raises(Refused, match="is full"):
        await state.set("more", 1)
    with pytest.raises(Refused, match="is over"):
        await state.set("cursor", "x" * 1000)
    await state.set("cursor", 2)
    await state.delete("key")
    await state.set("more", 3)
    assert [await state.get(key) for key in ("cursor", "more")] == [2, 3]
