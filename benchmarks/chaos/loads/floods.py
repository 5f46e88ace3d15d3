"""Sending against a Telegram that enforces its real flood limits."""

import asyncio
import time
from contextlib import asynccontextmanager

from benchmarks.chaos.loads.rig import installation, seconds_until
from tests.fakes.telegram import ANN, FakeTelegram, Refusal

FIRST_CHAT = 10_000


@asynccontextmanager
async def _bot(scaled, telegram, access="public"):
    """Scaled out, two workers send for it."""
    async with installation(scaled, telegram) as cluster:
        api = cluster.servers[0]
        await api.add_agent(backend="echo", access=access, senderRateLimit=0)
        await api.add_channel("telegram", telegram.config(mode="polling"))
        telegram.limits.speed = 1
        await _exchange(telegram, ANN, 30)
        await asyncio.sleep(1)
        yield api


async def _exchange(telegram, user, most):
    before = len(telegram.shown(user))
    telegram.say("Hello", user=user)
    return await seconds_until(lambda: len(telegram.shown(user)) > before, most)


async def reply_flood(scaled: bool) -> dict[str, object]:
    """600 people write at once."""
    async with _bot(scaled, telegram := FakeTelegram()):
        chats = range(FIRST_CHAT, FIRST_CHAT + 600)
        for chat in chats:
            telegram.say("Hello", user=chat)
        seconds = await seconds_until(lambda: len(telegram.posts) > len(chats), 45)
        answered = sum(len(telegram.shown(chat)) == 1 for chat in chats)
    refusals = telegram.limits.refusals
    return {
        "answered_once": answered,
        "seconds_to_drain": seconds,
        "refusals": refusals,
        "holds": answered == len(chats) and seconds < 25 and refusals < 700,
    }


async def stranger_flood(scaled: bool) -> dict[str, object]:
    """3,000 strangers write to a private agent, and then an approved person does, ten times."""
    async with _bot(scaled, telegram := FakeTelegram(), "private") as api:
        await api.set_sender(ANN)
        for chat in range(FIRST_CHAT, FIRST_CHAT + 3000):
            telegram.say("Hello", user=chat)
        # Telegram hands updates over in order, so nothing can overtake them before this.
        storing = await seconds_until(lambda: not telegram.pending, 45)
        waits = []
        for _ in range(10):
            waits.append(await _exchange(telegram, ANN, 5))
            await asyncio.sleep(1)
    codes = sum(post.chat != ANN for post in telegram.posts.values())
    return {
        "seconds_to_store_the_strangers": storing,
        "longest_wait_of_the_approved_person": max(waits),
        "pairing_codes_sent_meanwhile": codes,
        "refusals": telegram.limits.refusals,
        "holds": max(waits) < 3 and codes > 100,
    }


class _FailingForOne(FakeTelegram):
    async def _api_sendmessage(self, params):
        if params["chat_id"] == FIRST_CHAT and "Stuck" in params["text"]:
            raise Refusal(500, "Internal Server Error")
        return await super()._api_sendmessage(params)


async def stuck_reply(scaled: bool) -> dict[str, object]:
    """One reply always gets a 500, while another chat talks. It takes three minutes."""
    async with _bot(scaled, telegram := _FailingForOne()) as api:
        for text in ("Stuck", "Next"):
            telegram.say(text, user=FIRST_CHAT)
        began, waits = time.monotonic(), []
        while not telegram.shown(FIRST_CHAT) and time.monotonic() < began + 300:
            waits.append(await _exchange(telegram, ANN, 5))
            await asyncio.sleep(2)
        seconds = round(time.monotonic() - began)
        [stuck] = [turn for turn in await api.turns() if turn["text"] == "Stuck"]
    return {
        "seconds_until_the_chat_goes_on": seconds,
        "status": stuck["status"],
        "reason": stuck["reason"],
        "longest_wait_of_the_other_chat": max(waits),
        "holds": seconds < 240 and stuck["status"] == "failed" and max(waits) < 1,
    }


LOADS = (reply_flood, stranger_flood, stuck_reply)
