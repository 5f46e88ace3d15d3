import asyncio
from itertools import product

import pytest

from agents.models import Turn
from hermit.sdk import MarkupRefused, NeedsSetup, Refused, RetryLater
from hermit.sdk.testing import until
from tests.support.notices import INCOMPLETE

PARAGRAPHS = [f"{letter * 70}" for letter in "abc"]


def trace(turn):
    return " ".join(step["detail"] for step in turn["timeline"])


async def test_a_refused_part_alone_falls_back_to_plain_text(hermit, chat, agent, channel):
    agent.will("\n\n".join(f"**{text}**" for text in PARAGRAPHS))
    chat.faults += [("send", None), ("send", MarkupRefused("Bad entity."))]
    await chat.say("Hello")
    await hermit.finished()
    assert chat.shown() == [PARAGRAPHS[0], f"**{PARAGRAPHS[1]}**", PARAGRAPHS[2]]


async def test_a_failed_send_is_retried_under_the_same_key(hermit, chat, agent, channel):
    chat.faults += [("send", RetryLater("Slow down.", retry_after=0.01)), ("send", OSError("x"))]
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert chat.shown() == ["You said: Hello"]
    [key] = {message.key for _, message in chat.calls}
    assert len(key) <= 25
    assert len(agent.requests) == 1
    assert "attempt 1: Slow down." in trace(turn)


@pytest.mark.parametrize("idempotent", [False, True])
async def test_an_unknown_outcome_is_named_unless_sends_are_idempotent(hermit, chat, idempotent):
    chat.options["idempotent_sends"] = idempotent
    await hermit.add_agent()
    await hermit.add_channel("chat")
    chat.faults.append(("send", RetryLater("Cut.", outcome_unknown=True)))
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert ("outcome unknown" in trace(turn)) is not idempotent


async def test_a_throttled_chat_delays_no_other_and_says_why(hermit, chat, channel):
    chat.faults.append(("send", RetryLater("Flood control.", retry_after=600)))
    await chat.say("Hello")
    await until(lambda: Turn.objects.filter(reason__contains="Flood control").exists())
    await chat.say("Hello", "bob")
    await until(lambda: chat.shown("bob"))
    assert chat.shown() == []


async def test_a_reply_refused_for_good_can_be_retried_without_the_agent(
    hermit, chat, agent, channel
):
    agent.will("\n\n".join(PARAGRAPHS))
    chat.faults += [("send", None), ("send", Refused("No rights."))]
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert (turn["status"], turn["reason"]) == (
        "failed",
        "The platform refused the reply: No rights.",
    )
    await hermit.ok("POST", f"/api/agents/bot/turns/{turn['id']}/retry")
    assert (await hermit.finished())[0]["status"] == "answered"
    assert chat.shown() == [PARAGRAPHS[0], INCOMPLETE, *PARAGRAPHS[1:]]
    assert len(agent.requests) == 1


async def test_replies_wait_for_a_new_sign_in(hermit, chat, agent, channel):
    chat.faults.append(("send", NeedsSetup("Revoked: first-bot:secret")))
    await chat.say("Hello")
    row = await hermit.channel_becomes(channel, "needs_setup")
    assert row["error"] == "Revoked: [secret]"
    await hermit.change_channel(channel, config={"token": "first-bot:renewed"})
    await hermit.finished()
    assert (chat.shown(), len(agent.requests)) == (["You said: Hello"], 1)
    await hermit.channel_becomes(channel, "connected")


async def test_another_bot_inherits_no_reply_history_or_state(hermit, chat, agent, channel):
    await chat.contexts[0].state.set("cursor", {"at": 5})
    chat.faults.append(("send", RetryLater("Down.", retry_after=600)))
    await chat.say("Hello", id="1")
    await until(lambda: chat.calls)
    change = {"config": {"token": "second-bot:secret"}}
    await hermit.ok("PATCH", f"{hermit.path(channel)}?confirm=true", change)
    await chat.say("Again", id="1")
    turns = await hermit.finished(2)
    assert [turn["status"] for turn in turns] == ["expired", "answered"]
    assert chat.shown() == ["You said: Again"]
    assert await chat.contexts[0].state.get("cursor") == {"at": 5}
    assert await chat.contexts[-1].state.get("cursor") is None


