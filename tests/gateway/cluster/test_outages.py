"""Redis, PostgreSQL and workers fail, and every message is still answered."""

import asyncio

import psycopg

from hermit.sdk.testing import until
from tests.fakes.telegram import FakeTelegram


async def test_replies_and_stop_need_no_redis(cluster, serve, wire, model, post, redis):
    channel = await serve()
    [server], [worker] = cluster.servers, cluster.workers
    model.will_pause("Never ", "ends")
    await post(server, channel, "Think")
    await until(lambda: model.running)

    redis.stop()
    assert await post(server, channel, "/stop") == 200
    await until(lambda: model.cancelled)
    await post(server, channel, "Hello")
    await until(lambda: wire.shown() == ["Stopped.", "You said: Hello"])

    await worker.stop()
    assert worker.child.returncode == 0
    await post(server, channel, "While away")
    await worker.start()
    await until(lambda: len(wire.posts) == 3)

    redis.start()
    await until(lambda: all("Redis is back" in node.output for node in cluster.nodes))
    await until(lambda: any(c["cmd"] == "brpop" for c in redis.call("CLIENT LIST")), 60)
    await post(server, channel, "Rung")
    await until(lambda: len(wire.posts) == 4 and not redis.call("LLEN", "hermit"))
    assert redis.call("INFO", "commandstats")["cmdstat_lpush"]["calls"]


async def test_while_postgresql_is_down_nothing_is_acknowledged(
    cluster, serve, wire, model, post, postgres
):
    channel = await serve()
    [server] = cluster.servers
    async with FakeTelegram() as telegram:
        await server.add_channel("telegram", telegram.config(mode="polling"))
        await asyncio.to_thread(postgres.stop)
        try:
            event = wire.event("Hooked")
            assert await post(server, channel, "", event=event) == 503
            telegram.say("Polled")
            await until(lambda: all("lost its lease" in node.output for node in cluster.nodes))
            await until(lambda: not wire.owners())
            assert telegram.pending and not model.requests
        finally:
            await asyncio.to_thread(postgres.start)
        assert await post(server, channel, "", event=event) == 200
        await until(lambda: wire.shown() and telegram.shown() and wire.owners())
        assert len(await server.finished(2)) == 2


async def test_other_workers_go_on_for_a_dead_one_and_a_stalled_one(
    cluster, serve, wire, model, post
):
    channel = await serve()
    [server], [stalled] = cluster.servers, cluster.workers
    gate = model.will_pause("Stale ", "answer")
    await post(server, channel, "First", "asking")
    await until(lambda: model.running)
    parts = [" ".join([word] * 600) for word in ("alpha", "bravo", "delta")]
    model.will("\n\n".join(parts))
    wire.answering.clear()
    await post(server, channel, "Long", "sending")
    await until(lambda: wire.posts)
    stalled.freeze()
    wire.answering.set()
    gate.set()

    [dead] = await cluster.start(0, 1)
    await until(lambda: len(wire.posts) == 5, 60)
    await server.finished(2)
    model.will_pause("Lost ", "answer")
    await post(server, channel, "Doomed", "killed")
    await until(lambda: "Doomed" in model.texts)
    await dead.kill()
    await post(server, channel, "Next", "killed")
    await cluster.start(0, 1)
    await until(lambda: len(wire.posts) == 7, 60)

    stalled.thaw()
    await until(lambda: "Joined the cluster again" in stalled.output)
    turns = {turn["text"]: turn for turn in await server.finished(4)}
    assert [p["text"] for p in wire.posts if p["pid"] == stalled.child.pid] == parts[:1]
    assert wire.shown("sending") == [parts[0], *parts]
    assert "outcome unknown" in str(turns["Long"]["timeline"])
    assert wire.shown("asking") == ["You said: First"]
    assert wire.shown("killed") == ["You said: Doomed", "You said: Next"]

    await cluster.workers[-1].stop()
    await post(server, channel, "Back")
    await until(wire.shown)


async def test_a_parked_reply_is_not_tried_at_every_sweep(cluster, serve, model, query, database):
    await serve()
    [server] = cluster.servers

    async def two_sweeps():
        """Only a sweep can find the reopened turn, so its end proves that one has passed."""
        other = "status = 'answered' AND text = 'Other'"
        for _ in range(2):
            await until(lambda: query(f"SELECT 1 FROM agents_turn WHERE {other}"))
            copies = len(telegram.shown(102))
            with psycopg.connect(database) as connection:
                connection.execute(
                    "UPDATE agents_turn SET pending = TRUE, status = 'sending', delivery = ''"
                    f" WHERE {other}"
                )
            await until(lambda copies=copies: len(telegram.shown(102)) > copies)

    async with FakeTelegram() as telegram:
        channel = await server.add_channel("telegram", telegram.config(mode="polling"))
        gate = model.will_pause("", "Parked")
        telegram.say("Hi")
        await until(lambda: model.running)
        # Its own wake-up and the channel's start may each try a reply, so both pass first.
        telegram.say("Other", user=102)
        await two_sweeps()

        # Refused once only, so a second attempt would show.
        telegram.fail("sendMessage", 401, "Unauthorized")
        gate.set()
        await server.channel_becomes(channel, "needs_setup")
        await until(lambda: not query("SELECT 1 FROM agents_turn WHERE holder IS NOT NULL"))
        await two_sweeps()
        assert telegram.shown() == []

        await server.change_channel(channel, config={})
        assert await until(telegram.shown) == ["Parked"]
