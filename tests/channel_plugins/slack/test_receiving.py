import time

import pytest

from channel_plugins.slack import catch_up, connection, inbox, manifest, webhook
from hermit.sdk import HttpError, Request
from hermit.sdk.testing import Harness, until
from tests.fakes.slack import ANN, BOB, BOT, DM, GENERAL


@pytest.fixture
async def plugin(slack, monkeypatch):
    monkeypatch.setattr(connection, "SHORTEST_LIFE_SECONDS", 0)
    async with Harness(manifest, {**slack.config(), **slack.config(events=True)}) as harness:
        await harness.connect()
        yield harness


def test_slacks_published_signature_verifies_for_five_minutes():
    """The example in Slack's "Verifying requests from Slack"."""
    body = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow"
        b"&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner"
        b"&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands"
        b"%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
        b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    headers = {
        "x-slack-request-timestamp": "1531420618",
        "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    request, secret = Request("POST", "/", headers, {}, body), "8f742231b10e8888abcd99yyyzzz85a5"
    webhook.authenticate(request, secret, 1531420618 + 300)
    for offset in (301, -301):
        with pytest.raises(HttpError, match="five minutes"):
            webhook.authenticate(request, secret, 1531420618 + offset)


async def test_url_verification_needs_a_fresh_signature(slack, plugin):
    body = b'{"type": "url_verification", "challenge": "abc"}'
    fresh = await plugin.request("POST", "/events", body, headers=slack.sign(body))
    assert (fresh.status, fresh.body) == (200, b'{"challenge":"abc"}')
    for headers in ({}, slack.sign(body, time.time() - 400)):
        assert (await plugin.request("POST", "/events", body, headers=headers)).status == 401


async def test_an_envelope_is_acknowledged_only_once_stored(slack, plugin):
    plugin.ctx.storage_fails = True
    await slack.say("Hi")
    await until(lambda: len(plugin.ctx.offered) > 1)
    assert not slack.acked
    plugin.ctx.storage_fails = False
    await until(lambda: slack.acked)
    assert [message.text for message in plugin.ctx.messages] == ["Hi"]


async def test_a_slow_name_holds_up_neither_the_acknowledgement_nor_the_order(
    slack, plugin, monkeypatch
):
    await slack.say("First")
    await plugin.received()
    monkeypatch.setattr(inbox, "NAME_SECONDS", 0.05)
    slack.hold("users.info")
    await slack.say(f"Second, <@{BOB}>")
    await slack.say("Third")
    texts = [message.text for message in await plugin.received(3)]
    assert texts == ["First", f"Second, @{BOB}", "Third"]
    await until(lambda: not slack.unacked)


async def test_a_refused_name_is_not_asked_for_again(slack, plugin):
    slack.scopes.remove("users:read")
    for count in (1, 2):
        await slack.say("Hi")
        assert (await plugin.received(count))[-1].sender.id == ANN
    assert len(slack.called("users.info")) == 1


async def test_a_forwarded_message_is_quoted(slack, plugin):
    shared = {"is_share": True, "author_id": BOB, "author_name": "Bob", "text": "a &amp; b"}
    await slack.say(f"Is <@{BOT}> right?", attachments=[shared])
    [message] = await plugin.received()
    assert message.text == "Is @hermit right?"
    assert (message.quoted.sender.id, message.quoted.text) == (BOB, "a & b")


@pytest.mark.parametrize("reason", ["warning", "refresh_requested"])
async def test_a_refresh_opens_the_next_socket_before_the_old_one_closes(slack, plugin, reason):
    await slack.disconnect(reason)
    await until(lambda: len(slack.sockets) == 2)
    late = {"envelope_id": "late", "type": "events_api"}
    await slack.sockets[0].send_json({**late, "payload": slack.payload(slack.message("Old"))})
    await until(lambda: "late" in slack.acked)
    await slack.drop()
    await slack.say("New")
    assert [message.text for message in await plugin.received(2)] == ["Old", "New"]
    assert slack.connections == 2 and not plugin.errors and not plugin.ctx.notices


async def test_a_second_program_on_the_same_token_is_pointed_out(slack, plugin):
    async with Harness(manifest, slack.config()) as second:
        await second.connect()
        assert "2 connections" in second.ctx.notices[0]


async def test_a_broken_frame_blocks_nothing(slack, plugin):
    await slack.sockets[0].send_str("[not json")
    await slack.say("Hi")
    await plugin.received()
    assert slack.connections == 1 and len(plugin.ctx.notices) == 1


async def test_a_dropped_socket_is_opened_again(slack, channel, hermit):
    await slack.drop()
    await slack.say("Hi")
    await hermit.finished()
    assert slack.shown() == ["You said: Hi"]


async def test_health_follows_answered_pings(slack, hermit, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.02)
    async with Harness(manifest, slack.config()) as harness:
        await harness.connect()
        await until(lambda: harness.readies > 3)
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.3)
    slack.answers_pings = False
    shown = []  # asking could miss it: each connection lasts only as long as the silence
    hermit.gateway.bus.subscribe("channel", lambda change: shown.append(change.get("status")))
    await hermit.add_agent()
    await hermit.add_channel("slack", slack.config(), status=None)
    await until(lambda: "connected" in shown and slack.connections > 2)


