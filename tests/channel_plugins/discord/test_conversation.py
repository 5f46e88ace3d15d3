"""Through the whole gateway."""

import json

from hermit.sdk import File
from hermit.sdk.testing import until
from tests.fakes.discord import (
    ANN,
    BOB,
    BOT_ROLE,
    GENERAL,
    STAFF_ROLE,
    THREAD,
    FakeDiscord,
    dm,
    person,
)
from tests.support.audio import OPUS


async def test_a_direct_message_costs_one_call(hermit, discord, connect):
    await connect(slash_commands=False)
    discord.calls.clear()
    discord.say("Hello")
    await hermit.finished()
    assert discord.shown() == ["You said: Hello"]
    assert [name for name, _ in discord.calls] == ["create_message"]


async def test_a_server_is_answered_when_the_bot_is_addressed(hermit, discord, agent, connect):
    await connect()
    discord.say(f"Lunch, <@101> and <@&{STAFF_ROLE}>? <:yum:77>", GENERAL, BOB)
    discord.say(f"{discord.mention} hello", GENERAL, person(7, "Other", bot=True))
    discord.say("", GENERAL, type=7)
    question = discord.say(f"{discord.mention} when?", GENERAL)
    discord.say(f"<@&{BOT_ROLE}> where?", GENERAL)
    await hermit.finished(4)
    answer = discord.sent(GENERAL)[0]
    discord.say("Thanks", GENERAL, type=19, referenced_message=answer)
    turns = await hermit.finished(5)
    assert [turn["status"] for turn in turns] == ["ignored"] * 2 + ["answered"] * 3
    assert agent.texts[:2] == ["Bob: Lunch, @Ann and @staff? :yum:\nAnn: when?", "Ann: where?"]
    assert "In reply to: Hermit" in agent.texts[2]
    assert answer["message_reference"]["message_id"] == question["id"]
    assert agent.requests[0].group.name == "#general in Acme"


async def test_a_thread_has_its_own_history_and_its_channels_approval(
    hermit, discord, agent, connect
):
    root = discord.message("The code is 4711", GENERAL, BOB)
    discord.say("", THREAD, BOB, type=21, referenced_message=root)
    await connect("private")
    discord.say(f"{discord.mention} hi", GENERAL)
    await hermit.finished()
    await hermit.set_sender(GENERAL)
    agent.will("word " * 900, File("plan é.txt", "text/plain", b"plan"))
    discord.say(f"{discord.mention} which code?", THREAD)
    discord.say("And then?", THREAD)
    await hermit.finished(3)
    assert "Bob: The code is 4711" in agent.texts[0]
    assert " ".join(discord.shown(THREAD)[:3]).split() == ["word"] * 900
    assert discord.uploads == [(THREAD, "plan é.txt", b"plan")]
    assert discord.shown(THREAD)[-1] == "You said: Ann: And then?"
    assert len(discord.shown(GENERAL)) == 1


async def test_a_long_answer_grows_in_place(eager_previews, hermit, discord, agent, connect):
    await connect()
    words = [f"w{number}😀" for number in range(900)]
    gate = agent.will_pause("Start", " " + " ".join(words))
    discord.say("Go")
    await until(lambda: discord.shown() == ["Start"])
    gate.set()
    await hermit.finished()
    assert " ".join(discord.shown()).split() == ["Start", *words]


async def test_a_slow_agent_shows_typing(eager_previews, hermit, discord, agent, connect):
    await connect()
    gate = agent.will_pause("", "Done")
    discord.say("Go")
    await until(lambda: discord.called("typing"))
    gate.set()
    await hermit.finished()
    assert discord.shown() == ["Done"]


async def test_a_thread_archived_during_the_answer_is_reopened(
    eager_previews, hermit, discord, agent, connect
):
    await connect()
    gate = agent.will_pause("Half", " and half")
    discord.say(f"{discord.mention} go", THREAD)
    await until(lambda: discord.shown(THREAD))
    discord.archived.add(THREAD)
    gate.set()
    await hermit.finished()
    assert discord.shown(THREAD) == ["Half and half"]


