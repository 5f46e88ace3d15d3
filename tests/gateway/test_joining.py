"""A person's messages that wait together are one turn."""

import time
from dataclasses import replace

import pytest
from django.db.models import F

from agents.models import Turn
from agents.store import joins
from agents.store import outages as outage_store
from hermit.sdk import Failed, Group, Message, Remark, Sender
from hermit.sdk.testing import until
from tests.gateway.test_attachments import fetched, picture  # noqa: F401
from tests.support.notices import APOLOGY

TEAM = {"group": Group("team"), "mentioned": True}
TURNS = "/api/agents/bot/turns"
DOWN = Failed("It is down.", retry_after=3600, unavailable=True)


@pytest.fixture(autouse=True)
def platform(chat, quick_answers, fetched):  # noqa: F811
    chat.options["split_at"] = 100


@pytest.fixture
async def channel(hermit, chat):
    await hermit.add_agent(joinMessages=None)
    return await hermit.add_channel("chat")


async def busy(chat, agent, **fields):
    """The agent answers a first message until the event is set."""
    gate = agent.will_pause("", "Done")
    await chat.say("First", **fields)
    await until(lambda: agent.running)
    return gate


async def delayed():
    await until(Turn.objects.filter(status="queued", delayed_until__isnull=False).exists)


def remembered(request):
    return [entry.text for entry in request.history if entry.role == "user"]


async def test_fragments_are_one_request_and_each_keeps_its_row(hermit, chat, agent, channel):
    gate = await busy(chat, agent)
    for text in ("so", "about", "that"):
        await chat.say(text)
    gate.set()
    _, carrier, *joined = await hermit.finished(4)
    assert chat.shown() == ["Done", "You said: so\nabout\nthat"]
    assert (carrier["text"], carrier["status"], carrier["joinedTo"]) == ("so", "answered", None)
    assert [turn["text"] for turn in joined] == ["about", "that"]
    for turn in joined:
        assert (turn["joinedTo"], turn["joinedStatus"]) == (carrier["id"], "answered")
        assert turn["status"] == "ignored" and turn["reason"].endswith("ended as answered.")
        assert [step["step"] for step in turn["timeline"]] == ["received", "access", "joined"]
    assert (await hermit.call("POST", f"{TURNS}/{joined[0]['id']}/retry")).status == 409

    await chat.say("Next")
    await hermit.finished(5)
    assert remembered(agent.requests[-1]) == ["First", "so\nabout\nthat"]


async def test_a_lone_message_is_not_even_looked_at(hermit, chat, agent, channel, monkeypatch):
    monkeypatch.delattr(joins, "gather")
    await chat.say("Hello")
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]


async def test_a_backlog_in_one_batch_is_one_turn_for_each_chat(hermit, chat, agent, channel):
    await chat.contexts[-1].receive(
        *(
            Message(id=text, session=text[0], text=text, address={"chat": 1}, sender=Sender("a"))
            for text in ("a1", "b1", "a2", "a3")
        )
    )
    await hermit.finished(4)
    assert sorted(agent.texts) == ["a1\na2\na3", "b1"]


async def test_an_agent_can_keep_one_answer_a_message(rest_wait, hermit, chat, agent, channel):
    changed = await hermit.ok("PATCH", "/api/agents/bot", {"joinMessages": False})
    assert changed["joinMessages"] is False
    gate = await busy(chat, agent)
    for text in ("x" * 100, "rest"):
        await chat.say(text)
    gate.set()
    await hermit.finished(3)
    assert agent.texts == ["First", "x" * 100, "rest"]


@pytest.mark.parametrize("fields", [{"alone": True}, {"sender": None}])
async def test_what_is_never_joined(hermit, chat, agent, channel, fields):
    gate = await busy(chat, agent)
    for text, each in (("a", {}), ("b", fields), ("c", fields), ("d", {})):
        await chat.say(text, **each)
    gate.set()
    await hermit.finished(5)
    assert agent.texts == ["First", *"abcd"]