async def test_socket_mode_turned_off_is_named(slack, channel, hermit):
    await slack.disconnect("link_disabled")
    assert "turned off" in (await hermit.channel_becomes(channel, "needs_setup"))["error"]


async def test_an_uninstalled_app_does_not_look_healthy(slack, channel, hermit):
    slack.revoke()
    await slack.emit(slack.payload({"type": "app_uninstalled"}))
    await hermit.channel_becomes(channel, "needs_setup")
    await until(lambda: not slack.sockets)


async def test_a_revoked_app_token_is_named(slack, channel, hermit):
    slack.app_token += "-new"
    await slack.drop()
    assert "app-level token" in (await hermit.channel_becomes(channel, "needs_setup"))["error"]


async def test_what_slack_gave_up_on_is_read_from_history(slack):
    root = await slack.say("From before the channel existed", channel=GENERAL, heard=False)
    async with Harness(manifest, slack.config()) as plugin:
        await plugin.connect()
        await until(lambda: plugin.ctx.state.values)
        await slack.say("Heard live")
        await plugin.received()
        await plugin.restart()
        await slack.say("One", heard=False)
        await slack.say("Two", heard=False)
        await slack.say(f"<@{BOT}> Three", channel=GENERAL, thread_ts=root, heard=False)
        slack.fail("conversations.history", 429)
        await plugin.connect()
        messages = await plugin.received(4)
    assert [it.text for it in messages if it.session == DM] == ["Heard live", "One", "Two"]
    [reply] = [it for it in messages if it.group]
    assert (reply.session, reply.text, reply.mentioned) == (f"{GENERAL}:{root}", "Three", True)


async def test_a_gap_that_cannot_be_filled_is_shown(slack, plugin):
    await until(lambda: plugin.ctx.state.values)
    await plugin.restart()
    await until(lambda: not slack.sockets)
    slack.fail("users.conversations", "missing_scope")
    await plugin.connect()
    assert "may be missing" in (await until(lambda: plugin.ctx.notices))[0]


async def test_a_gap_is_filled_from_short_pages_and_after_an_outage(slack, plugin, monkeypatch):
    await until(lambda: plugin.ctx.state.values)
    await plugin.restart()
    monkeypatch.setattr(catch_up, "ATTEMPTS", 1)
    monkeypatch.setattr(catch_up, "MARK_SECONDS", 0.02)
    slack.longest_page = 1
    root = await slack.say("One", channel=GENERAL, heard=False)
    for text in ("Two", "Three"):
        await slack.say(text, channel=GENERAL, thread_ts=root, heard=False)
    for text in ("Four", "Five"):
        await slack.say(text, heard=False)
    slack.fail("conversations.history", 503)
    await plugin.connect()
    texts = [message.text for message in await plugin.received(5)]
    assert texts == ["One", "Two", "Three", "Four", "Five"]


async def test_a_threads_history_is_read_from_short_pages(slack, plugin):
    slack.longest_page = 2
    root = await slack.say("Root", channel=GENERAL, heard=False)
    for text in "abc":
        await slack.say(text, channel=GENERAL, thread_ts=root, heard=False)
    await slack.say(f"<@{BOT}> Sum up", channel=GENERAL, thread_ts=root)
    asked = await until(lambda: [it for it in plugin.ctx.messages if it.mentioned])
    history = await plugin.handle.thread_history(asked[0].address)
    assert [remark.text for remark in history] == ["Root", "a", "b", "c"]
