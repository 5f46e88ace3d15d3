"""Turns that were running when a process died."""

import asyncio

import pytest

from agents.models import Turn
from agents.progress import read_progress
from hermit.gateway.turns import reruns
from hermit.sdk import ToolStarted
from hermit.sdk.testing import until
from tests.support.notices import APOLOGY


@pytest.fixture
def interrupted(hermit, chat, agent, channel):
    """Gives each user a running turn, and restarts as if it had been killed this often."""

    async def interrupt(times, *steps, users=("ann",)):
        for user in users:
            agent.will(*steps, lambda request: reached.append(request), asyncio.Event())
            await chat.say("Hello", user)
        await until(lambda: len(reached) == len(users))
        await hermit.stop()
        Turn.objects.update(starts=times)
        await hermit.start()

    reached = []
    return interrupt


@pytest.mark.parametrize("times", [2, 3])
async def test_a_later_start_waits_for_a_steady_process(
    hermit, agent, interrupted, monkeypatch, times
):
    monkeypatch.setattr(reruns, "STEADY_SECONDS", 3600)
    await interrupted(times)
    await until(Turn.objects.filter(reason__contains="runs steadily", starts=times).exists)
    assert len(agent.requests) == 1

    monkeypatch.setattr(reruns, "STEADY_SECONDS", 0.05)
    await hermit.restart()
    [turn] = await hermit.finished()
    assert turn["status"] == "answered"


@pytest.mark.parametrize(("times", "steps"), [(4, ()), (3, (ToolStarted("refund"),))])
async def test_starts_are_limited_and_more_so_after_a_tool(
    hermit, chat, agent, interrupted, times, steps
):
    await interrupted(times, *steps)
    [turn] = await hermit.finished()
    assert turn["reason"] == f"It was interrupted {times} times, so it is not run again."
    assert (chat.shown()[-1], len(agent.requests)) == (APOLOGY, 1)
    assert await hermit.ok("POST", "/api/agents/bot/turns/retry") == {"retried": 0}


async def test_a_tool_is_on_record_before_the_agent_goes_on(hermit, chat, agent, channel):
    stored = []
    agent.will(ToolStarted("refund"), lambda _: stored.append(Turn.objects.get().delivery), "Done")
    await chat.say("Hello")
    await hermit.finished()
    assert read_progress(stored[0]).used_tool


async def test_last_starts_run_one_at_a_time(hermit, agent, interrupted, monkeypatch):
    monkeypatch.setattr(reruns, "STEADY_SECONDS", 0)
    monkeypatch.setattr(reruns, "ALONE_RECHECK_SECONDS", 0.01)
    gate = asyncio.Event()
    agent.otherwise = lambda request: [gate, "Done"]
    await interrupted(3, users=("ann", "bob"))
    await until(Turn.objects.filter(reason__contains="runs steadily").exists)
    await until(lambda: agent.running == 1)
    gate.set()
    assert {turn["status"] for turn in await hermit.finished(2)} == {"answered"}


async def test_another_processs_death_starts_the_wait_anew(hermit, interrupted, monkeypatch):
    monkeypatch.setattr(reruns, "STEADY_SECONDS", 3600)
    await interrupted(2)
    waiting = Turn.objects.filter(reason__contains="runs steadily", status="queued")
    await until(waiting.exists)
    scheduler = hermit.gateway.scheduler
    scheduler._reruns._disturbed_at -= 3 * 3600
    scheduler._reruns.see({hermit.gateway.node.id, "a worker"})
    Turn.objects.update(reason="")
    await scheduler.sweep()
    await until(waiting.exists)
