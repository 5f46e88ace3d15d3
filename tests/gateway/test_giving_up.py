"""A reply that keeps failing ends only if the channel works for others."""

import pytest

from agents.models import Turn
from agents.progress import read_progress
from hermit.gateway.channels import allowance
from hermit.gateway.outbound import calls
from hermit.sdk import RateLimited, RetryLater
from hermit.sdk.testing import until


@pytest.fixture
async def stuck(hermit, chat, monkeypatch):
    """Every try to send "Stuck" raises the first item, and is counted."""
    monkeypatch.setattr(calls, "LONGEST_WAIT", 0.01)
    monkeypatch.setattr(calls, "LONGEST_THROTTLED_WAIT", 0.01)
    monkeypatch.setattr(calls, "OVERLAP_SECONDS", 0)
    errors = [RetryLater("The server answered 500.")]

    async def send(message):
        if errors and "Stuck" in message.text:
            errors.append(errors[0])
            raise errors[0]
        return await chat.send(message)

    chat.options |= {"send": send, "edit": None}
    await hermit.add_agent()
    await hermit.add_channel("chat")
    return errors


def progress():
    return read_progress(Turn.objects.get(text="Stuck").delivery)


async def test_it_is_given_up_across_a_restart(hermit, chat, agent, stuck, monkeypatch):
    await chat.say("Stuck")
    await chat.say("Next")
    await until(lambda: progress().failing_since)
    await chat.say("Hi", "bob")
    await until(lambda: progress().strikes > calls.GIVE_UP_STRIKES)
    await hermit.stop()
    since = progress().failing_since
    monkeypatch.setattr(calls, "GIVE_UP_SECONDS", 0)
    await hermit.start()
    first, *_ = await hermit.finished(3)
    assert (first["status"], progress().failing_since) == ("failed", since)
    assert first["reason"].endswith("while others got their replies. The server answered 500.")
    assert chat.shown() == ["You said: Next"]

    stuck.clear()
    await hermit.ok("POST", f"/api/agents/bot/turns/{first['id']}/retry")
    assert (await hermit.finished(3))[0]["status"] == "answered" and len(agent.requests) == 3


@pytest.mark.parametrize("throttled", [False, True])
async def test_an_outage_or_a_rate_limit_is_waited_out(hermit, chat, stuck, monkeypatch, throttled):
    monkeypatch.setattr(calls, "GIVE_UP_SECONDS", 0)
    await chat.say("Earlier", "bob")
    await hermit.finished()
    if throttled:
        stuck[0] = RateLimited("Too fast.")
    await chat.say("Stuck")
    await until(lambda: len(stuck) > 2)
    if throttled:
        await chat.say("Hi", "bob")
    await until(lambda: len(stuck) > 4 * calls.GIVE_UP_STRIKES)
    stuck.clear()
    assert {turn["status"] for turn in await hermit.finished(2)} == {"answered"}


async def test_so_many_that_the_platform_seems_down_are_given_up_too(
    hermit, chat, stuck, monkeypatch
):
    monkeypatch.setattr(calls, "GIVE_UP_SECONDS", 0)
    monkeypatch.setattr(allowance, "LONGEST_PROBE_WAIT", 0.001)
    monkeypatch.setattr(allowance, "UNDECLARED_PER_SECOND", 1000)
    count, failed = 12, Turn.objects.filter(status="failed")
    for number in range(count):
        await chat.say("Stuck", f"u{number}")
    for number in range(calls.GIVE_UP_STRIKES + 2):
        tries = len(stuck) + 3 * count
        await until(lambda tries=tries: len(stuck) > tries or failed.count() == count)
        assert number or not failed.exists()
        await chat.say("Hi", f"well{number}")
        await until(lambda number=number: chat.shown(f"well{number}"))
    await until(lambda: failed.count() == count)
