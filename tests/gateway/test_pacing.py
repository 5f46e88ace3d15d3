from types import SimpleNamespace

import pytest

from agents.models import Turn
from agents.states import Move, Status
from hermit.gateway.channels import pacing
from hermit.gateway.outbound import calls
from hermit.sdk import ChannelHandle
from hermit.sdk.testing import until

PACED = ChannelHandle(sends_per_second=2, send_burst=3, previews_per_second=1000)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_burst_goes_at_once_and_the_rest_at_the_pace(clock):
    pacer = pacing.Pacer()
    assert [pacer.reserve_send(PACED) for _ in range(5)] == [0, 0, 0, 0.5, 1]
    clock.now += 60
    assert [pacer.reserve_send(PACED) for _ in range(4)] == [0, 0, 0, 0.5]


def test_with_no_declared_pace_nothing_waits(clock):
    pacer = pacing.Pacer()
    assert not any(pacer.reserve_send(ChannelHandle()) for _ in range(1000))


def test_previews_count_and_give_way_to_replies(clock):
    pacer = pacing.Pacer()
    assert pacer.may_preview(PACED) and not pacer.may_preview(PACED)
    assert [pacer.reserve_send(PACED) for _ in range(3)] == [0, 0, 0.5]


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


async def test_a_reply_that_is_withdrawn_while_it_waits_is_not_sent(hermit, chat, monkeypatch):
    async def withdraw(event, seconds):
        Turn.objects.move(Move.CANCEL, Status.STOPPED, trace="")

    monkeypatch.setattr(calls, "wait_for", withdraw)
    chat.options = {"sends_per_second": 0.001, "typing": None, "edit": None}
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("One")
    await chat.say("Two")
    assert [turn["status"] for turn in await hermit.finished(2)] == ["answered", "stopped"]
    await until(lambda: not hermit.gateway.scheduler.runners)
    assert chat.shown() == ["You said: One"]