async def test_a_locked_thread_fails_once_with_its_cause(hermit, discord, connect):
    await connect()
    discord.locked.add(THREAD)
    discord.say(f"{discord.mention} go", THREAD)
    [turn] = await hermit.finished()
    assert turn["status"] == "failed" and "locked the thread" in turn["reason"]
    assert len(discord.called("create_message")) == 1


async def test_without_the_history_permission_the_answer_is_no_reply(hermit, discord, connect):
    await connect()
    discord.reads_history = False
    discord.say(f"{discord.mention} go", GENERAL)
    await hermit.finished()
    assert discord.shown(GENERAL) == ["You said: Ann: go"]


async def test_files_and_forwards_arrive_and_stickers_are_named(hermit, discord, agent, connect):
    await connect()
    picture = discord.attachment("cat.png", b"cat", "image/png")
    note = discord.attachment("a.txt", b"note", "text/plain; charset=utf-8")
    forward = {"message": {"content": "Read this", "attachments": [note]}}
    discord.say("Look", attachments=[picture], message_snapshots=[forward])
    discord.say("", sticker_items=[{"id": "1", "name": "Wave"}])
    await hermit.finished(2)
    assert agent.files == [("cat.png", "image/png", b"cat"), ("a.txt", "text/plain", b"note")]
    assert "Look\n[Forwarded] Read this" in agent.texts[0]
    assert discord.shown()[-1] == "You said: [Sticker: Wave]"


async def test_opus_goes_as_a_voice_message_where_that_is_allowed(hermit, discord, agent, connect):
    await connect()
    for turns, allowed in enumerate((True, False), 1):
        discord.takes_voice = allowed
        agent.will(File("a.opus", "application/ogg", OPUS), File("b.mp3", "audio/mpeg", b"ID3"))
        discord.say("Speak")
        await hermit.finished(turns)
    assert [name for _, name, _ in discord.uploads] == ["a.opus", "b.mp3"] * 2
    assert discord.voice_seconds == [0.1]


async def test_a_file_over_the_limit_is_named_as_the_cause(hermit, discord, agent, connect):
    await connect()
    agent.will("Here", File("big.bin", "application/octet-stream", bytes((10 << 20) + 1)))
    discord.say("Send it")
    [turn] = await hermit.finished()
    assert "10 MiB" in turn["reason"] and "couldn't be delivered" in discord.shown()[-1]


async def test_nobody_is_pinged(eager_previews, hermit, discord, agent, connect):
    await connect()
    gate = agent.will_pause("@everyone <@102>", f" @here <@&{STAFF_ROLE}>")
    discord.say(f"{discord.mention} shout", GENERAL)
    await until(lambda: discord.shown(GENERAL))
    gate.set()
    await hermit.finished()
    assert discord.shown(GENERAL) == [f"@everyone <@102> @here <@&{STAFF_ROLE}>"]
    assert discord.pings == []


async def test_throttled_failed_and_cut_sends_arrive_once(hermit, discord, connect):
    await connect()
    discord.fail("create_message", 429, retry_after=0.05)
    discord.fail("create_message", 502)
    discord.cut("create_message")
    discord.say("Hello")
    [turn] = await hermit.finished()
    assert (turn["status"], discord.shown()) == ("answered", ["You said: Hello"])
    assert len(discord.called("create_message")) == 4


async def test_a_spent_bucket_is_waited_for(hermit, discord, agent, connect):
    await connect()
    discord.bucket = (2, 0.3)
    agent.will("word " * 1900)
    discord.say("Go")
    await hermit.finished()
    assert (len(discord.shown()), discord.throttled) == (5, 0)


async def test_a_dropped_connection_is_resumed(hermit, discord, connect):
    await connect()
    discord.drop()
    discord.say("While away")
    await hermit.finished()
    assert discord.shown() == ["You said: While away"]
    assert discord.logins == ["identify", "resume"]


