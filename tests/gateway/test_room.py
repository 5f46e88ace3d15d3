"""Files wait for memory, and leave the database its disk."""

import asyncio
import os
import shutil
import time
from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from agents.models import Turn
from hermit import disk
from hermit.gateway import rests, room
from hermit.gateway.budget import Budget
from hermit.gateway.turns import downloads
from hermit.sdk import Attachment, Failed, File, RetryLater
from hermit.sdk.testing import until

MB = 1 << 20


def picture(size, told=True):
    stated = size if told else None
    return Attachment(ref={"size": size}, name="photo", media_type="image/png", size=stated)


@pytest.fixture(autouse=True)
def budget(monkeypatch):
    """It has room for one large file. Every share must be given back."""
    monkeypatch.setattr(room, "budget", small := Budget(8 * MB, MB, MB))
    yield small
    assert small.ask(7 * MB).granted.is_set() and small.ask(MB).granted.is_set()


@pytest.fixture(autouse=True)
def fetched(chat):
    sizes = []

    async def download(attachment):
        sizes.append(size := attachment.ref["size"])
        for start in range(0, size, 100_000):
            yield bytes(min(size - start, 100_000))

    async def send_file(file):
        await chat.called("send_file", len(file.data))

    chat.options |= {"download": download, "send_file": send_file}
    return sizes


def waits(who):
    return until(lambda: Turn.objects.filter(sender_id=who, reason=room.WAITING).exists())


async def test_a_large_file_waits_its_turn_while_others_are_answered(hermit, chat, agent, channel):
    gate = agent.will_pause("Looking")
    await chat.say("First", attachments=(picture(2 * MB),))
    await until(lambda: agent.running)
    await chat.say("Second", user="bob", attachments=(picture(2 * MB),))
    await waits("bob")
    await chat.say("Small", user="cat", attachments=(picture(1000),))
    await until(lambda: chat.shown("cat"))
    assert len(agent.files) == 2
    gate.set()
    assert {turn["status"] for turn in await hermit.finished(3)} == {"answered"}
    assert [len(data) for _, _, data in agent.files] == [2 * MB, 1000, 2 * MB]


async def test_the_loop_rests_between_large_files(hermit, chat, agent, channel, monkeypatch):
    monkeypatch.setattr(rests, "SECONDS_A_BYTE", 3600 / MB)
    monkeypatch.setattr(rests, "_ends_at", 0.0)
    await chat.say("First", attachments=(picture(2 * MB),))
    await hermit.finished(1)
    await chat.say("Small", user="cat", attachments=(picture(1000),))
    await hermit.finished(2)
    assert [len(data) for _, _, data in agent.files] == [2 * MB, 1000]
    assert rests._ends_at > time.monotonic() + 3600
    following = asyncio.create_task(rests.before_handing_over(2 * MB))
    await asyncio.sleep(0)
    assert not following.done()
    following.cancel()


async def test_a_file_is_on_the_disk_before_its_turn_goes_on(hermit, chat, channel, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (synced.append(os.fstat(file)), fsync(file)))
    await chat.say("Look", attachments=(picture(1000),))
    await hermit.finished(1)
    turn = await Turn.objects.aget()
    path = Path(default_storage.path(turn.stored_files[0]["path"]))
    assert [each.st_ino for each in synced] == [path.stat().st_ino, path.parent.stat().st_ino]
    assert synced[0].st_size == 1000


async def test_the_wait_is_not_on_the_turns_clock_and_can_be_stopped(hermit, chat, channel, budget):
    taken = budget.ask(7 * MB)
    await chat.say("Look", attachments=(picture(2 * MB),))
    await waits("ann")
    [runner] = hermit.gateway.scheduler.runners.values()
    assert runner._asking._deadline.when() is None
    await chat.say("/stop")
    assert (await hermit.finished(2))[0]["status"] == "stopped"
    budget.give_back(taken)


