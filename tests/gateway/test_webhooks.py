import asyncio

import pytest

from agents.models import Notice, Turn
from agents.store import arrivals
from hermit.sdk import AgentFailure, Failed, Message, Response, Sender, collect, require_match
from hermit.sdk.testing import until

SIGNED = {"X-Token": "right"}


@pytest.fixture
async def url(hermit, chat):
    async def events(request):
        require_match(request.headers.get("x-token"), "right")
        body = request.json()
        message = Message(id=body["id"], session="ann", text="Hi", address={"chat": "ann"})
        await chat.contexts[-1].receive(message)
        return Response(204)

    async def ask(request):
        body = request.json()
        sender = Sender(body["user"]) if "user" in body else None
        turn = chat.contexts[-1].agent.invoke("s", body["text"], sender=sender, id=body.get("id"))
        try:
            return Response.json({"text": (await collect(turn)).text})
        except AgentFailure as failure:
            return Response.json({"error": failure.details, "retryable": failure.retryable}, 502)

    chat.options["routes"] = {"POST /events": events, "POST /ask": ask}
    await hermit.add_agent(access="private")
    return (await hermit.add_channel("chat"))["webhookUrl"]


@pytest.fixture
def ask(hermit, url):
    async def post(**body):
        return (await hermit.call("POST", url.replace("events", "ask"), body)).body

    return post


async def test_the_acknowledgement_follows_the_commit(hermit, url):
    assert (await hermit.call("POST", url, {"id": "1"}, headers=SIGNED)).status == 204
    assert Turn.objects.count() == 1


async def test_bad_requests_are_refused_and_counted(hermit, url):
    async def endless():
        for _ in range(17):
            yield b"x" * 65536

    statuses = [
        (await hermit.call("POST", url, {"id": "1"})).status,
        (await hermit.call("POST", url, {"id": "1"}, headers={"X-Token": "wröng"})).status,
        (await hermit.call("POST", url, data=b"{", headers=SIGNED)).status,
        (await hermit.call("POST", url, data=endless(), headers=SIGNED)).status,
        (await hermit.call("GET", url)).status,
        (await hermit.call("POST", f"{url}/more")).status,
        (await hermit.call("POST", "/hooks/ch_none/events")).status,
    ]
    assert statuses == [401, 401, 400, 413, 405, 404, 404]
    await until(lambda: Notice.objects.filter(text__startswith="401", count=2).exists())
    assert not Turn.objects.exists()


async def test_a_failed_write_is_a_5xx_and_spoils_no_neighbour(hermit, chat, url, monkeypatch):
    insert = arrivals.insert_turn

    def failing(tx, arrival, *rest):
        if arrival.message_id == "bad":
            tx.execute("INSERT INTO no_such_table VALUES (1)")
        return insert(tx, arrival, *rest)

    def post(message_id):
        return hermit.call("POST", url, {"id": message_id}, headers=SIGNED)

    monkeypatch.setattr(arrivals, "insert_turn", failing)
    answers = await asyncio.gather(post("1"), post("bad"), post("2"))
    assert [answer.status for answer in answers] == [204, 503, 204]
    monkeypatch.setattr(arrivals, "insert_turn", insert)
    assert (await post("bad")).status == 204
    await hermit.finished(3)
    assert len(chat.shown()) == 3


async def test_a_switched_off_channel_asks_the_platform_to_try_again(hermit, url):
    [row] = await hermit.ok("GET", "/api/agents/bot/channels")
    await hermit.change_channel(row, enabled=False)
    assert (await hermit.call("POST", url, {"id": "1"}, headers=SIGNED)).status == 503


async def test_invoke_gives_the_answer_to_the_caller_once(chat, agent, ask):
    assert await ask(text="Hi", id="1") == await ask(text="Hi", id="1") == {"text": "You said: Hi"}
    assert (len(agent.requests), chat.calls) == (1, [])


async def test_invoke_reports_failures_and_applies_access_rules(agent, ask):
    agent.will(Failed("Broke."))
    assert await ask(text="Hi") == {"error": "Broke.", "retryable": False}
    assert "not approved" in (await ask(text="Hi", user="eve"))["error"]
    assert len(agent.requests) == 1


async def test_a_busy_session_fails_fast_and_can_be_asked_again(agent, ask):
    gate = agent.will_pause("First")
    first = asyncio.create_task(ask(text="one"))
    await until(lambda: agent.running)
    assert (await ask(text="two", id="2"))["retryable"] is True
    gate.set()
    assert await first == {"text": "First"}
    assert await ask(text="two", id="2") == {"text": "You said: two"}


async def test_a_caller_who_leaves_stops_the_turn(hermit, agent, ask):
    agent.will_pause("First")
    request = asyncio.create_task(ask(text="one"))
    await until(lambda: agent.running)
    request.cancel()
    [turn] = await hermit.finished()
    assert (turn["status"], agent.cancelled) == ("stopped", 1)
