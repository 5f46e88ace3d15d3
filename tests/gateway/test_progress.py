"""What is stored of a reply while it is sent, and what ends the sending."""

import asyncio
import time

from agents.models import Turn
from agents.progress import read_progress
from agents.states import STOPPED, Move
from hermit.gateway.node import ClaimLost
from hermit.sdk.testing import until

PARTS = [letter * 70 for letter in "abc"]


def progress():
    return read_progress(Turn.objects.get().delivery)


async def hold_second_part(chat, agent):
    """Gives the event that lets the platform take it."""
    agent.will("\n\n".join(PARTS))
    chat.faults += [("send", None), ("send", gate := asyncio.Event())]
    await chat.say("Hello")
    await until(lambda: not chat.faults)
    return gate


async def test_each_part_has_its_own_key_and_is_recorded_before_the_next(
    hermit, chat, agent, channel
):
    gate = await hold_second_part(chat, agent)
    assert (progress().sent, progress().sent_at) == (1, None)
    before = time.time()
    gate.set()
    await hermit.finished()
    assert progress().sent == 3 and progress().sent_at >= before
    assert len({message.key for method, message in chat.calls if method == "send"}) == 3


async def test_a_reply_that_is_withdrawn_ends_after_the_part_in_flight(
    hermit, chat, agent, channel
):
    gate = await hold_second_part(chat, agent)
    Turn.objects.move(Move.CANCEL, STOPPED, trace="")
    gate.set()
    await until(lambda: not hermit.gateway.scheduler.runners)
    assert chat.shown() == PARTS[:2]


async def test_a_process_that_lost_its_lease_sends_nothing(
    hermit, chat, agent, channel, monkeypatch
):
    def lost(holder):
        raise ClaimLost

    agent.will(lambda _: monkeypatch.setattr(hermit.gateway.node, "check", lost), "Too late")
    await chat.say("Hello")
    await until(lambda: agent.requests and not hermit.gateway.scheduler.runners)
    assert (Turn.objects.get().reply, chat.shown()) == ("Too late", [])
