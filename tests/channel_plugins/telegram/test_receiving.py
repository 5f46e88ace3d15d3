import asyncio
import itertools
import time

import aiohttp
import pytest

from channel_plugins.telegram import connection, manifest, webhook
from hermit.sdk.testing import Harness, until
from tests.support.ports import reserved_port


@pytest.fixture
def watchful(monkeypatch):
    monkeypatch.setattr(webhook, "WATCH_SECONDS", 0.02)


async def test_a_restart_costs_one_call_before_the_reply(hermit, telegram, connect, mode):
    await connect(mode=mode)
    await hermit.stop()
    await until(lambda: not telegram.polls_open)
    telegram.calls.clear()
    telegram.say("While you were away")
    await hermit.start()
    await hermit.finished()
    assert telegram.shown() == ["You said: While you were away"]
    receiving = "getUpdates" if mode == "polling" else "setWebhook"
    assert {call.method for call in telegram.calls} <= {receiving, "sendMessage"}


async def test_hanging_polls_show_although_sends_work(hermit, telegram, connect, monkeypatch):
    monkeypatch.setattr(connection, "POLL_SECONDS", 0)
    monkeypatch.setattr(connection, "GRACE_SECONDS", 0.3)
    channel = await connect()
    holds = [telegram.hold("getUpdates") for _ in range(200)]
    assert "in time" in (await hermit.channel_becomes(channel, "retrying"))["error"]
    telegram.say("Anyone?")
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "101", "text": "Ping"})
    await hermit.finished()
    assert (await hermit.ok("GET", hermit.path(channel)))["runtimeStatus"] == "retrying"

    monkeypatch.setattr(connection, "POLL_SECONDS", 25)
    for hold in holds:
        hold.release.set()
    await hermit.channel_becomes(channel, "connected")
    await hermit.finished(2)
    assert telegram.shown() == ["Ping", "You said: Anyone?"]


@pytest.mark.parametrize("status", [400, 404, 409, 429, 502])
async def test_a_failed_poll_is_repeated(hermit, telegram, connect, status):
    telegram.fail("getUpdates", status)
    telegram.cut("getUpdates")
    telegram.say("Hello")
    await connect()
    await hermit.finished()
    assert telegram.shown() == ["You said: Hello"]


async def test_update_ids_may_start_again(hermit, telegram, connect, monkeypatch):
    monkeypatch.setattr(connection, "POLL_SECONDS", 0)
    await connect()
    for number, first_id in enumerate((900, 7, 900), 1):
        telegram.update_ids = itertools.count(first_id)
        telegram.say(f"Week {number}")
        await hermit.finished(number)
        await until(lambda: not telegram.pending and not telegram.calls[-1].params.get("offset"))
    assert len(telegram.shown()) == 3


async def test_a_redelivery_is_answered_once(hermit, telegram, connect, mode):
    await connect(mode=mode)
    update = {"update_id": 5, "message": telegram.message("Once")}
    for _ in range(3):
        telegram.push(update)
        await until(lambda: not telegram.pending)
    await hermit.finished()
    assert telegram.shown() == ["You said: Once"]


async def test_noise_and_poison_block_nothing(hermit, telegram, connect, mode):
    await connect(mode=mode)
    telegram.push({"edited_message": telegram.message("Edited")})
    telegram.push({"my_chat_member": {}})
    telegram.say(pinned_message=telegram.message("Pinned"))
    telegram.push({"message": 7})
    telegram.say("Bad", entities=[{"type": "mention"}])
    telegram.push({"message": telegram.message() | {"text": ["no string"]}})
    telegram.say("Fine")
    await until(lambda: not telegram.pending)
    assert [turn["text"] for turn in await hermit.finished()] == ["Fine"]


async def test_toggling_leaves_one_poll_and_one_reply(hermit, telegram, connect):
    channel = await connect()
    for enabled in (False, True) * 5:
        await hermit.change_channel(channel, enabled=enabled)
    await hermit.channel_becomes(channel, "connected")
    await until(lambda: telegram.polls_open == 1)
    telegram.calls.clear()
    telegram.say("Hello")
    await hermit.finished()
    assert telegram.shown() == ["You said: Hello"]
    assert 409 not in [call.status for call in telegram.calls]


