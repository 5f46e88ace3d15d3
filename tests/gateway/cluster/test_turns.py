"""Any server takes anything, and the workers answer."""

import asyncio

from hermit.sdk.testing import until
from tests.api.test_sessions import Slot, add_slot, brief
from tests.support.stores import empty_database


@empty_database
async def test_two_servers_and_two_workers(cluster, serve, wire, model, post, query):
    """They start together on an empty database, so they also race to migrate it."""
    channel = await serve(2, 2)
    first, second = cluster.servers
    assert not query("SELECT 1 FROM django_migrations GROUP BY app, name HAVING count(*) > 1")

    async def talk(chat):
        for number in range(5):
            event = wire.event(f"{chat} {number}", chat)
            racing = (post(server, channel, "", event=event) for server in cluster.servers)
            assert await asyncio.gather(*racing) == [200, 200]

    chats = [f"chat{number}" for number in range(30)]
    await asyncio.gather(*map(talk, chats))
    assert len(await second.finished(150)) == 150
    for chat in chats:
        assert wire.shown(chat) == [f"You said: {chat} {number}" for number in range(5)]
    assert {post["pid"] for post in wire.posts} == {w.child.pid for w in cluster.workers}

    # A change holds for the very next message, in every process.
    await first.ok("PATCH", "/api/agents/bot", {"backend": "echo"})
    await post(first, channel, "Echo")
    await until(lambda: wire.shown() == ["Echo"])
    await first.set_sender("ann", "blocked")
    await post(second, channel, "Again")
    assert (await first.finished(152))[-1]["status"] == "blocked"


async def test_a_worker_runs_hundreds_at_once_but_keeps_an_agents_limit(
    cluster, serve, wire, model, post
):
    channel = await serve(1, 2, maxConcurrentTurns=3)
    [server], gate = cluster.servers, asyncio.Event()
    gates = [model.will_pause("", "Done") for _ in range(10)]
    await asyncio.gather(*(post(server, channel, "Hi", f"few{number}") for number in range(10)))
    for done, each in enumerate(gates):
        await until(lambda done=done: len(model.requests) == min(done + 3, 10))
        assert model.running <= 3
        each.set()
    await server.finished(10)

    await cluster.workers[1].stop()
    await server.ok("PATCH", "/api/agents/bot", {"maxConcurrentTurns": None})
    for number in range(300):
        model.will(gate, "Done")
        await post(server, channel, "Hi", f"many{number}")
    await until(lambda: model.running == 300)
    gate.set()
    await until(lambda: len(wire.posts) == 310)


async def test_a_stream_resumes_on_another_server(cluster, serve, model):
    await serve(2, 1)
    here = await add_slot(cluster.servers[0])
    there = Slot(cluster.servers[1], here.row)
    gate = model.will_pause("One, ", "two")
    async with here.stream() as stream:
        await stream.frame()
        await there.say("Count")
        assert brief(await stream.through("text_delta")) == ["agent_start", ("text_delta", "One, ")]
    async with there.stream(after=stream.ids[-1]) as stream:
        gate.set()
        rest = [("text_delta", "two"), ("text_final", "One, two"), "agent_end"]
        assert brief(await stream.through()) == rest
    assert (await there.ask("Hi"))["text"] == "You said: Hi"


async def test_setup_steps_go_to_any_server_one_at_a_time(cluster, serve, wire, redis):
    await serve(2, 0)
    first, second = cluster.servers
    setup = "/api/agents/bot/channels/wire/setup"
    session = (await first.ok("POST", f"{setup}/begin", wire.config()))["sessionId"]
    wire.answering.clear()
    submits = asyncio.gather(*(s.ok("POST", f"{setup}/{session}", {}) for s in cluster.servers))
    await until(lambda: wire.posts)
    assert (await second.ok("GET", f"{setup}/{session}"))["state"]["kind"] == "awaiting_user_input"
    wire.answering.set()
    assert [step["state"]["kind"] for step in await submits] == ["done", "done"]
    assert wire.shown("setup") == ["Step"]

    redis.stop()
    refused = await first.call("POST", f"{setup}/begin", wire.config())
    assert refused.status == 503 and "Redis" in refused.body["error"]["message"]


async def test_an_outage_holds_for_every_worker(cluster, serve, wire, model, post, query):
    channel = await serve(1, 2)
    [server] = cluster.servers
    model.will_fail(429, headers={"Retry-After": "3600"})
    await post(server, channel, "Hi", "first")
    await server.agent_is_down()
    for number in range(6):
        await post(server, channel, "Hi", f"chat{number}")
    await until(lambda: query("SELECT count(delayed_until) FROM agents_turn") == [(7,)])
    assert len(model.requests) == 1
    await server.ok("POST", "/api/agents/bot/turns/retry")
    assert {turn["status"] for turn in await server.finished(7)} == {"answered"}
