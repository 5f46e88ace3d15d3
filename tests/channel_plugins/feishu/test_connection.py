from unittest.mock import Mock

import pytest

from channel_plugins.feishu import connection, frames, inbox
from hermit.sdk import NeedsSetup, RetryLater
from hermit.sdk.testing import until
from tests.fakes.feishu import GROUP, encode_frame


def test_a_ping_has_the_bytes_that_the_official_sdk_writes():
    assert frames.ping(33554678).hex() == "0800100018f681801020002a0c0a0474797065120470696e67"


async def test_fragments_are_joined_and_acknowledged_once(channel, feishu):
    await channel.connect()
    await feishu.emit(feishu.event("长" * 5000), fragments=3)
    assert (await channel.received())[0].text == "长" * 5000
    await until(lambda: not feishu.unacknowledged)
    assert feishu.acks == [200]


async def test_broken_frames_block_nothing(channel, feishu):
    await channel.connect()
    [socket] = await until(lambda: feishu.sockets)
    headers = {"type": "event", "message_id": "x"}
    await socket.send_bytes(b"\xff\xff")
    await socket.send_bytes(encode_frame(1, headers, b"{"))
    await socket.send_bytes(encode_frame(1, {**headers, "sum": 10**9, "seq": 0}))
    await feishu.say("Hello")
    await channel.received()
    assert len(channel.ctx.notices) == 3 and not channel.errors


async def test_pongs_are_health_and_silence_reconnects(channel, feishu, monkeypatch):
    feishu.ping_seconds = 0.02
    await channel.connect()
    await until(lambda: channel.readies > 3)
    monkeypatch.setattr(connection, "PONG_SECONDS", 0.05)
    feishu.answers_pings = False
    await until(lambda: feishu.connections > 1)
    assert "pings" in str(channel.errors[0])


async def test_a_ping_that_is_never_answered_is_no_health(channel, feishu, monkeypatch):
    monkeypatch.setattr(connection, "PONG_SECONDS", 0.01)
    feishu.answers_pings = False
    ready = Mock()
    with pytest.raises(RetryLater, match="stopped answering pings"):
        await channel.handle.connect(ready)
    assert ready.call_count == 1  # For opening the socket.
    await until(lambda: not feishu.sockets)


async def test_an_internal_error_is_told_from_a_wrong_secret(channel, feishu):
    feishu.fail("endpoint", 1000040343, status=200)
    await channel.connect()
    await channel.restart()
    feishu.revoke()
    with pytest.raises(NeedsSetup):
        await channel.connect()


async def test_a_slow_look_up_costs_the_quotation_and_not_the_order(channel, feishu, monkeypatch):
    monkeypatch.setattr(inbox, "LOOKUP_SECONDS", 0.2)
    await channel.connect()
    feishu.hold("get")
    await feishu.say("One", parent_id="om_slow")
    await feishu.say("Two")
    assert [(m.text, m.quoted) for m in await channel.received(2)] == [("One", None), ("Two", None)]


async def test_names_are_not_asked_for_again_without_the_permission(channel, feishu):
    feishu.scopes -= {"contact:user.basic_profile:readonly", "im:chat:read"}
    await channel.connect()
    for text in ("One", "Two"):
        await feishu.say(text, GROUP)
    assert [message.sender.name for message in await channel.received(2)] == ["", ""]
    assert len(feishu.called("names")) == len(feishu.called("chat")) == 1