async def test_polling_removes_an_old_webhook_and_keeps_its_backlog(telegram):
    telegram.set_webhook("https://old.example/private-path")
    telegram.say("Waiting")
    async with Harness(manifest, telegram.config()) as channel:
        await channel.connect()
        assert [message.text for message in await channel.received()] == ["Waiting"]
        [notice] = channel.ctx.notices
    assert "old.example" in notice and "private-path" not in notice


async def test_another_poller_is_shown_and_not_fought(hermit, telegram, connect):
    channel = await connect()
    await until(lambda: telegram.polls_open)
    before = len(telegram.called("getUpdates"))

    async def rival():
        url = f"{telegram.url}/bot{telegram.token}/getUpdates?timeout=49"
        while True:
            async with aiohttp.request("GET", url):
                pass

    def ours():
        return [c for c in telegram.called("getUpdates")[before:] if c.params["timeout"] != "49"]

    began, task = time.monotonic(), asyncio.create_task(rival())
    try:
        row = await hermit.channel_becomes(channel, "retrying")
        await until(lambda: len(ours()) >= 5)
        assert time.monotonic() - began > 0.4  # five doubling waits, from 0.02 s
        assert "another program is polling" in row["error"]
        assert all(call.params["timeout"] for call in ours()), "An instant poll would look well."
    finally:
        task.cancel()
        await asyncio.wait([task])
    telegram.say("Alone again")
    await hermit.channel_becomes(channel, "connected")


async def test_a_takeover_is_shown_until_the_operator_takes_the_bot_back(
    hermit, telegram, connect, watchful, mode
):
    channel = await connect(mode=mode)
    telegram.set_webhook("https://other.example/private-path")
    error = (await hermit.channel_becomes(channel, "retrying"))["error"]
    assert "taken over" in error and "other.example" in error and "private-path" not in error
    looks = len(telegram.called("getWebhookInfo"))
    await until(lambda: len(telegram.called("getWebhookInfo")) > looks + 2)
    assert "other.example" in telegram.webhook["url"]

    telegram.say("Hello")
    for enabled in (False, True):
        await hermit.change_channel(channel, enabled=enabled)
    await hermit.finished()
    assert telegram.shown() == ["You said: Hello"]


async def test_a_removed_webhook_is_set_again(hermit, telegram, connect, watchful):
    await connect(mode="webhook")
    telegram.set_webhook("")
    telegram.say("Hello")
    await hermit.finished()
    assert telegram.shown() == ["You said: Hello"]


async def test_an_unreachable_webhook_is_shown(hermit, telegram, connect, watchful, settings):
    settings.HERMIT_PUBLIC_URL = f"http://127.0.0.1:{reserved_port()}"
    channel = await connect(mode="webhook")
    telegram.say("Hello")
    assert "Connection refused" in (await hermit.channel_becomes(channel, "retrying"))["error"]
    telegram.pending.clear()
    await hermit.channel_becomes(channel, "connected")


@pytest.mark.parametrize("public_url", ["", "http://hermit.example"])
async def test_a_webhook_needs_a_public_url(hermit, connect, settings, public_url):
    settings.HERMIT_PUBLIC_URL = public_url
    error = (await connect(mode="webhook", status="error"))["error"]
    assert "HERMIT_PUBLIC_URL" in error and "polling" in error


async def test_the_webhook_secret_belongs_to_one_channel(hermit, telegram, connect):
    channel = await connect(mode="webhook")
    old_secret = telegram.webhook["secret"]
    await hermit.ok("DELETE", hermit.path(channel))
    await hermit.add_channel("telegram", telegram.config(mode="webhook"))
    url, secret = telegram.webhook["url"], telegram.webhook["secret"]

    async def post(secret, body):
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
        return (await hermit.call("POST", url, token="", headers=headers, data=body)).status

    assert [await post(given, b"{}") for given in ("", old_secret, secret)] == [401, 401, 200]
    assert await post(secret, b"{") == 400


async def test_changing_the_mode_loses_nothing(hermit, telegram, connect):
    channel = await connect()
    for number, mode in enumerate(("webhook", "polling"), 1):
        telegram.say(mode)
        await hermit.change_channel(channel, config=telegram.config(mode=mode))
        await hermit.channel_becomes(channel, "connected")
        await hermit.finished(number)
        assert bool(telegram.webhook) == (mode == "webhook")
    assert telegram.shown() == ["You said: webhook", "You said: polling"]
