"""A model that is down, processes that die, and too few descriptors."""

import asyncio
import resource
import time
from collections import Counter
from random import Random

from aiohttp import web

from agents.wording import say
from benchmarks.chaos.loads.rig import installation, seconds_until
from hermit.sdk.testing import FakeServer
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram

FIRST_CHAT = 10_000
APOLOGY, DELAYED = say("apology"), say("delayed")


class _Model(FakeModel):
    """Each answer takes `seconds`. While `status` is set, every call gets that instead."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.status, self.calls, self.peak = seconds, None, [], 0

    async def handle(self, request):
        self.calls.append(time.monotonic())
        return web.Response(status=self.status) if self.status else await super().handle(request)

    async def _stream(self, request, body, steps):
        self.peak = max(self.peak, self.running)
        await asyncio.sleep(self.seconds)
        return await super()._stream(request, body, steps)

    def busiest_second(self, since, until=float("inf")):
        seconds = Counter(int(at - since) for at in self.calls if since <= at < until)
        return max(seconds.values(), default=0)


class _Alerts(FakeServer):
    def __init__(self):
        self.types = []

    async def handle(self, request):
        self.types.append((await request.json())["type"])
        return web.Response()


async def _connect(cluster, model, telegram):
    api = cluster.servers[0]
    await api.add_agent(backend="openai", config=model.config, senderRateLimit=0, joinMessages=None)
    await api.add_channel("telegram", telegram.config(mode="polling"))
    return api


async def _until_all_end(api, most):
    async def quiet():
        return "hermit_turns_pending 0.0" in await api.ok("GET", "/metrics")

    return await seconds_until(quiet, most, every=0.5)


def _answers(telegram, chat):
    return [text for text in telegram.shown(chat) if text != DELAYED]


async def model_outage(scaled: bool) -> dict[str, object]:
    """200 people write twice during two minutes of 503s, and every process is killed midway."""
    model, telegram, alerts = _Model(0.5), FakeTelegram(), _Alerts()
    chats = range(FIRST_CHAT, FIRST_CHAT + 200)
    async with installation(scaled, model, telegram, alerts) as cluster:
        api = await _connect(cluster, model, telegram)
        await api.ok("PATCH", "/api/settings/alerts", {"webhookUrl": alerts.url})
        model.status, began = 503, time.monotonic()
        for text in ("One", "Two"):
            for chat in chats:
                telegram.say(text, user=chat)
                await asyncio.sleep(0.1)
        await asyncio.sleep(began + 60 - time.monotonic())
        await asyncio.gather(*(node.kill() for node in cluster.nodes))
        await asyncio.gather(*(node.start() for node in cluster.nodes))
        await asyncio.sleep(began + 120 - time.monotonic())
        shown = (await api.ok("GET", "/api/agents/bot"))["outage"]
        model.status, back, calls = None, time.monotonic(), len(model.calls)
        seconds = await _until_all_end(api, 120)
        await seconds_until(lambda: len(alerts.types) > 1, 25)
    joined_or_not = (["You said: One\nTwo"], ["You said: One", "You said: Two"])
    answered = sum(_answers(telegram, chat) in joined_or_not for chat in chats)
    told = sum(telegram.shown(chat).count(DELAYED) == 1 for chat in chats)
    at_first = model.busiest_second(back, model.calls[calls] + 3)
    return {
        "answered_in_order": answered,
        "told_once_of_the_delay": told,
        "calls_a_second_while_down": round(calls / 120, 2),
        "waiting_as_shown": shown and shown["waiting"],
        "alerts": alerts.types,
        "most_calls_a_second_in_the_first_three": at_first,
        "most_calls_at_once": model.peak,
        "seconds_to_catch_up": seconds,
        "holds": answered == told == len(chats)
        and calls <= 120
        and at_first <= 20
        and bool(shown)
        and alerts.types == ["agent.down", "agent.recovered"],
    }


async def wrong_key(scaled: bool) -> dict[str, object]:
    """200 messages fail on a 401, and are then retried with one call."""
    model, telegram = _Model(0.5), FakeTelegram()
    chats = range(FIRST_CHAT, FIRST_CHAT + 200)
    async with installation(scaled, model, telegram) as cluster:
        api = await _connect(cluster, model, telegram)
        model.status = 401
        for chat in chats:
            telegram.say("Hello", user=chat)
        await api.finished(len(chats))
        model.status, began = None, time.monotonic()
        retried = (await api.ok("POST", "/api/agents/bot/turns/retry"))["retried"]
        call = time.monotonic() - began
        seconds = await _until_all_end(api, 60)
    answered = sum(_answers(telegram, chat) == [APOLOGY, "You said: Hello"] for chat in chats)
    return {
        "retried": retried,
        "seconds_for_the_call": round(call, 2),
        "answered": answered,
        "seconds_to_catch_up": seconds,
        "holds": retried == answered == len(chats),
    }


async def kills(scaled: bool) -> dict[str, object]:
    """15 kills, 2 to 8 s apart, while five people a second write and each answer takes 3 s."""
    model, telegram, random = _Model(3), FakeTelegram(), Random(1)
    async with installation(scaled, model, telegram) as cluster:
        api, chats = await _connect(cluster, model, telegram), []

        async def talk():
            while True:
                chats.append(FIRST_CHAT + len(chats))
                telegram.say("Hello", user=chats[-1])
                await asyncio.sleep(0.2)

        talking = asyncio.create_task(talk())
        for _ in range(15):
            await asyncio.sleep(random.uniform(2, 8))
            await (victim := random.choice(cluster.workers or cluster.servers)).kill()
            await victim.start()
        talking.cancel()
        await seconds_until(lambda: not telegram.pending, 10)
        seconds = await _until_all_end(api, 180)
        turns = await api.turns()
    interruptions = Counter(
        sum(step["step"] == "interrupted" for step in turn["timeline"]) for turn in turns
    )
    answered = sum("You said: Hello" in telegram.shown(chat) for chat in chats)
    return {
        "messages": len(chats),
        "answered": answered,
        "turns_by_interruptions": dict(sorted(interruptions.items())),
        "seconds_to_catch_up": seconds,
        "holds": answered == len(chats),
    }


async def crashing_turn(scaled: bool) -> dict[str, object]:
    """Every process that runs turns dies when one message reaches the model, with 20 beside it."""
    model, telegram, crashes = _Model(3), FakeTelegram(), 0
    chats = range(FIRST_CHAT + 1, FIRST_CHAT + 21)
    async with installation(scaled, model, telegram, workers=1) as cluster:
        await _connect(cluster, model, telegram)
        for chat in chats:
            telegram.say("Hello", user=chat)
        telegram.say("Crash", user=FIRST_CHAT)
        began = time.monotonic()
        while time.monotonic() < began + 300:
            if all(telegram.shown(chat) for chat in (FIRST_CHAT, *chats)):
                break
            if model.texts.count("Crash") > crashes:
                crashes += 1
                await cluster.nodes[-1].kill()
                await cluster.nodes[-1].start()
            await asyncio.sleep(0.02)
    answered = sum(telegram.shown(chat) == ["You said: Hello"] for chat in chats)
    return {
        "crashes": crashes,
        "others_answered": answered,
        "seconds_until_all_ended": round(time.monotonic() - began),
        "holds": telegram.shown(FIRST_CHAT) == [APOLOGY] and answered == len(chats),
    }


async def few_descriptors(scaled: bool) -> dict[str, object]:
    """2,000 people write at once, each answer takes 2 s, and a process has 1,024 descriptors."""
    model, telegram = _Model(2), FakeTelegram()
    chats = range(FIRST_CHAT, FIRST_CHAT + 2000)
    async with installation(scaled, model, telegram, workers=1) as cluster:
        api = await _connect(cluster, model, telegram)
        for node in cluster.nodes:
            resource.prlimit(node.child.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        for chat in chats:
            telegram.say("Hello", user=chat)
        seconds = await seconds_until(lambda: not telegram.pending, 60)
        seconds += await _until_all_end(api, 120)
        exhausted = sum(node.output.lower().count("too many open") for node in cluster.nodes)
    answered = sum(telegram.shown(chat) == ["You said: Hello"] for chat in chats)
    return {
        "answered": answered,
        "most_calls_at_once": model.peak,
        "seconds": round(seconds),
        "log_lines_about_descriptors": exhausted,
        "holds": answered == len(chats) and not exhausted,
    }


LOADS = (model_outage, wrong_key, kills, crashing_turn, few_descriptors)
