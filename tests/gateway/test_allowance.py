"""What the pacer makes of a platform's answers, on a clock that the tests move."""

import random
from types import SimpleNamespace

import pytest

from hermit.gateway.channels.allowance import Allowance, Chat, Priority
from hermit.sdk import ChannelHandle, Pace, Rate, RateLimited, RetryLater
from tests.fakes import limits

REPLY, NOW = Priority.REPLY, 1000.0
PACE = Pace(bot=Rate(30), chat=Rate(1, burst=4), group=Rate(20, seconds=60))
ANN, OTHER = Chat(1, False), Chat(0, False)


@pytest.fixture
def allowance():
    random.seed(1)
    return Allowance(ChannelHandle(pace=PACE, previews_per_second=1000))


def due(allowance, chat=OTHER, priority=REPLY):
    return max(allowance.bot_due(priority), allowance.chat_due(priority, chat))


def times(allowance, count, priority=REPLY, now=NOW, chat=None):
    """When each of so many calls may go, by default each to a chat of its own."""
    found = []
    for number in range(count):
        to = chat or Chat(f"{now} {number}", False)
        now = max(now, due(allowance, to, priority))
        allowance.spend(priority, to, now)
        found.append(now - NOW)
    return found


def fail(allowance, chat, error, wait=1, now=NOW):
    allowance.failed(allowance.spend(REPLY, chat, now), error, wait, now)


def test_replies_go_at_once_until_the_platform_pushes_back(allowance):
    assert not any(times(allowance, 2000)) and not any(times(allowance, 100, chat=ANN))


def test_a_hard_pace_holds_for_replies_too():
    allowance = Allowance(ChannelHandle(sends_per_second=2, send_burst=3))
    assert times(allowance, 5) == [0, 0, 0, 0.5, 1]
    assert times(allowance, 4, now=NOW + 60) == [60, 60, 60, 60.5]
    assert due(allowance, priority=Priority.FIRST_PREVIEW) > due(allowance)


@pytest.mark.parametrize("priority", [Priority.PREVIEW, Priority.PAIRING_CODE])
def test_the_least_urgent_leave_room_for_replies_and_first_previews(allowance, priority):
    made = times(allowance, 200, priority)
    assert 24 <= sum(at < 1 for at in made) < 30 and made[-1] > 8
    assert (
        due(allowance, priority=Priority.FIRST_PREVIEW)
        < NOW + made[-1] + 0.001
        < due(allowance, priority=priority)
    )


def test_the_previews_of_a_groups_threads_share_its_pace(allowance):
    made = times(allowance, 40, Priority.PREVIEW, chat=Chat("team", True))
    assert sum(at < 60 for at in made) <= 20


def test_one_refusal_holds_its_chat_alone(allowance):
    fail(allowance, ANN, RateLimited("No."), wait=5)
    assert due(allowance, ANN) == NOW + 5 and not any(times(allowance, 100))


def test_a_fault_holds_no_other_call(allowance):
    fail(allowance, ANN, RetryLater("Broken."), wait=5)
    assert due(allowance, ANN) <= NOW


def test_chats_that_were_too_fast_slow_only_themselves(allowance):
    for number in range(1, 6):
        times(allowance, 5, chat=(chat := Chat(number, False)))
        fail(allowance, chat, RateLimited("No."), wait=2)
    assert times(allowance, 1) == [0] and not allowance.is_down
    assert times(allowance, 2, chat=ANN) == pytest.approx([2, 3.25])


def test_a_platform_may_say_that_the_whole_bot_is_limited(allowance):
    fail(allowance, ANN, RateLimited("No.", scope="bot"), wait=60)
    assert due(allowance) == NOW + 60


def test_refusals_in_several_chats_slow_the_bot_for_a_while(allowance):
    for number in range(1, 4):
        allowance.succeeded(allowance.spend(REPLY, OTHER, NOW), NOW)
        fail(allowance, Chat(number, False), RateLimited("No."))
    assert times(allowance, 29) == pytest.approx([0, *(n / 30 for n in range(28))], abs=0.01)
    assert set(times(allowance, 500, now=NOW + 31)) == {31}


def test_an_outage_gets_few_calls_and_its_end_no_stampede(allowance):
    now, count = NOW, 0
    while now < NOW + 600:
        fail(allowance, Chat(count := count + 1, False), RetryLater("Down."), now=now)
        now = max(now, due(allowance))
    assert count < 200 and now < NOW + 605
    allowance.succeeded(allowance.spend(REPLY, OTHER, now), now)
    made = times(allowance, 60, now=now)
    assert not allowance.is_down and 1.5 < made[-1] - made[0] < 2.5


@pytest.mark.parametrize(
    ("limit", "pace", "most_seconds"),
    [
        (limits.Window(30, 1), PACE, 23),
        (limits.Bucket(30, 1 / 30), PACE, 23),
        (limits.Window(10, 1), PACE, 80),
        (limits.Window(30, 1), Pace(), 27),
    ],
)
def test_a_flood_drains_near_the_real_limit(limit, pace, most_seconds, monkeypatch):
    random.seed(1)
    allowance, platform, now = Allowance(ChannelHandle(pace=pace)), limits.Limits(), NOW
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: now))
    platform.speed, chats = 1, [Chat(number, False) for number in range(600)]
    while chats:
        now = max(now, due(allowance, chats[0]))
        permit = allowance.spend(REPLY, chats.pop(0), now)
        if wait := platform.spend((limit, ""))[0]:
            allowance.failed(permit, RateLimited("No.", retry_after=wait), wait, now)
            chats.append(permit.chat)
        else:
            allowance.succeeded(permit, now)
    assert now - NOW < most_seconds and platform.refusals < 100


def test_a_rate_must_be_above_zero():
    with pytest.raises(ValueError, match="above 0"):
        Rate(0)
