"""The file that a question is about reaches the agent, if its sender may be heard."""

import asyncio
from dataclasses import replace

import pytest
from django.db.models import F

from agents.models import Turn
from hermit.gateway.turns import earlier_files, remarks
from hermit.operations import retention
from hermit.orm import run_orm
from hermit.sdk import Failed, Group, Remark, Sender
from hermit.sdk.testing import until
from tests.support.files import Platform

TEAM = {"group": Group("team")}
ASKING = {**TEAM, "mentioned": True}
BOB = Sender("bob", "Bob")


@pytest.fixture
async def platform(hermit, chat, agent):
    platform = Platform(chat)
    agent.takes, agent.otherwise = ("image/",), lambda request: ["OK"]
    await hermit.add_agent(senderRateLimit=0)
    await hermit.add_channel("chat")
    return platform


def names(request):
    """Of the files in its history, and of those with its text."""
    earlier = [file.name for entry in request.history for file in entry.files]
    return earlier, [file.name for file in request.files]


def stored(settings):
    return sorted(path.read_text() for path in settings.MEDIA_ROOT.glob("*/*"))


async def erase(hermit, user_id):
    [row] = [row for row in await hermit.senders() if row["channelUserId"] == user_id]
    await hermit.ok("DELETE", f"/api/agents/bot/senders/{row['id']}")


async def test_a_picture_stays_in_view_until_new(platform, ask):
    await ask("Look", attachments=platform.file("a"))
    request = await ask("And in its corner?")
    assert names(request) == (["a"], []) and await request.history[0].files[0].read() == b"a"
    assert platform.downloads == ["a"]
    await ask("/new")
    assert names(await ask("And now?")) == ([], [])


@pytest.mark.parametrize("limit", ["MOST_FILES", "MOST_BYTES", "MOST_ANSWERS"])
async def test_the_oldest_give_way_and_the_agent_is_told(platform, ask, monkeypatch, limit):
    monkeypatch.setattr(earlier_files, limit, 2)
    for name in "abc":
        await ask("", attachments=platform.file(name))
    request = await ask("Compare")
    assert names(request) == (["b", "c"], [])
    assert request.history[0].text == "[No longer in view: a]\n[Attached: a]"


async def test_the_latest_stays_whatever_its_size(platform, ask, monkeypatch):
    monkeypatch.setattr(earlier_files, "MOST_BYTES", 2)
    await ask("", attachments=platform.file("large"))
    assert names(await ask("And?")) == (["large"], [])


async def test_one_posted_with_no_mention_is_fetched_once_someone_asks(platform, hermit, ask):
    await ask("", "bob", attachments=platform.file("a"), **TEAM)
    await ask("", "bob", unsupported="a sticker", **TEAM)
    assert platform.downloads == []
    request = await ask("What is that?", **ASKING)
    assert names(request) == ([], ["a"]) and request.files[0].earlier
    assert request.text == (
        "[Attached: a]\nBob:\n[Also sent, but not readable here: a sticker]\nBob:\n"
        "Ann: What is that?"
    )
    later = await ask("And its colour?", **ASKING)
    assert names(later) == (["a"], []) and later.history[0].text == request.text
    assert platform.downloads == ["a"]
    assert [len(turn["files"]) for turn in await hermit.turns()] == [1, 0, 0, 0]


async def test_only_the_latest_of_many_are_fetched(platform, ask, monkeypatch):
    monkeypatch.setattr(earlier_files, "MOST_FILES", 2)
    for name in "abcd":
        await ask("", "bob", attachments=platform.file(name), **TEAM)
    del platform.contents["d"]
    request = await ask("Well?", **ASKING)
    assert names(request) == ([], ["b", "c"]) and platform.downloads == ["d", "c", "b"]
    assert "here: the file a]" in request.text and "here: the file d]" in request.text


async def test_a_download_that_hangs_does_not_cost_the_answer(platform, ask, monkeypatch):
    monkeypatch.setattr(earlier_files, "CATCH_UP_SECONDS", 0)
    platform.gates["a"] = asyncio.Event()
    await ask("", "bob", attachments=platform.file("a"), **TEAM)
    assert "not readable here: the file a" in (await ask("Well?", **ASKING)).text


async def test_one_sent_during_a_takeover(platform, hermit, ask):
    await ask("Hello")
    chat = f"/api/conversations/{(await hermit.turns())[0]['conversationId']}"
    await hermit.ok("POST", f"{chat}/take-over")
    await ask("", attachments=platform.file("a"))
    await hermit.ok("POST", f"{chat}/messages", {"text": "Thanks."})
    await hermit.finished(3)
    await hermit.ok("POST", f"{chat}/hand-back")
    request = await ask("What did I send?")
    assert names(request) == (["a"], []) and request.unseen[0].files


async def test_try_again_comes_with_the_file(platform, agent, ask):
    agent.will("Half", Failed("Cut off.", retryable=True))
    await ask("Look", attachments=platform.file("a"))
    assert names(await ask("Try again")) == ([], ["a"]) and platform.downloads == ["a"]


async def test_an_agent_that_refuses_earlier_files_is_asked_without(platform, chat, agent, ask):
    await ask("Look", attachments=platform.file("a"))
    agent.will(Failed("The agent answered 413."))
    request = await ask("And this?", attachments=platform.file("b"))
    assert names(request) == ([], ["b"]) and "No longer in view: a" in request.history[0].text
    assert chat.shown() == ["OK", "OK"]


