"""An agent that is down makes its turns wait."""

import asyncio
import time

import pytest
from django.db.models import F

from agents.models import Outage, Turn
from agents.progress import read_progress
from agents.store import outages as store
from hermit.gateway.turns import attempts, outages
from hermit.sdk import Attachment, Failed, RetryLater
from hermit.sdk.testing import until
from tests.support.notices import APOLOGY, DELAYED

DOWN = Failed("It is down.", unavailable=True)


@pytest.fixture(autouse=True)
def quick(monkeypatch, quick_answers):
    monkeypatch.setattr(store, "PROBE_SECONDS", 0.01)
    monkeypatch.setattr(store, "LONGEST_ROUND_GAP", 0)
    monkeypatch.setattr(store, "ROOM_GROWTH", 1)
    monkeypatch.setattr(attempts, "TELL_SECONDS", 3600)


@pytest.fixture
async def down(hermit, chat, agent, channel):
    """The agent is known to be down, has asked for an hour's rest, and owes Ann an answer."""
    agent.will(Failed("It is down.", retry_after=3600, unavailable=True))
    await chat.say("First")
    await delayed(1)


def delayed(count):
    waiting = Turn.objects.filter(status="queued", delayed_until__isnull=False)
    return until(lambda: waiting.count() == count)


async def try_now(hermit):
    assert await hermit.ok("POST", "/api/agents/bot/turns/retry") == {"retried": 0}


async def test_everyone_is_answered_in_order_after_an_outage_with_a_restart(
    hermit, chat, agent, channel
):
    agent.otherwise = lambda request: [DOWN]
    for text in ("one", "two"):
        for user in range(6):
            await chat.say(text, f"u{user}")
    await until(lambda: len({request.sender.id for request in agent.requests[20:]}) == 6)
    await hermit.restart()
    outage = (await hermit.ok("GET", "/api/agents/bot"))["outage"]
    assert outage["cause"] == "It is down." and outage["waiting"] in (11, 12)
    assert not chat.messages

    agent.otherwise = None
    assert {turn["status"] for turn in await hermit.finished(12)} == {"answered"}
    for user in range(6):
        assert chat.shown(f"u{user}") == ["You said: one", "You said: two"]
    assert (await hermit.ok("GET", "/api/agents/bot"))["outage"] is None
    await until(lambda: not hermit.gateway.scheduler.outages.affect("bot"))


async def test_retry_after_holds_for_every_turn_and_across_a_restart(hermit, chat, agent, down):
    await chat.say("Second", "bob")
    await hermit.restart()
    await chat.say("Third", "cat")
    await delayed(3)
    assert agent.texts == ["First"]
    assert {turn["reason"] for turn in await hermit.turns()} == {
        "Waiting for the agent, which is down. It is down."
    }


async def test_one_probe_goes_alone_and_then_the_oldest_few(hermit, chat, agent, down):
    for user in range(9):
        await chat.say(str(user), f"u{user}")
    await delayed(10)
    back, finish = asyncio.Event(), asyncio.Event()
    agent.will(back, "Back")
    agent.otherwise = lambda request: [finish, "Done"]
    await try_now(hermit)
    await until(lambda: agent.running)
    await chat.say("9", "u9")
    await delayed(10)
    assert agent.texts == ["First", "First"]

    back.set()
    await until(lambda: agent.running == store.FIRST_ROOM)
    await chat.say("10", "u10")
    await delayed(11 - store.FIRST_ROOM)
    assert sorted(agent.texts[2:]) == ["0", "1", "2", "3"]
    finish.set()
    assert {turn["status"] for turn in await hermit.finished(12)} == {"answered"}


async def test_the_sender_is_told_once(hermit, chat, agent, channel, monkeypatch):
    monkeypatch.setattr(attempts, "TELL_SECONDS", 0)
    agent.otherwise = lambda request: [DOWN]
    await chat.say("One")
    await chat.say("Two")
    await until(lambda: len(agent.requests) > 6)
    await hermit.restart()
    asked = len(agent.requests)
    await until(lambda: len(agent.requests) > asked + 2)
    agent.otherwise = None
    await hermit.finished(2)
    assert chat.shown() == [DELAYED, "You said: One", "You said: Two"]
    assert DELAYED not in str(agent.requests[-1].history)


async def test_the_notice_is_recorded_before_it_is_sent(hermit, chat, agent, down, monkeypatch):
    monkeypatch.setattr(attempts, "TELL_SECONDS", 0)
    chat.faults.append(("send", gate := asyncio.Event()))
    await chat.say("Hello", "bob")
    await until(lambda: not chat.faults)
    held = Turn.objects.exclude(holder=None)
    assert any(read_progress(turn.delivery).delay.told for turn in held)
    gate.set()


async def test_the_sender_is_told_while_the_agent_is_left_alone(
    hermit, chat, agent, down, monkeypatch
):
    monkeypatch.setattr(attempts, "TELL_SECONDS", 0.01)
    await chat.say("Hello", "bob")
    await until(lambda: chat.shown("bob"))
    assert (chat.shown("bob"), agent.texts) == ([DELAYED], ["First"])


