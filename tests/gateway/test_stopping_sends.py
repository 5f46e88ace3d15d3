"""A reply that is on its way, or cannot be sent, can be ended."""

import asyncio

import pytest

from agents.models import Conversation, Turn
from agents.states import Move
from agents.store import stops
from hermit.sdk import Failed, NeedsSetup, RetryLater, StorageError
from hermit.sdk.testing import until
from tests.support.notices import APOLOGY

PARTS = [letter * 90 for letter in "abc"]
STUCK = ("send", RetryLater("The platform answered 500.", retry_after=600))

pytestmark = pytest.mark.usefixtures("quick_answers")


def failing():
    return until(Turn.objects.filter(trace__contains="send_failed").exists)


def take_over(hermit, chat):
    return hermit.ok("POST", f"/api/conversations/{Conversation.objects.get().id}/take-over")


def operator(hermit, chat):
    return hermit.ok("POST", f"/api/agents/bot/turns/{Turn.objects.earliest('id').id}/stop")


WAYS = {
    "/stop": lambda hermit, chat: chat.say("/stop"),
    "/new": lambda hermit, chat: chat.say("/new"),
    "took over": take_over,
    "no longer allowed": lambda hermit, chat: hermit.set_sender("ann", "blocked"),
    "stopped it": operator,
}


@pytest.mark.parametrize("way", WAYS)
async def test_a_stuck_reply_ends_and_the_chat_goes_on(hermit, chat, channel, way):
    chat.faults.append(STUCK)
    await chat.say("Hello")
    await failing()
    await WAYS[way](hermit, chat)
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "ann", "text": "Next"})
    stuck, *_ = await hermit.finished(2)
    assert (stuck["status"], stuck["reply"]) == ("stopped", "You said: Hello")
    assert way in stuck["reason"] and "was not sent" in stuck["reason"]
    assert chat.shown()[-1] == "Next" and "You said: Hello" not in chat.shown()


@pytest.mark.parametrize("way", ["/stop", "/new", "took over", "stopped it"])
async def test_a_stuck_apology_ends_and_its_turn_stays_failed(hermit, chat, agent, channel, way):
    chat.faults.append(STUCK)
    agent.will(Failed("The key is wrong."))
    await chat.say("Hello")
    await failing()
    await WAYS[way](hermit, chat)
    stuck, *_ = await hermit.finished()
    assert stuck["status"] == "failed" and "could not be told" in stuck["reason"]
    assert APOLOGY not in chat.shown()


async def test_stop_ends_a_reply_of_many_parts_and_a_retry_sends_the_rest(
    hermit, chat, agent, channel
):
    chat.faults += [("send", None), ("send", asyncio.Event())]
    agent.will("\n\n".join(PARTS))
    await chat.say("Hello")
    await until(lambda: len(chat.calls) == 2)
    await chat.say("/stop")
    turn, _ = await hermit.finished(2)
    assert chat.shown() == [PARTS[0], "Stopped."]
    assert turn["reason"].endswith("The reply was not sent beyond part 1.")

    await hermit.ok("POST", f"/api/agents/bot/turns/{turn['id']}/retry")
    assert (await hermit.finished(2))[0]["status"] == "answered"
    assert chat.shown()[2:] == PARTS[1:]


async def test_a_healthy_send_outlasts_new_and_an_operators_outlasts_stop(hermit, chat, channel):
    for count, command in ((2, "/new"), (4, "/stop")):
        chat.faults.append(("send", gate := asyncio.Event()))
        if command == "/new":
            await chat.say("Hello")
        else:
            await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "ann", "text": "Hi"})
        await until(lambda: not chat.faults)
        await chat.say(command)
        assert not Turn.objects.exclude(withdrawn=None).exists()
        gate.set()
        await hermit.finished(count)
    assert chat.shown()[::2] == ["You said: Hello", "Hi"]


async def test_a_reply_that_waits_for_a_channel_can_be_stopped(hermit, chat, channel):
    chat.faults.append(("send", NeedsSetup("The token is revoked.")))
    await chat.say("Hello")
    await until(Turn.objects.filter(reason__contains="signed in", holder=None).exists)
    await hermit.change_channel(channel, enabled=False)
    await operator(hermit, chat)
    [turn] = await hermit.finished()
    assert (turn["status"], chat.shown()) == ("stopped", [])
    assert (await hermit.call("POST", f"/api/agents/bot/turns/{turn['id']}/stop")).status == 409


@pytest.mark.parametrize("then", ["sweep", "restart"])
async def test_a_stop_whose_signal_is_lost_still_holds(hermit, chat, channel, then):
    chat.faults.append(STUCK)
    await chat.say("Hello")
    await failing()
    Turn.objects.update(withdrawn="Enough.")
    await (hermit.restart() if then == "restart" else hermit.gateway.scheduler.sweep())
    [turn] = await hermit.finished()
    assert (turn["status"], chat.shown()) == ("stopped", [])


async def test_a_takeover_that_fails_changes_nothing(hermit, chat, agent, channel, monkeypatch):
    def sending(*arguments):
        raise StorageError("The disk is full.")

    agent.will_pause("Working")
    await chat.say("Hello")
    await until(lambda: agent.running)
    monkeypatch.setattr(stops, "sending", sending)
    conversation = Conversation.objects.get()
    assert (
        await hermit.call("POST", f"/api/conversations/{conversation.id}/take-over")
    ).status == 503
    assert not Conversation.objects.get().paused and Turn.objects.get().status == "running"


async def test_an_answer_that_is_stored_during_a_stop_is_withdrawn(
    hermit, chat, agent, channel, monkeypatch
):
    def apply(tx, move, *arguments, apply=stops.moves.apply, **options):
        if move is Move.STOP:  # as another process may, between the stop's statements
            tx.execute("UPDATE agents_turn SET status = 'sending'")
        return apply(tx, move, *arguments, **options)

    agent.will_pause("Working")
    await chat.say("Hello")
    await until(lambda: agent.running)
    monkeypatch.setattr(stops.moves, "apply", apply)
    await take_over(hermit, chat)
    assert Turn.objects.get().withdrawn
