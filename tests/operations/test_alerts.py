import asyncio

import pytest
from aiohttp import web
from django.db.models import F
from standardwebhooks import Webhook

from agents.models import Channel, Outage, Turn
from hermit.operations import services
from hermit.operations.alerts import outbox, watch
from hermit.operations.models import Alert, AlertSettings, Incident
from hermit.orm import run_orm
from hermit.sdk import Failed, Refused
from hermit.sdk.testing import FakeServer, until


class Receiver(FakeServer):
    def __init__(self):
        self.secret, self.failures, self.ids, self.events = "", 0, [], []

    async def handle(self, request):
        event = Webhook(self.secret).verify(await request.read(), dict(request.headers))
        self.ids.append(request.headers["webhook-id"])
        if self.failures:
            self.failures -= 1
            return web.Response(status=503)
        self.events.append(event)
        return web.Response(status=204)

    @property
    def types(self):
        return [event["type"] for event in self.events]


@pytest.fixture(autouse=True)
def watchful(monkeypatch):
    monkeypatch.setattr(services, "WATCH_SECONDS", 0.1)


@pytest.fixture
async def receiver(hermit):
    async with Receiver() as server:
        changed = await hermit.ok("PATCH", "/api/settings/alerts", {"webhookUrl": server.url})
        server.secret = changed["webhookSecret"]
        yield server


async def to_chat(hermit, channel, **more):
    chat = {"channelId": channel["id"], "to": "ops"}
    await hermit.ok("PATCH", "/api/settings/alerts", {"chat": chat, **more})


def set_status(channel, status, error=""):
    Channel.objects.filter(id=channel["id"]).update(runtime_status=status, error=error)


async def stay_down(*channels, error="No route."):
    for channel in channels:
        set_status(channel, "retrying", error)
    await until(lambda: Incident.objects.count() == len(channels))
    Incident.objects.update(since=F("since") - 301)


async def test_a_channel_that_stays_down_is_told_once_and_again_when_it_recovers(
    hermit, channel, receiver
):
    await stay_down(channel)
    await until(lambda: receiver.events)
    assert not await run_orm(watch.look)
    await hermit.restart()  # which connects it again
    await until(lambda: len(receiver.events) == 2)
    assert receiver.types == ["channel.down", "channel.recovered"]
    down, up = (event["data"] for event in receiver.events)
    assert down["text"] == "bot on Chat is down. No route."
    assert down["items"][0]["channelId"] == channel["id"]
    assert up["text"] == "bot on Chat is connected again."


async def test_a_brief_drop_raises_nothing(hermit, channel, receiver):
    set_status(channel, "retrying")
    await until(Incident.objects.exists)
    set_status(channel, "connected")
    await until(lambda: not Incident.objects.exists())
    assert not Alert.objects.exists()


async def test_an_outage_is_one_message_in_which_errors_stay_text(hermit, chat, channel):
    other = await hermit.add_channel("chat", {"token": "second:secret"})
    await to_chat(hermit, other)
    await stay_down(channel, other, error="*a*")
    await until(lambda: chat.shown("ops"))
    await hermit.finished()
    assert Alert.objects.count() == 1
    assert "".join(chat.shown("ops")).count("bot on Chat is down. *a*") == 2


async def test_a_refused_webhook_is_retried_in_order_under_one_id(hermit, channel, receiver):
    receiver.failures = 10**6
    await stay_down(channel)
    await until(lambda: len(receiver.ids) >= 2)
    await hermit.restart()
    await until(lambda: Alert.objects.count() == 2)
    assert (await hermit.ok("GET", "/api/alerts"))[1]["error"] == "The webhook answered 503."
    receiver.failures = 0
    await until(lambda: len(receiver.events) == 2)
    assert receiver.types == ["channel.down", "channel.recovered"]
    assert len(set(receiver.ids)) == 2


async def test_an_alert_is_given_up_in_the_end(hermit, channel, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "LIFETIME", 0)
    receiver.failures = 10**6
    await stay_down(channel)
    await until(Alert.objects.filter(status="failed").exists)


@pytest.mark.parametrize(("answer", "status"), [(503, "failed"), (204, "sent")])
async def test_an_alert_that_is_given_up_during_an_attempt_does_not_wait_again(
    hermit, monkeypatch, answer, status
):
    path = "/api/settings/alerts"
    monkeypatch.setattr(services.Alerts, "_send", lambda *_: asyncio.sleep(0))

    class SwitchesOff(FakeServer):
        async def handle(self, request):
            await hermit.ok("PATCH", path, {"webhookUrl": None})
            return web.Response(status=answer)

    async with SwitchesOff() as server:
        await hermit.ok("PATCH", path, {"webhookUrl": server.url})
        Alert.objects.create(type="test", text="Hi", destination="webhook")
        assert await run_orm(lambda: outbox.send_next("webhook"))
    assert Alert.objects.get().status == status