async def test_a_turn_waits_only_as_long_as_the_agent_is_set_to(hermit, chat, agent, down):
    Outage.objects.update(since=F("since") - 3601)
    Turn.objects.update(expires_at=F("expires_at") - 3601, delayed_until=time.time())
    [turn] = await hermit.finished()
    assert turn["reason"] == "The agent was down for over 3,600 s. It is down."
    assert (turn["status"], chat.shown()) == ("failed", [APOLOGY])


async def test_time_that_hermit_was_off_fails_nobody_untried(hermit, chat, agent, down):
    await chat.say("Second", "bob")
    await delayed(2)
    await hermit.stop()
    long_ago = time.time() - 7200
    Outage.objects.update(since=long_ago, down_until=long_ago, probe_at=long_ago)
    Turn.objects.update(expires_at=F("expires_at") - 7200, delayed_until=long_ago)
    await hermit.start()
    assert {turn["status"] for turn in await hermit.finished(2)} == {"answered"}


async def test_with_no_wait_a_turn_fails_at_once(hermit, chat, agent):
    await hermit.add_agent(outageWaitSeconds=0)
    await hermit.add_channel("chat")
    agent.otherwise = lambda request: [RetryLater("No route.")]
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert (turn["status"], len(agent.requests)) == ("failed", 3)


async def test_a_turn_that_fails_while_others_succeed_is_given_up(
    hermit, chat, agent, channel, monkeypatch
):
    monkeypatch.setattr(attempts, "FAILING_ALONE_SECONDS", 0)
    agent.otherwise = lambda request: [DOWN if request.text == "poison" else "Fine"]
    await chat.say("poison")
    await until(Outage.objects.exists)
    await chat.say("Hello", "bob")
    await hermit.finished(2)
    assert (chat.shown(), chat.shown("bob")) == ([APOLOGY], ["Fine"])
    assert Outage.objects.get().back_at


@pytest.mark.parametrize(("count", "retry_after"), [(3, None), (3, 0.01), (7, None), (1, 0.03)])
async def test_such_turns_do_not_keep_the_agent_down(
    hermit, chat, agent, channel, monkeypatch, count, retry_after
):
    monkeypatch.setattr(attempts, "FAILING_ALONE_SECONDS", 0.05)
    monkeypatch.setattr(attempts, "LONGEST_WAIT_ALONE", 0.02)
    refusal = Failed("It is down.", retry_after=retry_after, unavailable=True)
    agent.otherwise = lambda request: [refusal if request.text == "poison" else "Fine"]
    for number in range(count):
        await chat.say("poison", f"p{number}")
    await until(Outage.objects.exists)
    failed = Turn.objects.filter(status="failed")
    for number in range(60):
        asked = agent.texts.count("poison")
        await until(lambda n=asked: agent.texts.count("poison") > n or failed.count() == count)
        await chat.say("Hello", f"u{number}")
        await until(lambda number=number: chat.shown(f"u{number}") == ["Fine"])
        if failed.count() == count:
            break
    assert [turn.text for turn in failed] == ["poison"] * count


async def test_an_agent_that_is_back_for_one_answer_fails_nobody(
    hermit, chat, agent, down, monkeypatch
):
    monkeypatch.setattr(attempts, "FAILING_ALONE_SECONDS", 0)
    agent.otherwise = lambda request: [DOWN]
    await chat.say("Second", "bob")
    await try_now(hermit)
    await until(lambda: {"First", "Second"} <= set(agent.texts[1:]))
    agent.will("Back")
    await until(lambda: chat.messages)
    asked = len(agent.requests)
    await until(lambda: len(agent.requests) > asked + 4 or len(chat.messages) > 1)
    agent.otherwise = None
    assert [turn["status"] for turn in await hermit.finished(2)] == ["answered"] * 2


@pytest.mark.parametrize("calls_per_answer", [2, 7, 13])
async def test_an_agent_that_takes_few_calls_answers_everyone(
    hermit, chat, agent, down, monkeypatch, calls_per_answer
):
    monkeypatch.setattr(store, "PROBE_SECONDS", 0)
    monkeypatch.setattr(outages, "TICK_SECONDS", 0.001)
    for user in range(13):
        await chat.say("Hello", f"u{user}")
    await delayed(14)
    agent.otherwise = lambda request: [DOWN if len(agent.requests) % calls_per_answer else "Fine"]
    await try_now(hermit)
    await until(lambda: len(chat.messages) > 8)
    agent.otherwise = None
    assert {turn["status"] for turn in await hermit.finished(14)} == {"answered"}


async def test_turns_that_are_due_a_notice_do_not_rush_an_agent_that_is_back(
    hermit, chat, agent, down
):
    for user in range(9):
        await chat.say("Hello", f"u{user}")
    await delayed(10)
    finish = asyncio.Event()
    agent.otherwise = lambda request: [finish, "Done"]
    Outage.objects.update(back_at=time.time())
    await until(lambda: agent.running == store.FIRST_ROOM)
    Turn.objects.filter(status="queued").update(delayed_until=0)
    assert await hermit.gateway.store.submit("", store.wake_next, "bot", time.time()) == []
    finish.set()
    assert {turn["status"] for turn in await hermit.finished(10)} == {"answered"}


