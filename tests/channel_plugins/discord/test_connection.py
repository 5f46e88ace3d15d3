import time

import pytest

from channel_plugins.discord import connection
from hermit.sdk import Refused
from hermit.sdk.testing import until
from tests.fakes.discord import ANN, BOB, GENERAL, RANDOM, THREAD, dm
from tests.support.ports import reserved_port


async def texts(channel, count):
    return [message.text for message in await channel.received(count)]


async def away(channel, discord):
    """Stops the channel for longer than Discord keeps a session."""
    await channel.restart()
    discord.drop(forget=True)


async def test_answered_heartbeats_are_health_and_a_missed_one_resumes(channel, discord):
    discord.heartbeat_ms = 100
    await channel.connect()
    await until(lambda: channel.readies > 2)
    discord.answers_heartbeats = False
    await until(lambda: "resume" in discord.logins)
    assert "heartbeats" in str(channel.errors[0]) and discord.logins.count("identify") == 1


@pytest.mark.parametrize(
    ("frame", "login"),
    [
        ({"op": 7}, "resume"),
        ({"op": 9, "d": True}, "resume"),
        ({"op": 9, "d": False}, "identify"),
        (4008, "resume"),
        (4009, "identify"),
    ],
)
async def test_it_resumes_only_where_discord_allows(channel, discord, frame, login):
    discord.answers_heartbeats = False  # The first comes at a random time, and counts as ready.
    await channel.connect()
    discord.push(frame)
    await until(lambda: channel.readies > 1)
    assert discord.logins == ["identify", login]


@pytest.mark.parametrize("code", [4010, 4011, 4012, 4013, 4014])
async def test_fatal_close_codes_end_the_retries(channel, discord, code):
    discord.close_after_login = code
    with pytest.raises(Refused, match=str(code)):
        await channel.connect()


async def test_a_dead_resume_address_gives_way_to_the_general_one(channel, discord):
    discord.resume_url = f"ws://127.0.0.1:{reserved_port()}"
    await channel.connect()
    discord.drop()
    discord.say("Hello")
    assert await texts(channel, 1) == ["Hello"]
    assert discord.logins == ["identify", "resume"]


async def test_the_guard_on_logins_survives_a_restart(channel, discord, monkeypatch):
    monkeypatch.setattr(connection, "IDENTIFY_BURST", 3)
    discord.close_after_login = 4000
    for _ in range(2):
        channel.errors.clear()
        await channel.connect(wait=False)
        error = await until(lambda: next((e for e in channel.errors if e.retry_after), None))
        assert discord.logins == ["identify"] * 3 and error.retry_after > 60
        await channel.restart()


async def test_discords_own_count_of_logins_is_respected(channel, discord):
    discord.logins_left = 5
    await channel.connect(wait=False)
    await until(lambda: channel.errors)
    assert channel.errors[0].retry_after == 3600 and not discord.logins


async def test_broken_frames_block_nothing(channel, discord):
    await channel.connect()
    discord.push("{")
    discord.push("[]")
    discord.dispatch("MESSAGE_CREATE", discord.message("Odd", guild_id=["x"]))
    for kind in ("MESSAGE_CREATE", "GUILD_CREATE", "THREAD_CREATE", "INTERACTION_CREATE"):
        discord.dispatch(kind, {"type": 2})
        discord.dispatch(kind, None)
    discord.say("Hello")
    assert await texts(channel, 1) == ["Hello"] and not channel.errors


async def test_a_gap_is_read_in_pages_and_in_order(channel, discord):
    for chat in (None, GENERAL):
        discord.say("Before the channel existed", chat, id="1000")
    await channel.connect()
    discord.say("First")
    await channel.received()
    await away(channel, discord)
    missed = [discord.say(f"Missed {number}")["content"] for number in range(250)]
    discord.say(f"{discord.mention} in a channel", GENERAL)
    discord.say("In a thread", THREAD)
    discord.fail("history", 429, times=2, retry_after=0.02)
    await channel.connect()
    discord.say("Live")
    messages = await channel.received(254)
    assert [m.text for m in messages if m.session == dm(ANN)] == ["First", *missed, "Live"]
    assert {(m.session, m.group.id, m.mentioned, m.thread) for m in messages if m.group} == {
        (GENERAL, GENERAL, True, False),
        (THREAD, GENERAL, False, True),
    }
    assert len(messages) == 254


async def test_a_dm_that_began_in_a_gap_is_read_when_its_sender_writes_again(channel, discord):
    discord.say("Before the channel existed", user=BOB, id="1000")
    await channel.connect()
    await away(channel, discord)
    discord.say("Anyone?", user=BOB)
    await channel.connect()
    discord.say("Hello?", user=BOB)
    assert await texts(channel, 2) == ["Anyone?", "Hello?"]


async def test_a_thread_archived_in_a_gap_is_still_read(channel, discord):
    await channel.connect()
    discord.say("One", THREAD)
    await channel.received()
    await away(channel, discord)
    discord.say("Two", THREAD)
    discord.archived.add(THREAD)
    await channel.connect()
    assert await texts(channel, 2) == ["One", "Two"]


async def test_unreadable_history_holds_up_nothing_and_is_read_later(channel, discord):
    await channel.connect()
    discord.say("One")
    await channel.received()
    await away(channel, discord)
    discord.say("Missed")
    discord.say("Secret", RANDOM)
    discord.hidden.add(RANDOM)
    discord.fail("history", 500, times=10_000)
    await channel.connect()
    discord.say("Live")
    assert await texts(channel, 2) == ["One", "Live"]
    await channel.restart()
    discord.recover()
    await channel.connect()
    assert await texts(channel, 3) == ["One", "Live", "Missed"]


async def test_a_gap_of_days_is_reported_and_read_for_one_day(channel, discord):
    await channel.connect()
    await away(channel, discord)
    long_ago = time.time() - 5 * 86400
    channel.ctx.state.values["position"] |= {
        "born": long_ago,
        "alive": long_ago,
        "chats": {dm(ANN): [1, None]},
    }
    discord.say("Stale", id="1000")
    discord.say("Fresh")
    await channel.connect()
    assert await texts(channel, 1) == ["Fresh"] and "over a day" in channel.ctx.notices[0]


async def test_a_resumed_process_asks_for_what_it_no_longer_knows(channel, discord):
    await channel.connect()
    discord.say("One")
    await channel.received()
    await channel.restart()
    discord.say("<@&590> hi", THREAD)
    await channel.connect()
    message = (await channel.received(2))[1]
    assert (message.text, message.mentioned, message.thread) == ("hi", True, True)
    assert message.group.name == "#general in Acme" and discord.logins == ["identify", "resume"]
