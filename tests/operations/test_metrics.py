import pytest
from prometheus_client.parser import text_string_to_metric_families

from hermit import runtime
from hermit.operations import counting
from hermit.sdk import Failed
from hermit.sdk.testing import until


async def scrape(hermit):
    families = text_string_to_metric_families(await hermit.ok("GET", "/metrics"))
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


async def test_totals_outlast_a_restart_and_erasure(hermit, chat, agent, channel):
    assert (await scrape(hermit))["hermit_turns_total", "chat", "failed"] == 0
    agent.will(Failed("No."))
    for _ in range(3):
        await chat.say("Hi")
    await hermit.finished(3)
    await hermit.restart()
    await hermit.channel_becomes(channel, "connected")
    [ann] = await hermit.senders()
    await hermit.ok("DELETE", f"/api/agents/bot/senders/{ann['id']}")
    agent.will_pause("Wait")
    await chat.say("Hi")
    samples = await scrape(hermit)
    assert all(name.startswith("hermit_") for name, *_ in samples)
    assert samples["hermit_turns_total", "answered", "chat"] == 2
    assert samples["hermit_turns_total", "chat", "failed"] == 1
    assert samples["hermit_reply_seconds_bucket", "600.0", "chat"] == 2
    assert samples["hermit_reply_seconds_sum", "chat"] > 0
    assert samples["hermit_channels", "chat", "connected"] == 1
    assert samples["hermit_turns_pending",] == 1


@pytest.fixture
def quick_flush(monkeypatch):
    monkeypatch.setattr(counting, "FLUSH_SECONDS", 0.05)


async def test_a_turn_of_another_process_is_not_counted_again(quick_flush, hermit, chat, channel):
    ended = {"id": 1, "agent": "bot", "channel": channel["id"], "conversation": 1, "done": True}
    runtime.gateway().bus.deliver("turn", ended | {"status": "failed"})
    await chat.say("Hi")

    async def counted():
        return (await scrape(hermit))["hermit_turns_total", "answered", "chat"]

    assert await until(counted) == 1
    assert (await scrape(hermit))["hermit_turns_total", "chat", "failed"] == 0


async def test_more_agents_make_no_more_series(hermit, channel):
    before = (await scrape(hermit)).keys()
    await hermit.add_agent("other")
    await hermit.add_channel("chat", {"token": "second:secret"}, agent="other")
    assert (await scrape(hermit)).keys() == before
