"""Where joining, files, history, changes and failures meet, under the default settings."""

import asyncio

import pytest

from agents.models import Turn
from hermit.gateway.turns import joining
from hermit.sdk import Completed, Failed, Message, Remark, Sender
from hermit.sdk.testing import until
from tests.gateway.test_earlier_files import ASKING, BOB, TEAM, erase, names
from tests.gateway.test_edits import delete, edit
from tests.gateway.test_joining import DOWN, TURNS, busy, delayed
from tests.support.files import Platform

BROKEN = ["Half", Failed("It broke.", retryable=True)]


@pytest.fixture
async def platform(hermit, chat, agent, quick_answers):
    async def thread_history(address):
        return [Remark(BOB, "It crashed")]

    platform, chat.options["thread_history"] = Platform(chat), thread_history
    agent.takes, agent.otherwise = ("image/",), lambda request: ["OK"]
    await hermit.add_agent(joinMessages=None)
    await hermit.add_channel("chat")
    return platform


def batch(chat, *messages):
    """Each is an id, a text and other fields."""
    where = {"session": "ann", "address": {"chat": "ann"}, "sender": Sender("ann", "Ann")}
    return chat.contexts[-1].receive(
        *(Message(id=id, text=text, **where | fields) for id, text, fields in messages)
    )


def burst(chat, platform, ids):
    return batch(chat, *((id, f"text-{id}", {"attachments": platform.file(id)}) for id in ids))


async def take_over_and_hand_back(hermit):
    turns = await hermit.turns()
    path = f"/api/conversations/{turns[0]['conversationId']}"
    await hermit.ok("POST", f"{path}/take-over")
    await hermit.finished(len(turns))
    await hermit.ok("POST", f"{path}/hand-back")


async def test_an_albums_part_from_before_the_mention_is_given_once(
    platform, hermit, chat, agent, monkeypatch
):
    monkeypatch.setattr(joining, "ALBUM_SECONDS", 0)
    await batch(
        chat,
        ("a", "Front", {"album": "x", "attachments": platform.file("a"), **TEAM}),
        ("b", "Back", {"album": "x", "attachments": platform.file("b"), **ASKING}),
    )
    await hermit.finished(2)
    assert agent.texts == ["[Attached: a]\n[Attached: b]\nAnn: Front\n  Back"]
    assert platform.downloads == ["a", "b"]


async def test_a_burst_that_an_outage_kept_from_the_agent_keeps_all_its_files(
    platform, hermit, chat, agent, ask
):
    agent.will(DOWN)
    await chat.say("Hello", "bob")
    await delayed()
    await burst(chat, platform, "ab")
    await until(lambda: Turn.objects.filter(delayed_until__isnull=False).count() == 2)
    path = f"/api/conversations/{(await hermit.turns())[-1]['conversationId']}"
    await hermit.ok("POST", f"{path}/take-over")
    await hermit.ok("POST", f"{TURNS}/retry")
    await hermit.finished(3)
    await hermit.ok("POST", f"{path}/hand-back")
    assert names(await ask("Well?")) == ([], ["a", "b"])


async def test_a_file_that_met_silence_stays_in_view(platform, agent, ask):
    agent.will(Completed(silent="It waits for the question."))
    await ask("", attachments=platform.file("a"))
    assert names(await ask("What is it?")) == ([], ["a"])


async def test_a_threads_past_is_given_once_after_a_failure(platform, agent, ask):
    agent.will(*BROKEN)
    await ask("Why?", thread=True, **ASKING)
    for text in ("Try again", "And?"):
        request = await ask(text, thread=True, **ASKING)
        assert repr((request.history, request.text)).count("It crashed") == 1


@pytest.mark.parametrize("gone", "abc")
async def test_what_is_deleted_after_a_failure_is_not_brought_up_again(
    platform, hermit, chat, agent, ask, gone
):
    agent.will(*BROKEN)
    await burst(chat, platform, "abc")
    await hermit.finished(3)
    await delete(chat, gone)
    request, kept = await ask("Try again"), [id for id in "abc" if id != gone]
    assert len(agent.requests) == 2 and f"text-{gone}" not in request.text
    assert f": {gone}]" not in request.text
    assert [request.text.count(f"text-{id}") for id in kept] == [1, 1]
    assert [(await file.read()).decode() for file in request.files] == kept


async def test_a_deleted_failure_is_not_retried_with_the_others(platform, hermit, chat, agent, ask):
    agent.will(*BROKEN)
    await ask("secret", id="m")
    await delete(chat, "m")
    await hermit.ok("POST", f"{TURNS}/retry")
    [turn] = await hermit.finished()
    assert (turn["status"], turn["change"], turn["reason"]) == ("failed", "deleted", "It broke.")


async def test_a_message_that_a_takeover_stopped_can_be_deleted(platform, hermit, chat, agent, ask):
    await busy(chat, agent)
    await chat.say("secret", id="m")
    await take_over_and_hand_back(hermit)
    await delete(chat, "m")
    assert (await ask("Next")).text == "First\nNext"


async def test_approving_a_stranger_does_not_answer_what_they_deleted(platform, hermit, chat, ask):
    await hermit.ok("PATCH", "/api/agents/bot", {"access": "private"})
    await ask("secret", id="m")
    await delete(chat, "m")
    await hermit.set_sender("ann")
    [turn] = await hermit.turns()
    assert (await hermit.call("POST", f"{TURNS}/{turn['id']}/retry")).status == 409


async def test_a_file_that_an_edit_takes_back_leaves_the_view(platform, chat, ask):
    await ask("Look", "bob", id="m", attachments=platform.file("a"), **TEAM)
    await ask("Well?", **ASKING)
    await edit(chat, "m", "Look", "bob", attachments=())
    request = await ask("And now?", **ASKING)
    assert names(request) == ([], []) and "Attached" not in repr(request.history)


async def test_erasure_leaves_no_name_of_their_files(platform, hermit, ask):
    await ask("", "bob", attachments=platform.file("bobs-passport"), **TEAM)
    lost = platform.file("bobs-payslip")
    del platform.contents["bobs-payslip"]
    await ask("Well?", quoted=Remark(BOB, "", platform.file("bobs-visa") + lost), **ASKING)
    await erase(hermit, "bob")
    assert "bobs-" not in str(list(Turn.objects.values()))


async def test_an_earlier_file_that_hangs_leaves_a_hasty_agent_its_time(platform, hermit, ask):
    await hermit.ok("PATCH", "/api/agents/bot", {"timeoutSeconds": 2})
    platform.gates["a"] = asyncio.Event()
    await ask("", "bob", attachments=platform.file("a"), **TEAM)
    request = await ask("Well?", **ASKING)
    assert request and "not readable here: the file a" in request.text


@pytest.mark.parametrize("quoted", "ab")
async def test_a_joined_file_is_quoted_when_the_platform_has_lost_it(
    platform, hermit, chat, ask, quoted
):
    await burst(chat, platform, "ab")
    await hermit.finished(2)
    platform.contents.clear()
    [file] = (await ask("This one", quoted_id=quoted)).files
    assert (file.name, await file.read()) == (quoted, quoted.encode())


async def test_a_quote_brings_the_file_that_an_edit_put_there(platform, chat, ask):
    await ask("Look", "bob", id="m", attachments=platform.file("old"), **TEAM)
    await ask("Well?", **ASKING)
    await edit(chat, "m", "Look", "bob", attachments=platform.file("new"))
    [file] = (await ask("This one", quoted_id="m", **ASKING)).files
    assert await file.read() == b"new"