async def test_a_channel_that_sends_nothing_gets_an_answer_for_each(hermit, chat, agent):
    chat.options["send"] = None
    await hermit.add_agent(joinMessages=True)
    await hermit.add_channel("chat")
    gate = await busy(chat, agent)
    for text in "ab":
        await chat.say(text)
    gate.set()
    replies = [turn["reply"] for turn in await hermit.finished(3)]
    assert replies == ["Done", "You said: a", "You said: b"]


@pytest.mark.parametrize("between", ["/new", "operator"])
async def test_nothing_is_joined_across(hermit, chat, agent, channel, between):
    gate = await busy(chat, agent)
    for text in ("a", "b", between, "c", "d"):
        if text == "operator":
            await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "ann", "text": "Hi"})
        else:
            await chat.say(text)
    gate.set()
    await hermit.finished(6)
    assert agent.texts == ["First", "a\nb", "c\nd"]


async def test_in_a_group_only_one_persons_consecutive_messages(hermit, chat, agent, channel):
    gate, aside = await busy(chat, agent, **TEAM), TEAM | {"mentioned": False}
    for text, user, fields in [
        ("a", "ann", TEAM),
        ("between", "ann", aside),
        ("b", "ann", TEAM),
        ("trailing", "ann", aside),
        ("c", "bob", TEAM),
        ("d", "ann", TEAM),
        ("chatter", "bob", aside),
        ("e", "ann", TEAM),
    ]:
        await chat.say(text, user, **fields)
    gate.set()
    await hermit.finished(9)
    assert agent.texts[1:] == [
        "Ann: a\n  between\n  b",
        "Ann: trailing\nBob: c",
        "Ann: d",
        "Bob: chatter\nAnn: e",
    ]


async def test_files_quotes_and_times_come_along(hermit, chat, agent, channel):
    gate, then = await busy(chat, agent, id="first"), time.time() - 3600
    await chat.say("Compare", attachments=(picture("a"),), sent_at=then)
    await chat.say("with", attachments=(picture("b"),), sent_at=then + 5)
    await chat.say("and this", quoted=Remark(Sender("bob", "Bob"), "Old"), sent_at=then + 1205)
    await chat.say("", unsupported="a poll", quoted_id="first", sent_at=then + 1206)
    gate.set()
    await hermit.finished(5)
    [_, request] = agent.requests
    assert [data for _, _, data in agent.files] == [b"bytes of a", b"bytes of b"]
    assert request.text.endswith(
        "Compare\n[Sent here: b]\nwith\n[20 minutes later]\n[As a reply]\nand this\n[As a reply]"
    )
    assert request.text.startswith("[In reply to: Bob: Old]\n[In reply to: Ann: First]\n")
    assert "not readable here: a poll" in request.text and request.sent_at == then


@pytest.mark.parametrize(
    ("bound", "fields"),
    [("MAX_MESSAGES", {}), ("MAX_CHARACTERS", {}), ("MAX_FILES", {"attachments": (picture("a"),)})],
)
async def test_what_does_not_fit_is_the_next_turn(
    hermit, chat, agent, channel, monkeypatch, bound, fields
):
    monkeypatch.setattr(joins, bound, 2)
    gate = await busy(chat, agent)
    for text in "12345":
        await chat.say(text, **fields)
    gate.set()
    await hermit.finished(6)
    digits = ["".join(filter(str.isdigit, request.said)) for request in agent.requests[1:]]
    assert digits == ["12", "34", "5"]


@pytest.mark.parametrize("in_group", [False, True])
async def test_a_split_paste_waits_for_its_rest(rest_wait, hermit, chat, agent, channel, in_group):
    paste = "abcdefghi" * 25
    for start in range(0, len(paste), 100):
        assert not agent.requests
        fields = TEAM | {"mentioned": not start} if in_group else {}
        await chat.say(paste[start : start + 100], **fields)
        await until(lambda: not Turn.objects.filter(status="running").exists() or agent.requests)
    if in_group:
        await rest_wait()
    await hermit.finished(3)
    assert [request.said for request in agent.requests] == [paste]


