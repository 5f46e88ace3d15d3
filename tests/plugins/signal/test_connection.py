import asyncio

import hermit_channel_signal
import pytest
from hermit_channel_signal import connection

from hermit.sdk import NeedsSetup
from hermit.sdk.testing import until
from tests.fakes.signal import ACCOUNT


@pytest.fixture
def quick(monkeypatch):
    for name in ("HEARTBEAT_SECONDS", "LINK_CHECK_SECONDS", "STALL_SECONDS"):
        monkeypatch.setattr(connection, name, 0.02)
    monkeypatch.setattr("hermit_channel_signal.inbox.STORAGE_RETRY_SECONDS", 0.02)


def texts(messages):
    return [message.text for message in messages]


def stall_storage(channel):
    gate, receive = asyncio.Event(), channel.ctx.receive

    async def slow(*messages):
        await gate.wait()
        await receive(*messages)

    channel.ctx.receive = slow
    return gate


@pytest.mark.parametrize("version", ["0.101", "0.102"])
async def test_it_keeps_reading_a_burst_while_storage_is_slow(channel, signal, version):
    signal.version = version
    gate = stall_storage(channel)
    await channel.connect()
    for number in range(500):
        await signal.say(str(number))
    await signal.sockets[0].ping()
    await until(lambda: signal.pongs)
    gate.set()
    assert texts(await channel.received(500)) == list(map(str, range(500)))


async def test_a_long_backlog_arrives_whole_and_in_order(channel, signal):
    for number in range(2000):
        await signal.say(str(number))
    await channel.connect()
    assert texts(await channel.received(2000)) == list(map(str, range(2000)))


async def test_stopping_in_the_middle_of_a_backlog_loses_nothing(channel, signal):
    for number in range(100):
        await signal.say(str(number))
    signal.seconds_per_event = 0.002
    await channel.connect()
    await channel.received()
    await channel.restart()
    await until(lambda: not signal.sockets)
    await signal.say("100")
    assert not signal.dropped
    await channel.connect()
    assert texts(await channel.received(101)) == list(map(str, range(101)))


async def test_what_is_unread_when_it_hangs_up_is_stored(channel, signal):
    await channel.connect()
    for text in "abc":
        await signal.sockets[0].send_json({"envelope": signal.envelope(text)})
    await channel.stop()
    assert texts(channel.ctx.messages) == ["a", "b", "c"]


async def test_messages_wait_at_signal_while_storage_fails(quick, channel, signal):
    await channel.connect()
    channel.ctx.storage_fails = True
    await signal.say("One")
    await until(lambda: channel.errors)
    await signal.say("Two")
    await until(lambda: len(channel.errors) > 3)
    assert (len(signal.waiting), signal.connections) == (1, 1)
    assert "cannot store" in str(channel.errors[-1])
    channel.ctx.storage_fails = False
    assert texts(await channel.received(2)) == ["One", "Two"]


async def test_messages_wait_at_signal_while_storage_stalls(quick, channel, signal):
    gate = stall_storage(channel)
    await channel.connect()
    await signal.say("One")
    await until(lambda: not signal.sockets)
    await signal.say("Two")
    assert len(signal.waiting) == 1
    gate.set()
    assert texts(await channel.received(2)) == ["One", "Two"]


async def test_it_stays_with_a_service_that_cannot_wait_while_storage_fails(quick, channel, signal):
    signal.version = "0.101"
    await channel.connect()
    channel.ctx.storage_fails = True
    await signal.say("One")
    await until(lambda: len(channel.ctx.offered) > 20)
    await signal.restart()
    await until(lambda: signal.connections == 2)
    await signal.say("Two")
    assert not channel.errors
    channel.ctx.storage_fails = False
    assert texts(await channel.received(2)) == ["One", "Two"]


async def test_memory_is_bounded_and_the_gap_shown(quick, channel, signal, monkeypatch):
    monkeypatch.setattr("hermit_channel_signal.inbox.MAX_HELD", 2)
    signal.version = "0.101"
    await channel.connect()
    channel.ctx.storage_fails = True
    for text in "ab":
        await signal.say(text)
    await until(lambda: len(channel.errors) > 1)
    assert not signal.sockets
    channel.ctx.storage_fails = False
    assert "may be missing" in (await until(lambda: channel.ctx.notices))[0]
    assert texts(channel.ctx.messages) == ["a", "b"]


async def test_what_is_lost_by_stopping_without_storage_is_logged(channel, signal, caplog):
    await channel.connect()
    channel.ctx.storage_fails = True
    await signal.say("One")
    await channel.stop()
    assert "Up to 1 Signal messages are lost" in caplog.text


async def test_a_subscription_that_ended_silently_is_renewed(quick, channel, signal, monkeypatch):
    await channel.connect()
    signal.restart_signal_cli()
    await signal.say("Hello")
    assert signal.waiting
    monkeypatch.setattr(connection, "RENEW_SECONDS", 0.1)
    assert texts(await channel.received()) == ["Hello"]
    await channel.stop()
    assert not channel.errors and not channel.ctx.notices


async def test_trouble_in_the_service_is_shown_without_hanging_up(quick, channel, signal):
    await channel.connect()
    signal.fail("broken pipe", path="/v1/accounts")
    await signal.emit(exception={"message": "Untrusted identity"}, envelope={"timestamp": 1})
    await until(lambda: len(channel.ctx.notices) == 2)
    shown = " ".join(channel.ctx.notices)
    assert "broken pipe" in shown and "Untrusted identity" in shown
    assert signal.connections == 1


async def test_a_service_that_is_down_is_tried_at_a_steady_pace(channel, signal):
    for path in ("/v1/about", "/v1/about", f"/v1/receive/{ACCOUNT}"):
        signal.fail("Starting", 503, path=path)
    await channel.connect()
    assert [error.retry_after for error in channel.errors] == [connection.RECONNECT_SECONDS] * 3


async def test_unlinking_is_noticed_in_a_quiet_chat(quick, channel, signal):
    await channel.connect()
    signal.unlink()
    [error] = await until(lambda: channel.errors)
    assert isinstance(error, NeedsSetup)


async def test_unanswered_heartbeats_bring_a_reconnect(quick, hermit, signal, monkeypatch):
    monkeypatch.setattr(hermit_channel_signal, "SILENCE_SECONDS", 0.3)
    signal.answers_pings = False
    await hermit.add_agent()
    await hermit.add_channel("signal", signal.config, status=None)
    await until(lambda: signal.connections > 1)