async def test_a_quote_brings_its_file_once_and_it_stays(platform, ask):
    quoted = Remark(BOB, "", platform.file("a"))
    request = await ask("What is it?", quoted=quoted, **ASKING)
    assert names(request) == ([], ["a"])
    assert request.text == "[In reply to: Bob: [File: a]]\nAnn: What is it?"
    assert names(await ask("And?", **ASKING)) == (["a"], [])
    assert names(await ask("Again?", quoted=quoted, **ASKING)) == ([], ["a"])


async def test_a_quote_by_id_needs_no_platform(platform, agent, ask):
    await ask("", id="first", attachments=platform.file("a"))
    await ask("", attachments=platform.file("b"))
    platform.contents.clear()
    assert names(await ask("This one", quoted_id="first")) == (["b"], ["a"])
    assert agent.files[-1] == ("a", "image/png", b"a")


async def test_a_threads_past_brings_its_files(hermit, chat, agent, ask):
    async def thread_history(address):
        return [Remark(BOB, "It crashed", platform.file("a"))]

    platform, chat.options["thread_history"] = Platform(chat), thread_history
    await hermit.add_agent()
    await hermit.add_channel("chat")
    assert names(await ask("Why?", thread=True, **ASKING)) == ([], ["a"])


async def test_an_agent_that_remembers_gets_none_twice(hermit, chat, agent, ask):
    agent.backend = replace(agent.backend, keeps_history=lambda config, memory: True)
    platform = Platform(chat)
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await ask("", id="first", attachments=platform.file("a"))
    request = await ask("This one", quoted_id="first")
    assert (request.files, request.unseen) == ([], [])


async def test_nothing_of_a_strangers_is_fetched(platform, hermit, ask):
    await ask("Hello")
    await hermit.set_sender("ann")
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await ask("", "bob", id="his", attachments=platform.file("a"), **TEAM)
    for quote in ({}, {"quoted_id": "his"}, {"quoted": Remark(BOB, "", platform.file("b"))}):
        assert (await ask("Well?", **quote, **ASKING)).text == "Ann: Well?"
    assert platform.downloads == []


@pytest.mark.parametrize("change", ["blocked", "no longer approved"])
async def test_files_leave_the_view_with_their_sender(platform, hermit, ask, change):
    await ask("Look", "bob", attachments=platform.file("a"), **ASKING)
    await ask("This too", quoted=Remark(BOB, "", platform.file("b")), **ASKING)
    await ask("", "bob", attachments=platform.file("c"), **TEAM)
    if change == "blocked":
        await hermit.set_sender("bob", "blocked")
    else:
        await hermit.set_sender("ann")
        await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    assert names(await ask("Well?", **ASKING)) == ([], [])
    assert platform.downloads == ["a", "b"]


async def test_erasure_takes_their_files_wherever_they_are(platform, hermit, ask, settings):
    await ask("", "bob", attachments=platform.file("posted"), **TEAM)
    quoted = Remark(BOB, "", platform.file("quoted"))
    await ask("Well?", quoted=quoted, attachments=platform.file("hers"), **ASKING)
    assert stored(settings) == ["hers", "posted", "quoted"]
    await erase(hermit, "bob")
    assert stored(settings) == ["hers"]
    await ask("I am back", "bob", **TEAM)
    request = await ask("And this?", quoted=quoted, **ASKING)
    assert names(request) == (["hers"], []) and remarks.NOT_READABLE in request.text


@pytest.mark.parametrize("how", ["posted", "quoted"])
async def test_erasure_during_the_download(platform, hermit, chat, agent, ask, settings, how):
    file, platform.gates["a"] = platform.file("a"), asyncio.Event()
    await ask("Hi", "bob", attachments=file if how == "posted" else (), **TEAM)
    await chat.say("Well?", quoted=Remark(BOB, "", file) if how == "quoted" else None, **ASKING)
    await until(lambda: platform.downloads)
    await erase(hermit, "bob")
    platform.gates["a"].set()
    [turn] = await hermit.finished()
    assert (turn["status"], turn["files"], stored(settings)) == ("answered", [], [])
    assert names(agent.requests[0]) == ([], [])


async def test_erasure_stops_a_turn_that_has_their_file(
    platform, hermit, chat, agent, ask, settings
):
    await ask("Hi", "bob", **TEAM)
    agent.will(asyncio.Event())
    await chat.say("Well?", quoted=Remark(BOB, "", platform.file("a")), **ASKING)
    await until(lambda: agent.running)
    await erase(hermit, "bob")
    [turn] = await hermit.finished()
    assert (turn["status"], turn["files"], stored(settings)) == ("stopped", [], [])


async def test_retention_takes_a_file_and_its_text(platform, ask, settings):
    notes = platform.file("notes.txt", "text/plain", "zebrafish")
    assert "zebrafish" in (await ask("Look", attachments=platform.file("a") + notes)).text
    month = 31 * 24 * 3600
    Turn.objects.update(received_at=F("received_at") - month, finished_at=F("finished_at") - month)
    await run_orm(lambda: list(retention.sweep()))
    assert "zebrafish" not in str(list(Turn.objects.values())) and stored(settings) == []
    request = await ask("And?")
    assert names(request) == ([], []) and "Look" in request.history[0].text
    assert len(platform.downloads) == 2


async def test_a_file_that_is_lost_from_the_store(platform, ask, settings):
    await ask("Look", attachments=platform.file("a"))
    next(settings.MEDIA_ROOT.glob("*/*")).unlink()
    request = await ask("And?")
    assert names(request) == ([], []) and "No longer in view: a" in request.history[0].text
