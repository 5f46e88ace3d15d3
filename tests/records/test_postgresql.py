"""Search and figures are the only reads whose SQL differs by database."""

import psycopg
import pytest

from hermit.records.search import SCANNED
from hermit.sdk.testing import until
from tests.support.gateway import Process

# So many that the first ones are found only through the index.
NEWER_TURNS = """
WITH copies AS (
    INSERT INTO agents_turn SELECT copy.* FROM agents_turn t, generate_series(1, %s) n,
    jsonb_populate_record(
        t, jsonb_build_object('id', 100 + n, 'message_id', n, 'pending', false, 'holder', null)
    ) copy WHERE t.id = 3 RETURNING *
)
INSERT INTO records_entry (turn_id, agent, channel, status, at, words)
SELECT id, agent_id, channel_id, status, received_at, 'filler' FROM copies
"""


@pytest.fixture
async def server(tmp_path, database, redis):
    stores = {"HERMIT_DATABASE_URL": database, "HERMIT_REDIS_URL": redis.url}
    running = Process(tmp_path / "home", HERMIT_SECRET_KEY="a key for this test", **stores)
    try:
        await running.start()
        yield running
    finally:
        await running.kill()


async def test_search_figures_and_erasing(server):
    await server.add_agent(backend="echo", access="private")
    slot = await server.ok("POST", "/api/agents/bot/channels", {"namespace": "shop"})
    texts = ["Un CAFÉ à Zürich", "我的订单在哪里", "mail a.b@example.com it's 100% 1e5"]
    for number, text in enumerate(texts):
        message = {"text": text, "sender": {"channel": "shop", "channelUserId": "7"}}
        path = f"/api/agents/bot/sessions/shop:{number}/messages"
        await server.ok("POST", path, message, token=slot["token"])

    async def found(query, **more):
        turns = await server.ok("GET", "/api/turns", params={"q": query, **more})
        return [turn["text"] for turn in turns]

    await until(lambda: found("mail"), 60)
    for query, text in zip(("zurich cafe", "订单", '"example.com it\'s" 1e5'), texts, strict=True):
        assert await found(query) == [text]
    assert await found("单订") == await found("cafe", status="answered") == []
    assert await found("cafe", channelId=slot["id"], status="blocked") == texts[:1]
    assert len(await server.ok("GET", "/api/conversations")) == 3
    overview = await server.ok("GET", "/api/overview?period=7d&agentId=bot")
    assert (overview["total"]["messages"], len(overview["waitingSenders"])) == (3, 1)

    with psycopg.connect(server.env["HERMIT_DATABASE_URL"]) as database:
        database.execute(NEWER_TURNS, [SCANNED + 1])
    assert await found("zurich cafe") == texts[:1]
    assert await found("订单") == texts[1:2]
    assert await found("单订") == []

    await server.ok("DELETE", "/api/agents/bot")
    assert await found("cafe") == []


async def test_a_turn_may_be_erased_while_it_is_indexed(server):
    await server.add_agent(backend="echo", access="private")
    slot = await server.ok("POST", "/api/agents/bot/channels", {"namespace": "shop"})

    async def say(text):
        message = {"text": text, "sender": {"channel": "shop", "channelUserId": text}}
        path = f"/api/agents/bot/sessions/shop:{text}/messages"
        await server.ok("POST", path, message, token=slot["token"])

    url = server.env["HERMIT_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as other, psycopg.connect(url) as erasing:

        def indexed():
            return other.execute("SELECT turn_id FROM records_entry").fetchall()

        await say("first")
        await until(indexed, 60)
        erasing.execute("SELECT FROM agents_turn WHERE id = 1 FOR UPDATE")
        other.execute("DELETE FROM records_entry")
        await say("second")
        waiting = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        await until(lambda: other.execute(waiting, [erasing.info.backend_pid]).fetchall(), 60)
        erasing.execute("DELETE FROM agents_turn WHERE id = 1")
        erasing.commit()
        await until(indexed, 60)
        assert indexed() == [(2,)]
    assert "Traceback" not in server.output
