"""What `/health`, channels and alerts say while Hermit itself is in trouble, and afterwards."""

import asyncio
import shutil
import sqlite3

import pytest
from django.db import connection

from agents.store import commits
from hermit import disk
from hermit.gateway import tasks, vitals
from hermit.operations import services
from hermit.operations.models import Alert
from hermit.sdk import StorageError
from hermit.sdk.testing import until
from tests.operations.test_alerts import receiver, to_chat  # noqa: F401


@pytest.fixture(autouse=True)
def watchful(monkeypatch):
    monkeypatch.setattr(vitals, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(services, "WATCH_SECONDS", 0.05)


@pytest.fixture
def database(monkeypatch):
    """While it `is_full` the store reads, and cannot write."""

    class Database:
        is_full = False

    def apply(transaction, batch):
        def execute(sql, *values):
            if Database.is_full and not sql.startswith("SELECT"):
                raise full
            return type(transaction).execute(transaction, sql, *values)

        transaction.execute = execute
        try:
            return working(transaction, batch)
        finally:
            del transaction.execute

    working = commits._apply
    full = connection.Database.OperationalError("database or disk is full")
    full.sqlite_errorcode, full.sqlstate = sqlite3.SQLITE_FULL, "53100"
    monkeypatch.setattr(commits, "_apply", apply)
    return Database


def health_becomes(hermit, code, status, *problems):
    wanted = {"status": status} | ({"problems": list(problems)} if problems else {})

    async def is_so():
        answer = await hermit.call("GET", "/health")
        return (answer.status, answer.body) == (code, wanted)

    return until(is_so)


async def test_a_database_that_takes_no_writes_is_told_everywhere_until_it_does(
    hermit,
    chat,
    channel,
    database,
    receiver,  # noqa: F811
):
    await to_chat(hermit, channel)
    database.is_full = True
    with pytest.raises(StorageError):
        await chat.say("Hello")
    await health_becomes(hermit, 503, "failing", "database")
    assert "disk is full" in (await hermit.channel_becomes(channel, "retrying"))["error"]
    await until(lambda: receiver.events and chat.shown("ops"))
    assert "disk is full" in chat.shown("ops")[0] and not Alert.objects.exists()

    database.is_full = False
    await health_becomes(hermit, 200, "ok")
    assert (await hermit.channel_becomes(channel, "connected"))["error"] is None
    await until(lambda: len(receiver.events) == 2 and "working again" in chat.shown("ops")[-1])
    assert receiver.types == ["hermit.failing", "hermit.recovered"]
    assert Alert.objects.filter(type="hermit.failing", status="sent").count() == 2


@pytest.mark.parametrize(
    ("free", "told"),
    [(0, (503, "failing", "database")), (disk.LEAST_RESERVE - 1, (200, "degraded", "disk"))],
)
async def test_the_disk_is_told_of_before_any_write_fails(
    hermit, monkeypatch, settings, free, told
):
    if settings.HERMIT_SCALED_OUT:  # then only files are on this disk
        told = (200, "degraded", "disk")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: (100 << 20, 0, free))
    await health_becomes(hermit, *told)


async def test_a_lost_lease(hermit, monkeypatch):
    monkeypatch.setattr(type(hermit.gateway.node), "has_lease", False)
    await health_becomes(hermit, 503, "failing", "lease")


async def test_another_processs_trouble_is_shown_until_it_falls_silent(hermit):
    news = []
    hermit.gateway.bus.subscribe("vitals", lambda _: news.append(hermit.gateway.vitals.shown))
    hermit.gateway.bus.deliver("troubles", {"process": "worker 1", "texts": ["It broke."]})
    assert hermit.gateway.vitals.others() == ["worker 1: It broke."]
    await until(lambda: news == [["worker 1: It broke."], []])


async def test_a_statement_that_is_wrong_is_logged_with_its_traceback_once(hermit, caplog):
    def wrong(tx):
        tx.execute("INSERT INTO no_such_table VALUES (1)")

    for _ in range(2):
        with pytest.raises(StorageError):
            await hermit.gateway.store.submit("", wrong)
    assert caplog.text.count("in wrong") == 1
    await health_becomes(hermit, 200, "ok")


@pytest.mark.parametrize("how", ["raises", "returns", "is cancelled"])
async def test_a_loop_is_down_until_it_has_run_steadily_again(hermit, monkeypatch, how):
    monkeypatch.setattr(tasks, "STEADY_SECONDS", 0.3)
    starts, mended = [], False

    async def loop():
        starts.append(asyncio.current_task())
        if not mended and how == "raises":
            raise KeyError
        if not mended and how == "is cancelled":
            starts[-1].cancel()
        if mended or how != "returns":
            await asyncio.Future()

    hermit.gateway.tasks.keep("beat", loop, essential=True)
    await health_becomes(hermit, 503, "failing", "task:beat")
    mended = True
    await health_becomes(hermit, 200, "ok")
    assert len(starts) > 1 and not starts[-1].done()


async def test_a_job_is_down_until_it_succeeds_unless_the_database_is_the_cause(hermit, caplog):
    errors, runs = [StorageError("Down.")], []

    async def job():
        runs.append(1)
        if errors:
            raise errors[-1]

    hermit.gateway.tasks.every(0.01, job, "chore")
    await until(lambda: len(runs) > 1)
    assert await hermit.ok("GET", "/health") == {"status": "ok"}
    errors.append(KeyError("a bug"))
    await health_becomes(hermit, 200, "degraded", "task:chore")
    errors.clear()
    await health_becomes(hermit, 200, "ok")
    assert "KeyError: 'a bug'" in caplog.text
