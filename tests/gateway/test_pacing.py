import asyncio

import pytest

from agents.models import Turn
from agents.states import Move, Status
from hermit.gateway.bus import Bus
from hermit.gateway.channels.allowance import Chat, Priority
from hermit.gateway.channels.pacing import Pacer
from hermit.gateway.outbound import calls
from hermit.sdk import ChannelHandle, Pace, Rate, RateLimited, RetryLater
from hermit.sdk.testing import until

ANN, BOB = Chat(1, False), Chat(2, False)
AN_HOUR_APART = {"sends_per_second": 1 / 3600, "typing": None, "edit": None}


def held_pacer(seconds, bus=None, **fields):
    pacer = Pacer("channel", bus or Bus())
    pacer.keep_to(ChannelHandle(**fields))
    pacer.failed(pacer.take(Priority.REPLY, ANN), RateLimited("No.", scope="bot"), seconds)
    return pacer


async def waiting(pacer, *arguments):
    task = asyncio.create_task(pacer.wait(*arguments))
    await asyncio.sleep(0)
    return task


async def let_go(pacer):
    pacer.keep_to(ChannelHandle(previews_per_second=1000))
    await pacer.wait(Priority.PAIRING_CODE, BOB)


def pacer_of(hermit):
    running = hermit.gateway.pool.channels.values()
    return next(each.pacer for each in running if each.row.channel_type == "chat")


async def test_calls_go_by_priority_and_then_by_rank():
    pacer, order = held_pacer(600), []

    async def call(priority, rank):
        await pacer.wait(priority, Chat(len(order), False), (0, rank))
        order.append((priority, rank))

    asked = [(priority, rank) for rank in (2, 1) for priority in reversed(Priority)]
    tasks = [asyncio.create_task(call(*each)) for each in asked]
    await asyncio.sleep(0)
    await let_go(pacer)
    await asyncio.gather(*tasks)
    assert order == sorted(asked)


async def test_a_call_that_waits_for_its_retry_or_is_cancelled_is_in_nobodys_way():
    pacer = held_pacer(0.02)
    retry = await waiting(pacer, Priority.REPLY, ANN, (0, 1), 600)
    cancelled = await waiting(pacer, Priority.REPLY, BOB, (0, 2))
    cancelled.cancel()
    assert await pacer.wait(Priority.NOTICE, ANN)
    assert not retry.done() and not pacer.waiting(Priority.REPLY)
    pacer.close()
    assert await retry is None and await pacer.wait(Priority.REPLY, BOB, delay=600) is None


async def test_processes_with_a_queue_share_the_rate():
    bus, fields = Bus(), {"pace": Pace(bot=Rate(1, seconds=1000))}
    alone, sharing, other = (
        held_pacer(0, **fields),
        held_pacer(0, bus, **fields),
        held_pacer(600, bus, **fields),
    )
    queued = await waiting(other, Priority.REPLY, BOB)
    for pacer in (alone, sharing):
        while pacer.take(Priority.REPLY, BOB):
            pass
    assert sharing.soonest(Priority.REPLY, BOB) == pytest.approx(
        2 * alone.soonest(Priority.REPLY, BOB), rel=0.2
    )
    other.close()
    await queued


async def test_a_reply_overtakes_pairing_codes_and_the_rest_wait_stored(hermit, chat, monkeypatch):
    monkeypatch.setattr(calls, "WAITING_CODES", 2)
    chat.options["pace"] = Pace(bot=Rate(1, seconds=3600))
    await hermit.add_agent(access="private")
    await hermit.add_channel("chat")
    await chat.say("Hi")
    await hermit.finished()
    await hermit.set_sender("ann")
    for stranger in "xyz":
        await chat.say("Hi", stranger)
    await until(lambda: Turn.objects.filter(pending=True, trace__contains="Thousands").exists())
    await chat.say("Hello")
    await until(lambda: chat.shown()[-1] == "You said: Hello")
    assert len(chat.messages) == 2 and pacer_of(hermit).waiting(Priority.PAIRING_CODE) == 2