async def test_a_restart_sends_fresh_replies_and_expires_stale_ones(hermit, chat, agent, channel):
    await chat.say("sent", "a")
    await hermit.finished()
    chat.faults += [("send", RetryLater("Down.", retry_after=600))] * 2
    await chat.say("fresh", "b")
    await chat.say("stale", "c")
    await until(lambda: not chat.faults)
    await hermit.stop()
    stale = Turn.objects.get(text="stale")
    stale.expires_at -= 15 * 3600
    stale.save()
    await hermit.start()
    turns = await hermit.finished(3)
    assert [turn["status"] for turn in turns] == ["answered", "answered", "expired"]
    assert [len(chat.shown(user)) for user in "abc"] == [1, 1, 0]
    assert len(agent.requests) == 3


async def test_a_switched_off_channel_holds_its_replies(hermit, chat, agent, channel):
    gate = agent.will_pause("Ready")
    await chat.say("Hello")
    await until(lambda: agent.running)
    await hermit.change_channel(channel, enabled=False)
    gate.set()
    await until(lambda: Turn.objects.filter(reason__contains="switched on", holder=None).exists())
    await hermit.change_channel(channel, enabled=True)
    await hermit.finished()
    assert chat.shown() == ["Ready"]


async def test_a_later_failure_report_fails_the_turn(hermit, chat, channel):
    await chat.say("Hello")
    await hermit.finished()
    await chat.contexts[0].report(chat.calls[0][1].key, "No such number.", failed=True)
    [turn] = await hermit.turns()
    assert turn["status"] == "failed"
    assert turn["reason"].endswith("No such number.")


async def test_a_report_may_overtake_its_send_and_be_repeated(hermit, chat, agent, channel):
    chat.faults.append(("send", gate := asyncio.Event()))
    await chat.say("Hello")
    await until(lambda: "send" in chat.methods())
    key = dict(chat.calls)["send"].key
    for _ in range(2):
        await chat.contexts[0].report(key, "No such number.", failed=True)
    gate.set()
    [turn] = await hermit.finished()
    assert (turn["status"], trace(turn).count("No such number.")) == ("failed", 1)

    await hermit.ok("POST", f"/api/agents/bot/turns/{turn['id']}/retry")
    await hermit.finished()
    await chat.contexts[0].report(key, "Still no such number.", failed=True)
    [turn] = await hermit.turns()
    assert (turn["status"], len(chat.shown()), len(agent.requests)) == ("answered", 2, 1)


async def test_a_quote_is_found_by_id_in_its_own_conversation_only(hermit, chat, agent, channel):
    agent.will("Forty-two")
    await chat.say("How many?", id="first")
    await hermit.finished()
    [ref] = chat.messages
    for count, (user, quoted) in enumerate(product(("ann", "bob"), ("first", ref)), 2):
        await chat.say("This", user=user, quoted_id=quoted)
        await hermit.finished(count)
    assert agent.texts[1:] == [
        "[In reply to: Ann: How many?]\nThis",
        "[In reply to: @first-bot: Forty-two]\nThis",
        "This",
        "This",
    ]


async def test_writing_first_is_idempotent_and_becomes_history(hermit, chat, agent, channel):
    def send(text):
        body, key = {"to": "ann", "text": text}, {"Idempotency-Key": "k1"}
        return hermit.call("POST", f"{hermit.path(channel)}/messages", body, headers=key)

    answers = await asyncio.gather(send("Reminder"), send("Reminder"))
    assert [answer.status for answer in answers] == [202, 202]
    assert (await send("Other")).status == 409
    await chat.say("Thanks")
    await hermit.finished(2)
    assert chat.shown() == ["Reminder", "You said: Thanks"]
    assert [entry.text for entry in agent.requests[0].unseen] == ["Reminder"]
