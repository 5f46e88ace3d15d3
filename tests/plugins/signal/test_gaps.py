"""What the operator is told about the times when Hermit was not listening."""

import pytest

from hermit.sdk.testing import until


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("hermit_channel_signal.connection.HEARTBEAT_SECONDS", 0.02)
    monkeypatch.setattr("hermit_channel_signal.gaps.SAVE_SECONDS", 0.02)


async def finding(channel):
    return (await channel.handle.check())[-1]


async def write_while_off(channel, signal):
    await channel.restart()
    await until(lambda: not signal.sockets)
    await signal.say("Hello", ago=5)
    await channel.connect()


async def confirmed(channel):
    return (await finding(channel)).title == "Messages wait while Hermit is down"


@pytest.mark.parametrize("version", ["0.99", "0.101"])
async def test_check_fails_a_service_that_cannot_wait(channel, signal, version):
    signal.version = version
    found = await finding(channel)
    assert (found.ok, found.title) == (False, "Messages are lost while Hermit is down")
    assert version in found.advice and "JSON_RPC_RECEIVE_MODE=manual" in found.advice


async def test_check_claims_that_messages_wait_only_once_one_has(channel, signal):
    await channel.connect()
    await signal.say("At once")
    await channel.received()
    assert "Unless it was started with" in (await finding(channel)).advice
    await write_while_off(channel, signal)
    await until(lambda: confirmed(channel))
    await channel.restart()
    await channel.connect()
    await channel.restart()
    assert await confirmed(channel) and not channel.ctx.notices


async def test_a_service_without_the_manual_mode_is_never_confirmed(channel, signal):
    signal.receive_mode = "on-start"
    await channel.connect()
    await write_while_off(channel, signal)
    await channel.restart()
    assert len(signal.dropped) == 1 and not await confirmed(channel)
    [notice] = channel.ctx.notices
    assert "only if the service has JSON_RPC_RECEIVE_MODE=manual" in notice


async def test_the_backlog_of_a_service_that_was_down_confirms_nothing(channel, signal):
    signal.receive_mode = "on-start"
    signal.fail("Starting", 503, path="/v1/about")
    await channel.connect()
    await signal.say("Hello", ago=60)
    await channel.received()
    await channel.restart()
    assert not await confirmed(channel)


async def test_a_channel_from_before_the_manual_mode_fails_check_until_upgraded(channel, signal):
    channel.ctx.state.values["heard_at"] = 86_400
    signal.receive_mode = "on-start"
    await channel.connect()
    [notice] = await until(lambda: channel.ctx.notices)
    assert "from 1970-01-02 00:00:00 UTC to 2" in notice and "may be missing" in notice
    await write_while_off(channel, signal)
    found = await finding(channel)
    assert not found.ok and "docker run" in found.advice

    signal.receive_mode = "manual"
    await write_while_off(channel, signal)
    await until(lambda: confirmed(channel))


async def test_stopping_with_events_still_arriving_is_shown(channel, signal, monkeypatch):
    monkeypatch.setattr("hermit_channel_signal.connection.QUIET_WAIT_SECONDS", 0)
    for number in range(500):
        await signal.say(str(number), ago=60)
    signal.seconds_per_event = 0.002
    await channel.connect()
    await channel.received()
    await channel.restart()
    await channel.connect()
    await channel.stop()
    [notice] = channel.ctx.notices
    assert "may be missing" in notice


async def test_each_gap_is_shown_once(channel, signal):
    signal.version = "0.101"
    await channel.connect()
    await until(lambda: channel.ctx.state.values)
    assert not channel.ctx.notices
    await signal.restart()
    await until(lambda: channel.ctx.notices)
    await channel.restart()
    await channel.connect()
    await channel.stop()
    assert ["was not listening from" in notice for notice in channel.ctx.notices] == [True] * 2


async def test_a_crash_shows_a_gap_from_the_last_heartbeat(quick, channel, signal):
    await write_while_off(channel, signal)
    await until(lambda: confirmed(channel))
    values = channel.ctx.state.values
    first = values["listening"]
    await until(lambda: values["listening"]["heard_at"] > first["heard_at"])
    while_running = values["listening"]
    await channel.restart()
    values["listening"] = while_running | {"heard_at": 86_400}
    await channel.connect()
    [notice] = await until(lambda: channel.ctx.notices)
    assert "from 1970-01-02 00:00:00 UTC to 2" in notice and "broke off" in notice
    assert not await confirmed(channel)
