"""Two processes' stores on one PostgreSQL."""

import asyncio
import threading
from functools import partial

import psycopg
import pytest
from django.db.utils import ConnectionHandler

from agents.store import commits, transactions
from hermit import stores
from hermit.gateway.cluster import members
from hermit.sdk import StorageError
from tests.support.stores import empty_database

pytestmark = empty_database

TABLES = """
CREATE TABLE agents_conversation (id bigint, channel_id text, account text, session text, n int);
CREATE TABLE sender (id int, n int);
CREATE TABLE cluster_member AS SELECT 'alive' AS id;
CREATE TABLE said (text text UNIQUE);
INSERT INTO agents_conversation
    SELECT n, 'c', 'a', (100 - n)::text, 0 FROM generate_series(1, 20) n;
INSERT INTO sender VALUES (1, 0), (2, 0);
"""


@pytest.fixture
async def pair(database, monkeypatch):
    with psycopg.connect(database) as connection:
        connection.execute(TABLES)
    handler = ConnectionHandler({"default": stores.database(database)})
    monkeypatch.setattr(transactions, "connections", handler)
    both = commits.Store(), commits.Store()
    yield both
    for each in both:
        await each.close()


def count(tx, table, row_id):
    tx.execute(f"UPDATE {table} SET n = n + 1 WHERE id = ?", row_id)


def say(tx, text):
    tx.execute("INSERT INTO said VALUES (?)", text)


async def test_batches_that_name_conversations_differently_never_cross(pair, query):
    runs = []

    def write(tx, row_id):
        runs.append(row_id)
        count(tx, "agents_conversation", row_id)

    server, worker = pair
    for _ in range(10):
        await asyncio.gather(
            *(server.submit(("c", "a", str(100 - n)), write, n) for n in range(1, 21)),
            *(worker.submit(n, write, n) for n in range(1, 21)),
        )
    assert query("SELECT DISTINCT n FROM agents_conversation") == [(20,)]
    assert len(runs) == 400, "a batch was rolled back"


async def test_batches_that_cross_on_other_rows_go_one_by_one(pair, query):
    both, met = threading.Barrier(2, timeout=20), set()

    def first(tx, row_id):
        count(tx, "sender", row_id)
        if row_id not in met:
            met.add(row_id)
            both.wait()

    writes = []
    for each, (one, other) in zip(pair, ((1, 2), (2, 1)), strict=True):
        writes += [each.submit(one, first, one), each.submit(one, count, "sender", other)]
    await asyncio.gather(*writes)
    assert query("SELECT n FROM sender") == [(2,), (2,)]


async def test_a_stalled_transaction_is_ended_and_its_rows_freed(pair, query):
    holding, woken = threading.Event(), threading.Event()

    def stall(tx):
        count(tx, "sender", 1)
        holding.set()
        woken.wait(60)
        count(tx, "sender", 2)

    stalled = pair[0].submit("", stall)
    await asyncio.to_thread(holding.wait)
    await pair[1].submit("", count, "sender", 1)
    woken.set()
    await stalled
    assert query("SELECT n FROM sender ORDER BY id") == [(2,), (1,)]


async def test_a_restart_between_batches_is_not_noticed(pair, postgres, query):
    await pair[0].submit("", say, "before")
    postgres.stop()
    postgres.start()
    await pair[0].submit("", say, "after 100%?")
    assert query("SELECT count(*) FROM said") == [(2,)]


async def test_a_buried_member_writes_no_state(pair, query):
    await pair[0].submit("", partial(members.as_member, "alive", say), "new cursor")
    with pytest.raises(StorageError, match="lost its lease"):
        await pair[1].submit("", partial(members.as_member, "buried", say), "old cursor")
    assert query("SELECT * FROM said") == [("new cursor",)]


async def test_a_bad_write_fails_alone(pair):
    writes = [pair[0].submit("", say, text) for text in ("one", "one", "two")]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert [isinstance(result, StorageError) for result in results] == [False, True, False]


async def test_an_outage_lets_no_write_overtake_an_earlier_one(pair, query):
    def full(tx):
        raise psycopg.errors.DiskFull

    writes = [pair[0].submit(1, full)]
    writes += [pair[0].submit(1, say, str(n)) for n in range(commits.MAX_SHARED_BATCH * 2)]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert all(isinstance(result, StorageError) for result in results)
    assert query("SELECT * FROM said") == []