async def test_a_passing_fault_is_no_outage(hermit, chat, agent, channel):
    agent.will(DOWN)
    agent.will(DOWN)
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert turn["status"] == "answered" and not Outage.objects.exists()


async def test_an_agent_that_has_acted_is_not_asked_again(hermit, chat, agent, channel):
    agent.will("Half", DOWN)
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert (turn["status"], len(agent.requests)) == ("failed", 1)


async def test_a_probe_that_fails_for_its_own_reason_frees_the_next(hermit, chat, agent, down):
    await chat.say("Second", "bob")
    await delayed(2)
    agent.will(Failed("It is too long."))
    await try_now(hermit)
    assert [turn["status"] for turn in await hermit.finished(2)] == ["failed", "answered"]


async def test_a_change_of_settings_is_tried_at_once(hermit, chat, down):
    await hermit.ok("PATCH", "/api/agents/bot", {"timeoutSeconds": 100})
    await hermit.finished()
    assert chat.shown() == ["You said: First"]


async def test_what_needs_no_agent_does_not_wait(hermit, chat, channel, down):
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "ann", "text": "Hold on"})
    await chat.say("/new")
    await until(lambda: chat.shown() == ["Hold on", "Started a new conversation."])
    await chat.say("/stop")
    assert (await hermit.finished(4))[0]["status"] == "stopped"
    assert chat.shown()[2:] == ["Stopped."]


async def test_a_caller_who_holds_a_request_open_fails_fast(hermit, chat, agent, down):
    slot = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "irc"})

    def post(session, query=""):
        path = f"/api/agents/bot/sessions/irc:{session}/messages{query}"
        return hermit.ok("POST", path, {"text": session}, token=slot["token"])

    await post("patient")
    await delayed(2)
    agent.will(DOWN)
    assert (await post("hurried", "?wait=true"))["status"] == "failed"
    assert agent.texts == ["First", "hurried"]
    await try_now(hermit)
    assert [turn["status"] for turn in await hermit.finished(3)][:2] == ["answered"] * 2


async def test_another_agent_is_not_held_up(hermit, chat, agent, down):
    await hermit.add_agent("other")
    await hermit.add_channel("chat", {"token": "second-bot:secret"}, agent="other")
    await chat.say("Hello", "bob")
    await until(lambda: chat.shown("bob") == ["You said: Hello"])


async def test_a_long_wait_does_not_grow_the_trace(hermit, chat, agent, channel, monkeypatch):
    monkeypatch.setattr(attempts, "TRACED_DELAYS", 2)
    agent.otherwise = lambda request: [DOWN]
    await chat.say("Hello")
    await until(lambda: len(agent.requests) > 8)
    [turn] = await hermit.turns()
    assert [step["step"] for step in turn["timeline"]].count("waiting") == 2


@pytest.mark.parametrize(
    ("status", "message", "waits"),
    [
        *((status, "Later.", True) for status in (408, 429, 502, 503, 504, 529)),
        (500, "Oops.", False),
        (401, "Wrong key.", False),
        (429, "Request too large for small on tokens per min.", False),
    ],
)
async def test_which_statuses_mean_down(hermit, chat, model, status, message, waits):
    await hermit.add_agent(backend="openai", config=model.config)
    await hermit.add_channel("chat")
    model.will_fail(status, message, times=5)
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert turn["status"] == ("answered" if waits else "failed")


async def test_a_voice_note_waits_while_its_server_is_down_with_the_agent(hermit, chat, model):
    async def download(attachment):
        yield b"sound"

    chat.options["download"] = download
    await hermit.add_agent(backend="openai", config=model.config, transcription=model.config)
    await hermit.add_channel("chat")
    model.will_fail(503, headers={"Retry-After": "3600"}, times=2)
    await chat.say("Hello")
    await delayed(1)
    note = Attachment(ref={}, name="note", media_type="audio/ogg")
    await chat.say("", "bob", attachments=(note,))
    await delayed(2)
    await chat.say("/stop")
    await delayed(1)
    await try_now(hermit)
    await until(lambda: "file_unread" in Turn.objects.get(sender_id="bob").trace)
    turns = await hermit.finished(3)
    assert turns[1]["status"] == "answered" and len(model.recordings) == 1


async def test_a_voice_note_is_transcribed_once_however_long_it_waits(hermit, chat, agent, model):
    async def download(attachment):
        yield b"sound"

    chat.options["download"] = download
    await hermit.add_agent(transcription=model.config)
    await hermit.add_channel("chat")
    agent.otherwise = lambda request: [DOWN]
    await chat.say("", attachments=(Attachment(ref={}, name="note", media_type="audio/ogg"),))
    await until(lambda: len(agent.requests) > 5)
    agent.otherwise = None
    await hermit.finished()
    assert chat.shown() == ["You said: [Voice note] Hello from a voice note."]
    assert len(model.recordings) == 1