async def test_the_clock_runs_again_after_the_wait(hermit, chat, agent, channel, budget):
    taken, gate = budget.ask(7 * MB), agent.will_pause("Looking")
    await chat.say("Look", attachments=(picture(2 * MB),))
    await waits("ann")
    budget.give_back(taken)
    await until(lambda: agent.running)
    [runner] = hermit.gateway.scheduler.runners.values()
    assert 0 < runner._asking._deadline.when() - asyncio.get_running_loop().time() <= 600
    assert Turn.objects.get().reason == "The agent is answering."
    gate.set()
    await hermit.finished()


async def test_turns_with_more_files_than_fit_do_not_block_each_other(hermit, chat, agent, channel):
    for user in ("ann", "bob"):
        await chat.say("All", user=user, attachments=(picture(100_000, told=False),) * 20)
    await hermit.finished(2)
    assert len(agent.files) == 40


async def test_a_file_that_outgrows_its_room_starts_over(hermit, chat, agent, channel, fetched):
    size = downloads.USUAL_BYTES + 1
    await chat.say("Look", attachments=(picture(size, told=False),))
    await hermit.finished()
    assert fetched == [size, size] and len(agent.files[0][2]) == size


@pytest.mark.parametrize(("cut_short", "downloads"), [(False, 1), (True, 2)])
async def test_a_later_start_uses_the_stored_file_if_it_is_whole(
    hermit, chat, agent, channel, fetched, settings, cut_short, downloads
):
    agent.will(Failed("Broke."))
    await chat.say("Look", attachments=(picture(1000),))
    [turn] = await hermit.finished()
    if cut_short:
        next(settings.MEDIA_ROOT.glob("*/*")).write_bytes(b"part")
    await hermit.ok("POST", f"/api/agents/bot/turns/{turn['id']}/retry")
    await hermit.finished()
    assert len(fetched) == downloads and agent.files[1] == agent.files[0]


async def test_an_answers_file_takes_room_only_while_it_is_sent(
    hermit, chat, agent, channel, budget
):
    taken = budget.ask(7 * MB)
    chat.faults.append(("send_file", RetryLater("Busy.", retry_after=600)))
    agent.will("Here", File("chart.png", "image/png", bytes(MB)))
    await chat.say("Draw")
    await waits("ann")
    assert chat.methods() == ["send"]
    budget.give_back(taken)
    await until(lambda: "Busy." in Turn.objects.get().reason)
    assert chat.calls[-1] == ("send_file", MB)
    again = budget.ask(7 * MB)
    assert again.granted.is_set()
    budget.give_back(again)


@pytest.fixture
def small_disk(monkeypatch, settings):
    """What the file store holds comes off `spare`, which is what is free above the reserve."""

    class Disk:
        spare = 0

    def usage(folder):
        used = sum(path.stat().st_size for path in settings.MEDIA_ROOT.glob("*/*"))
        return 100 * MB, used, disk.LEAST_RESERVE + Disk.spare - used

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return Disk


async def test_a_file_leaves_the_last_of_the_disk_to_messages(
    hermit, chat, agent, channel, small_disk, settings
):
    small_disk.spare = MB
    await chat.say("Look", attachments=(picture(2 * MB), picture(1000)))
    [turn] = await hermit.finished()
    assert turn["status"] == "answered" and "The disk has no room" in str(turn["timeline"])
    assert "not readable here" in agent.texts[0]
    assert [path.stat().st_size for path in settings.MEDIA_ROOT.glob("*/*")] == [1000]


async def test_an_answers_file_waits_for_the_disk(hermit, chat, agent, channel, small_disk):
    agent.will(File("chart.png", "image/png", bytes(1000)))
    await chat.say("Draw")
    await until(lambda: "The disk has no room" in Turn.objects.get().reason)
    small_disk.spare = MB
    await hermit.finished()
    assert ("send_file", 1000) in chat.calls


async def test_an_answer_that_waits_for_the_disk_can_be_stopped(
    hermit, chat, agent, channel, small_disk
):
    agent.will(File("chart.png", "image/png", bytes(1000)))
    await chat.say("Draw")
    await until(lambda: "The disk has no room" in Turn.objects.get().reason)
    await chat.say("/stop")
    await chat.say("Hello")
    assert (await hermit.finished(3))[0]["status"] == "stopped"
    assert chat.shown() == ["Stopped.", "You said: Hello"]