async def test_a_full_message_with_no_rest_is_answered(rest_wait, hermit, chat, agent, channel):
    await chat.say("x" * 100)
    await until(Turn.objects.filter(reason__contains="the rest of its text").exists)
    await rest_wait()
    await hermit.finished()
    assert agent.texts == ["x" * 100]


async def test_a_failure_counts_once_and_a_retry_of_either_asks_with_both(
    hermit, chat, agent, channel
):
    gate = await busy(chat, agent)
    agent.will(Failed("No."))
    await chat.say("a")
    await chat.say("b", attachments=(picture("b"),))
    gate.set()
    _, carrier, joined = await hermit.finished(3)
    assert chat.shown() == ["Done", APOLOGY]
    assert joined["joinedStatus"] == "failed" and joined["reason"].endswith("ended as failed.")
    failed = await hermit.ok("GET", f"{TURNS}?status=failed")
    assert [turn["id"] for turn in failed] == [carrier["id"]]

    assert (await hermit.ok("POST", f"{TURNS}/{joined['id']}/retry"))["id"] == carrier["id"]
    assert (await hermit.finished(3))[-1]["joinedStatus"] == "answered"
    assert agent.texts[1] == agent.texts[2] and len(agent.requests[2].files) == 1


async def test_what_a_takeover_stops_is_all_in_the_history(hermit, chat, agent, channel):
    gate = await busy(chat, agent)
    agent.will_pause("")
    for text in "ab":
        await chat.say(text)
    gate.set()
    await until(lambda: len(agent.requests) == 2)
    path = f"/api/conversations/{(await hermit.turns())[0]['conversationId']}"
    await hermit.ok("POST", f"{path}/take-over")
    assert (await hermit.finished(3))[-1]["joinedStatus"] == "stopped"
    await hermit.ok("POST", f"{path}/hand-back")
    await chat.say("c")
    await hermit.finished(4)
    assert agent.texts[-1] == "a\nb\nc"


@pytest.mark.parametrize("killed", [False, True])
async def test_an_interrupted_turn_is_asked_again_as_it_was(hermit, chat, agent, channel, killed):
    gate = await busy(chat, agent)
    agent.will_pause("")
    for text in "ab":
        await chat.say(text)
    gate.set()
    await until(lambda: len(agent.requests) == 2)
    await chat.say("c")
    await hermit.stop()
    if killed:
        Turn.objects.filter(text="a").update(starts=1, delivery="")
    await hermit.start()
    await hermit.finished(4)
    assert agent.texts == ["First", "a\nb", "a\nb", "c"]
    assert agent.requests[1].turn_id == agent.requests[2].turn_id


@pytest.mark.parametrize(("status", "asked"), [(503, ["a\nb\nc"]), (504, ["a", "b\nc"])])
async def test_a_turn_grows_in_an_outage_unless_the_agent_may_have_it(
    hermit, chat, model, channel, status, asked
):
    await hermit.ok("PATCH", "/api/agents/bot", {"backend": "openai", "config": model.config})
    model.will_fail(status, headers={"Retry-After": "3600"})
    await chat.say("a")
    await delayed()
    await chat.say("b")
    await hermit.restart()
    await chat.say("c")
    await hermit.ok("POST", f"{TURNS}/retry")
    await hermit.finished(3)
    assert chat.shown() == [f"You said: {text}" for text in asked]


async def test_a_late_message_has_its_whole_wait_in_an_outage(
    hermit, chat, agent, channel, monkeypatch
):
    monkeypatch.setattr(outage_store, "PROBE_SECONDS", 0.01)
    monkeypatch.setattr(outage_store, "LONGEST_ROUND_GAP", 0)
    agent.will(DOWN)
    agent.will(replace(DOWN, retry_after=None))
    await chat.say("a")
    await delayed()
    Turn.objects.update(expires_at=F("expires_at") - 4000, received_at=F("received_at") - 4000)
    outage = Turn.objects.get().agent.outage
    outage.since -= 4000
    outage.save()
    await chat.say("b")
    await hermit.ok("POST", f"{TURNS}/retry")
    assert (await hermit.finished(2))[0]["status"] == "answered"