@pytest.mark.parametrize("waiting_codes", [0, 10], ids=["stored", "in memory"])
@pytest.mark.parametrize("way", ["approval", "invitation", "public"])
async def test_someone_who_is_let_in_does_not_wait_for_their_pairing_code(
    hermit, chat, monkeypatch, way, waiting_codes
):
    monkeypatch.setattr(calls, "WAITING_CODES", waiting_codes)
    chat.options["pace"] = Pace(bot=Rate(1, seconds=3600))
    await hermit.add_agent(access="private")
    channel = await hermit.add_channel("chat")
    await chat.say("Hi", "bob")
    await hermit.finished()
    await chat.say("Hi")
    parked = Turn.objects.filter(holder=None, trace__contains="Thousands")
    await until(lambda: parked.exists() or pacer_of(hermit).waiting(Priority.PAIRING_CODE))
    if way == "approval":
        await hermit.set_sender("ann")
    elif way == "public":
        await hermit.ok("PATCH", "/api/agents/bot", {"access": "public"})
    else:
        await chat.say((await hermit.ok("POST", f"{hermit.path(channel)}/invitations"))["code"])
    await chat.say("Hello")
    await until(lambda: "You said: Hello" in chat.shown())
    assert not any("code" in text for text in chat.shown())
    assert "let in before" in Turn.objects.get(sender_id="ann", status="blocked").reason


async def test_an_outage_is_probed_and_then_all_are_answered(hermit, chat, channel, monkeypatch):
    with monkeypatch.context() as long_waits:
        long_waits.setattr("hermit.gateway.channels.allowance.backoff", lambda *_: 600)
        chat.faults += [("send", RetryLater("Down.", retry_after=600))] * 3
        for user in "abc":
            await chat.say("Hi", user)
        await until(lambda: pacer_of(hermit).is_down)
        await chat.say("Hi", "d")
        await until(lambda: Turn.objects.filter(reason__contains="not taking messages").exists())
        assert chat.methods().count("send") == 3
    await hermit.change_channel(channel, config={"greeting": "A change ends every wait."})
    assert [turn["status"] for turn in await hermit.finished(4)] == ["answered"] * 4


async def test_replies_wait_for_the_pace_and_outlast_a_restart(hermit, chat):
    chat.options = {"sends_per_second": 0.001, "send_burst": 2, "typing": None, "edit": None}
    await hermit.add_agent()
    await hermit.add_channel("chat")
    for user in ("ann", "bob", "cat"):
        await chat.say("Hi", user)

    async def one_waits():
        statuses = sorted(turn["status"] for turn in await hermit.turns())
        return statuses == ["answered", "answered", "sending"]

    await until(one_waits)
    await hermit.stop()
    assert len(chat.messages) == 2
    await hermit.start()
    assert [turn["status"] for turn in await hermit.finished(3)] == ["answered"] * 3
    assert len(chat.messages) == 3


async def test_a_reply_that_the_pace_would_make_too_late_expires(hermit, chat):
    chat.options = {"sends_per_second": 1e-6, "typing": None, "edit": None}
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("One")
    await chat.say("Two")
    assert [turn["status"] for turn in await hermit.finished(2)] == ["answered", "expired"]
    assert chat.shown() == ["You said: One"]


async def test_a_reply_that_is_withdrawn_while_it_waits_is_not_sent(hermit, chat):
    chat.options = AN_HOUR_APART
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("One")
    await chat.say("Two")
    pacer = pacer_of(hermit)
    await until(lambda: pacer.waiting(Priority.REPLY))
    Turn.objects.move(Move.CANCEL, Status.STOPPED, trace="")
    await let_go(pacer)
    await until(lambda: not hermit.gateway.scheduler.runners)
    assert chat.shown() == ["You said: One"]