async def test_turns_that_keep_failing(hermit, chat, agent, channel, receiver):
    for count, fails in enumerate([True, True, False, True, True], 1):
        if fails:
            agent.will(Failed("Out of credit."))
        await chat.say("Hi")
        await hermit.finished(count)
    assert not await run_orm(watch.look)
    assert not Alert.objects.exists()
    agent.will(Failed("Out of credit."))
    await chat.say("Hi")
    await until(lambda: receiver.events)
    text = "bot failed to answer its last 3 messages. Out of credit."
    assert receiver.events[0]["data"]["text"] == text
    for _ in range(3):
        await chat.say("Hi")
    await until(lambda: receiver.types == ["turns.failing", "turns.recovered"])


async def test_an_alert_that_fails_raises_no_other(hermit, chat, channel):
    await to_chat(hermit, channel, failures=1)
    chat.faults.append(("send", Refused("The bot is blocked.")))
    await hermit.ok("POST", "/api/alerts/test")
    await hermit.finished()
    assert not await run_orm(watch.look)
    [alert] = await hermit.ok("GET", "/api/alerts")
    assert alert["status"] == "failed" and "The bot is blocked." in alert["error"]
    assert Turn.objects.count() == 1


async def test_processes_that_look_at_once_raise_one_alert(hermit, channel, receiver):
    await stay_down(channel)
    await asyncio.gather(*(run_orm(watch.look) for _ in range(4)))
    assert Alert.objects.count() == 1


async def test_settings(hermit, channel, receiver):
    [sent] = await hermit.ok("POST", "/api/alerts/test")
    assert (sent["status"], receiver.types) == ("sent", ["test"])
    again = await hermit.ok("PATCH", "/api/settings/alerts", {"webhookUrl": receiver.url})
    assert again["webhookSecret"] is None
    assert receiver.secret not in str(await hermit.ok("GET", "/api/settings/alerts"))
    wrong = {"chat": {"channelId": "ch_0", "to": "x"}}
    refused = await hermit.call("PATCH", "/api/settings/alerts", wrong)
    assert refused.body["error"]["field"] == "chat.channelId"
    await hermit.ok("PATCH", "/api/settings/alerts", {"webhookUrl": None})
    assert (await hermit.call("POST", "/api/alerts/test")).status == 409


@pytest.mark.parametrize("secret", ["?code=the-function-key", "/8sKq3ZpV0wXc7LmN4tRb"])
async def test_a_secret_in_the_webhooks_address_is_not_shown(hermit, receiver, secret):
    path, url = "/api/settings/alerts", f"{receiver.url}/hook{secret}"
    shown = (await hermit.ok("PATCH", path, {"webhookUrl": url}))["webhookUrl"]
    assert secret not in shown
    assert (await hermit.ok("PATCH", path, {"webhookUrl": shown}))["webhookSecret"] is None
    moved = await hermit.call("PATCH", path, {"webhookUrl": shown.replace("/hook", "/other")})
    assert moved.status == 400 and AlertSettings.current().webhook["url"] == url
    assert (await hermit.ok("PATCH", path, {"webhookUrl": ""}))["webhookUrl"] is None


async def test_an_agent_that_stays_down_is_told_once_and_again_when_it_has_caught_up(
    hermit, chat, agent, channel, receiver
):
    agent.will(Failed("No route.", retry_after=3600, unavailable=True))
    await chat.say("Hello")
    await until(Turn.objects.filter(delayed_until__isnull=False).exists)
    assert not await run_orm(watch.look)
    assert "hermit_agents_down 1.0" in await hermit.ok("GET", "/metrics")
    Outage.objects.update(since=F("since") - watch.AGENT_DOWN_SECONDS)
    await until(lambda: receiver.events)
    assert not await run_orm(watch.look)
    await hermit.ok("POST", "/api/agents/bot/turns/retry")
    await until(lambda: len(receiver.events) == 2)
    assert receiver.types == ["agent.down", "agent.recovered"]
    assert receiver.events[0]["data"]["text"] == "bot is down, with 1 message waiting. No route."
