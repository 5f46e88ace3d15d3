import asyncio
from dataclasses import replace

import pytest

from agents.models import Channel, Conversation, Notice, Turn
from agents.writes import new_revision
from hermit.gateway.channels import running
from hermit.sdk import NeedsSetup, Refused, RetryLater
from hermit.sdk.testing import until


async def test_toggling_leaves_one_connection(hermit, chat, channel):
    for _ in range(5):
        assert (await hermit.change_channel(channel, enabled=False))["runtimeStatus"] == "disabled"
        assert chat.connections == 0
        await hermit.change_channel(channel, enabled=True)
    await asyncio.gather(*(hermit.change_channel(channel, config={}) for _ in range(5)))
    await hermit.channel_becomes(channel, "connected")
    assert chat.connections == 1


async def test_a_new_label_does_not_restart_the_channel(hermit, chat, channel):
    assert (await hermit.change_channel(channel, label="Support"))["label"] == "Support"
    assert len(chat.contexts) == 1


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (NeedsSetup("Revoked."), "needs_setup"),
        (Refused("Turn on the intent."), "error"),
        (RetryLater("Down.", retry_after=600), "retrying"),
    ],
)
async def test_errors_are_classed_by_what_to_do_next(hermit, chat, error, status):
    await hermit.add_agent()
    chat.faults.append(("connect", error))
    row = await hermit.add_channel("chat", status=status)
    assert row["error"] == str(error)
    assert chat.methods() == ["connect"]


async def test_a_failing_connection_is_retried_until_it_works(hermit, chat):
    await hermit.add_agent()
    chat.faults += [("connect", OSError("reset"))] * 3
    assert (await hermit.add_channel("chat"))["error"] is None


async def test_a_silent_connection_is_replaced(hermit, chat):
    chat.options["silence_limit"] = 0.05
    chat.faults += [("connect", None), ("connect", RetryLater("Second try.", retry_after=600))]
    await hermit.add_agent()
    row = await hermit.add_channel("chat", status=None)
    await until(lambda: Channel.objects.get(id=row["id"]).error == "Second try.")
    assert chat.connections == 0


async def test_a_plugin_that_hangs_on_start_is_shown_and_started_again(
    hermit, chat, register, monkeypatch
):
    monkeypatch.setattr(running, "START_SECONDS", 0.05)
    starts = [lambda config, ctx: asyncio.Future()]
    register(replace(chat.manifest, key="stuck", start=lambda *given: starts[-1](*given)))
    await hermit.add_agent()
    channel = await hermit.add_channel("stuck", status="retrying")
    assert "did not start" in channel["error"]
    assert await hermit.ok("GET", "/health") == {
        "status": "degraded",
        "problems": ["channel-start"],
    }
    starts.append(chat.manifest.start)
    await hermit.channel_becomes(channel, "connected")
    assert await hermit.ok("GET", "/health") == {"status": "ok"}


async def test_a_change_made_by_another_process_is_noticed(hermit, chat, channel):
    with new_revision() as revision:
        Channel.objects.filter(id=channel["id"]).update(enabled=False, revision=revision)
    await until(lambda: chat.connections == 0)


async def test_deleting_an_agent_stops_and_erases_everything(hermit, chat, agent, channel):
    agent.will_pause("Half")
    await chat.say("Hello")
    await until(lambda: agent.running)
    await hermit.ok("DELETE", "/api/agents/bot")
    await until(lambda: agent.cancelled)
    assert chat.connections == 0
    assert not any(model.objects.exists() for model in (Channel, Conversation, Turn))


async def test_activity_and_notices_reach_the_row_in_bounded_space(hermit, chat, channel):
    await chat.say("Hello")
    await until(lambda: Channel.objects.get(id=channel["id"]).last_sent_at)
    assert (await hermit.ok("GET", hermit.path(channel)))["lastInboundAt"]
    for number in range(25):
        chat.contexts[0].notice(f"Gap {number}")
        await until(lambda text=f"Gap {number}": Notice.objects.filter(text=text).exists())
    assert Notice.objects.count() == 20


async def test_an_edit_does_not_undo_switching_off_meanwhile(hermit, chat, channel, register):
    trying, answer = asyncio.Event(), asyncio.Event()

    async def slowly(config, http):
        trying.set()
        await answer.wait()
        return await chat.manifest.verify(config, http)

    register(replace(chat.manifest, verify=slowly))
    edit = asyncio.create_task(hermit.change_channel(channel, config={"greeting": "Ahoy"}))
    await trying.wait()
    await hermit.change_channel(channel, enabled=False)
    answer.set()
    row = await edit
    assert (row["enabled"], row["runtimeStatus"]) == (False, "disabled")
    assert row["config"]["greeting"] == "Ahoy"
