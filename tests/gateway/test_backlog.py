"""Limits go by the platform's time of sending."""

import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from hermit.sdk import Group
from tests.fakes.telegram import FakeTelegram


async def statuses(hermit, count):
    return Counter(turn["status"] for turn in await hermit.finished(count))


@pytest.mark.parametrize(("apart", "answered"), [(60, 40), (1, 30)])
async def test_what_telegram_kept_while_hermit_was_down(apart, answered, hermit):
    async with FakeTelegram() as telegram:
        for number in range(40):
            telegram.say("Hello", date=int(time.time()) - 3600 + number * apart)
        await hermit.add_agent()
        await hermit.add_channel("telegram", telegram.config())
        assert (await statuses(hermit, 40))["answered"] == answered


async def test_a_backlog_may_come_newest_first_and_in_a_group(hermit, chat, channel):
    for number in range(70):
        sent_at = time.time() - 60 * number
        await chat.say("Hello", group=Group("team"), mentioned=True, sent_at=sent_at)
    assert await statuses(hermit, 70) == {"answered": 70}


async def test_times_in_the_future_get_nobody_past_the_limit(hermit, chat, channel):
    for number in range(32):
        await chat.say("Hello", sent_at=time.time() + 60 * number)
    assert await statuses(hermit, 32) == {"answered": 30, "ignored": 2}


async def test_an_adapter_gives_the_time(hermit):
    await hermit.add_agent(senderRateLimit=1)
    await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "irc"})
    for minutes in (3, 2, 2):
        sent_at = datetime.fromtimestamp(time.time() - 61 * minutes, UTC).isoformat()
        body = {"text": "Hi", "sender": {"channelUserId": "ann"}, "sentAt": sent_at}
        await hermit.ok("POST", "/api/agents/bot/sessions/irc:ann/messages", body)
    assert await statuses(hermit, 3) == {"answered": 2, "ignored": 1}
