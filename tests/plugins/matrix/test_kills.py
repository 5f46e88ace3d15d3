"""SIGKILL of the real server at each stage of an encrypted conversation."""

import asyncio

from hermit.sdk.testing import until
from tests.fakes.model import FakeModel
from tests.support.cluster import Cluster

PACKAGES = '{"channelPackages": ["hermit-channel-matrix"]}'


async def test_nothing_is_lost_repeated_or_reordered(process, bot, relay, ann):
    expected = []

    async def say(text):
        expected.append(f"You said: {text}")
        await ann.say(room, text)

    async def kill_at(trap):
        await asyncio.wait_for(trap.sprung.wait(), 60)
        await process.kill()
        trap.release.set()

    async def recover():
        await process.start()
        assert await ann.reads(bot.id, room, expected[-1]) == expected
        await process.finished(len(expected))

    async with FakeModel() as model:
        (process.home / "config.json").write_text(PACKAGES)
        await process.start()
        await process.add_agent(backend="openai", config=model.config)
        await process.add_channel("matrix", bot.config)

        # Before it has joined.
        trap = relay.trap("POST .*/join")
        room = await ann.open_room(bot.id, encrypted=True)
        await say("invited")
        await kill_at(trap)
        await recover()

        # The homeserver has handed over a new room key, which it never does twice if told so.
        trap = relay.trap("GET .*/sync", forward=True, containing=b"m.olm.v1")
        ann.client.invalidate_outbound_session(room)
        await say("a new key")
        await kill_at(trap)
        for number in range(3):
            await say(f"while down {number}")
        await recover()

        # The agent is at work, with more in the queue.
        gate = model.will_pause("")
        await say("thinking")
        await until(lambda: model.running)
        await say("queued")
        await process.kill()
        gate.set()
        await recover()

        # A preview is on show.
        gate = model.will_pause("You sa")
        await say("previewed")
        await until(lambda: model.running)
        await ann.reads(bot.id, room, "You sa")
        await process.kill()
        gate.set()
        await recover()

        # The homeserver has the reply, and Hermit has not heard so.
        trap = relay.trap("PUT .*/send/", forward=True)
        await say("sent")
        await kill_at(trap)
        await recover()

        # The same, for a preview.
        trap = relay.trap("PUT .*/send/", forward=True)
        gate = model.will_pause("You sa")
        await say("preview sent")
        await kill_at(trap)
        gate.set()
        await recover()

        await say("the end")
        assert await ann.reads(bot.id, room, "the end") == expected
        assert "Traceback" not in process.output
    stored = b"".join(path.read_bytes() for path in process.home.glob("*.sqlite3*"))
    assert bot.id.encode() in stored
    assert bot.config["access_token"].encode() not in stored


async def test_the_keys_follow_the_channel_to_another_server(tmp_path, database, redis, bot, ann):
    async with FakeModel() as model, Cluster(tmp_path, database, redis.url) as cluster:
        cluster.files = {"config.json": PACKAGES}
        first, _ = await cluster.start(servers=1, workers=1)
        await first.add_agent(backend="openai", config=model.config)
        await first.add_channel("matrix", bot.config)
        room = await ann.open_room(bot.id, encrypted=True)
        await ann.say(room, "one")
        await ann.reads(bot.id, room, "one")
        await cluster.start(servers=1, workers=0)
        await first.kill()
        await ann.say(room, "two")  # With the room key that only the first server was sent.
        assert await ann.reads(bot.id, room, "two") == ["You said: one", "You said: two"]
