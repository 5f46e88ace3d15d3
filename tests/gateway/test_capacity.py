"""Turns wait, stored, when there is no room for them."""

import asyncio

from agents.models import Turn
from hermit import descriptors
from hermit.gateway.claim import Parked
from hermit.gateway.turns import prompt, queues
from hermit.sdk.testing import until


async def test_calls_keep_within_the_descriptors_and_leave_room_for_other_agents(
    hermit, chat, agent, channel, monkeypatch
):
    monkeypatch.setattr(descriptors, "limit", lambda: 10 * queues.DESCRIPTORS_PER_CALL)
    gate, peaks = asyncio.Event(), []
    agent.otherwise = lambda request: [lambda _: peaks.append(agent.running), gate, "Done"]
    await asyncio.gather(*(chat.say("Hi", f"u{user}") for user in range(30)))
    await until(lambda: agent.running == 10)
    assert Turn.objects.filter(status="queued").count() == 20

    await hermit.add_agent("other")
    await hermit.add_channel("chat", {"token": "second-bot:secret"}, agent="other")
    agent.will("At once")
    await chat.say("Hi", "bob")
    await until(lambda: chat.shown("bob") == ["At once"])
    gate.set()
    assert {turn["status"] for turn in await hermit.finished(30)} == {"answered"}
    assert max(peaks) == 10


async def test_a_turn_that_is_put_back_makes_room_for_the_next(hermit, chat, monkeypatch):
    gate, prepare = asyncio.Event(), prompt.prepare

    async def park_the_first(claim, *arguments):
        if claim.turn.text == "First":
            await gate.wait()
            await hermit.change_channel(first, enabled=False)
            raise Parked("Waiting for the channel.")
        return await prepare(claim, *arguments)

    monkeypatch.setattr(prompt, "prepare", park_the_first)
    await hermit.add_agent(maxConcurrentTurns=1)
    first = await hermit.add_channel("chat")
    await hermit.add_channel("chat", {"token": "second-bot:secret"})
    await chat.say("First", ctx=chat.contexts[0])
    await chat.say("Second", "bob")
    gate.set()
    await until(lambda: chat.shown("bob") == ["You said: Second"])