async def test_a_revoked_token_needs_setup_and_loses_nothing(hermit, discord, connect):
    row = await connect()
    discord.say("One")
    await hermit.finished()
    discord.revoke()
    assert "Reset it" in (await hermit.channel_becomes(row, "needs_setup"))["error"]
    discord.say("Two")
    await hermit.change_channel(row, config={"bot_token": discord.token})
    await hermit.finished(2)
    assert discord.shown() == ["You said: One", "You said: Two"]


async def test_a_missing_intent_is_named_and_not_retried(hermit, discord, connect):
    discord.content_intent = False
    row = await connect(status="error")
    assert "Message Content Intent" in row["error"] and discord.logins == ["identify"]
    await hermit.change_channel(row, config={"message_content": False})
    await hermit.channel_becomes(row, "connected")


async def test_a_first_dm_during_a_restart_is_answered(hermit, discord, connect):
    await connect()
    await hermit.stop()
    discord.say("Anyone?", user=BOB)
    await hermit.start()
    await hermit.finished()
    assert discord.shown(dm(BOB)) == ["You said: Anyone?"]


async def test_a_killed_process_catches_up(process, discord):
    await process.start()
    await process.add_agent(backend="echo")
    await process.add_channel("discord", discord.config())
    discord.say("One")
    await process.finished()
    await process.kill()
    discord.drop(forget=True)
    discord.say("Two")
    discord.say("Three")
    await process.start()
    await process.finished(3)
    assert discord.shown() == ["One", "Two", "Three"]


async def test_toggling_leaves_one_connection_and_one_login(hermit, discord, connect):
    row = await connect()
    for _ in range(5):
        await hermit.change_channel(row, enabled=False)
        await hermit.change_channel(row, enabled=True)
    await hermit.channel_becomes(row, "connected")
    discord.say("Hello")
    await hermit.finished()
    await until(lambda: len(discord.sockets) == 1)
    assert discord.shown() == ["You said: Hello"] and discord.logins.count("identify") == 1


async def test_only_the_channel_with_a_proxy_uses_it(hermit, discord, connect, proxy):
    await connect(proxy=proxy.url)
    async with FakeDiscord(bot_id="43") as other:
        await hermit.add_channel("discord", other.config())
        discord.say("Look", attachments=[discord.attachment("a.png", b"a", "image/png")])
        other.say("Hi")
        await hermit.finished(2)
    for trace in ("/gateway?v=10", "/attachments/", f"/channels/{dm(ANN)}/messages"):
        assert trace.encode() in proxy.seen
    assert other.token.encode() not in proxy.seen


async def test_an_agent_can_write_first(hermit, discord, connect):
    path = hermit.path(await connect()) + "/messages"
    for to in (f"<#{GENERAL}>", BOB["id"]):
        await hermit.ok("POST", path, {"to": to, "text": "News"})
    await hermit.finished(2)
    assert discord.shown(GENERAL) == discord.shown(dm(BOB)) == ["News"]
    refused = await hermit.call("POST", path, {"to": "../users/@me", "text": "News"})
    assert refused.status == 400 and "Copy ID" in refused.body["error"]["message"]


async def test_a_slash_command_over_the_gateway(hermit, discord, agent, connect):
    await connect()
    agent.will("word " * 500)
    discord.dispatch("INTERACTION_CREATE", discord.command("ask", "Tell me", THREAD))
    discord.dispatch("INTERACTION_CREATE", discord.command("new", channel=THREAD))
    await hermit.finished(2)
    assert agent.texts == ["Ann: Tell me"]
    assert [message["type"] for message in discord.sent(THREAD)] == [20, 0, 20]
    assert discord.shown(THREAD)[-1] == "Started a new conversation."


async def test_a_slash_command_over_http_waits_for_its_acknowledgement(hermit, discord, connect):
    row, command = await connect(), discord.command("ask", "Hello")
    body = json.dumps(command).encode()
    answer = await hermit.call("POST", row["webhookUrl"], data=body, headers=discord.signed(body))
    assert answer.body == {"type": 5}
    await until(lambda: discord.called("edit_response"))
    discord.interactions[command["token"]]["acknowledged"] = True
    await hermit.finished()
    assert [(m["type"], m["content"]) for m in discord.sent()] == [(20, "You said: Hello")]
