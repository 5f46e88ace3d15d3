"""The store's connection to SQLite, beside another writer."""

import asyncio
import sqlite3

import pytest
from django.db import transaction

from agents.models import Agent
from agents.store import transactions


@pytest.fixture
def store(transactional_db):
    opened = transactions.connect()
    yield opened
    opened.connection.close()


async def test_the_lock_is_taken_only_once_the_loop_can_use_it(store):
    with transaction.atomic():
        waiting = asyncio.create_task(store.begin())
        await asyncio.sleep(0)
        assert not waiting.done()
    Agent.objects.create(id="bot")
    assert not store.connection.in_transaction
    await waiting
    assert store.connection.in_transaction
    assert store.all("SELECT id FROM agents_agent") == [("bot",)]


async def test_a_lock_that_stays_taken_is_an_outage(store, monkeypatch):
    monkeypatch.setattr(transactions, "LOCK_WAIT_MS", 5)
    with transaction.atomic(), pytest.raises(sqlite3.OperationalError, match="locked") as raised:
        await store.begin()
    assert store.is_outage(raised.value)
