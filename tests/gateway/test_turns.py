import asyncio
from dataclasses import astuple

import pytest

from agents.models import Turn
from hermit.gateway.turns import agent_call
from hermit.sdk import Completed, Failed, RetryLater, Sender, Thinking, ToolEnded, ToolStarted
from hermit.sdk.testing import until
from tests.support.notices import APOLOGY


def history(request):
    return [(entry.role, entry.text) for entry in request.history]


async def test_a_quick_answer_costs_one_call(hermit, chat, channel):
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert chat.shown() == ["You said: Hello"]
    assert chat.methods() == ["send"]
    assert (turn["status"], turn["reply"]) == ("answered", "You said: Hello")
    assert turn["sessionId"] == "chat:ann"
    steps = [step["step"] for step in turn["timeline"]]
    assert steps == ["received", "access", "started", "first_text", "completed", "sent"]


async def test_a_redelivered_message_is_answered_once(hermit, chat, channel):
    await asyncio.gather(*(chat.say("Hello", id="same") for _ in range(3)))
    await hermit.finished()
    await chat.say("Hello", id="same")
    assert len(await hermit.finished()) == len(chat.shown()) == 1


async def test_a_conversation_keeps_its_order_and_delays_no_other(hermit, chat, agent, channel):
    gate = agent.will_pause("First")
    for text in ("one", "two", "three"):
        await chat.say(text)
    await chat.say("other", user="bob")
    await until(lambda: chat.shown("bob"))
    assert agent.texts == ["one", "other"]
    gate.set()
    await hermit.finished(4)
    assert chat.shown() == ["First", "You said: two", "You said: three"]
    assert history(agent.requests[1]) == []
    assert history(agent.requests[3]) == [
        ("user", "one"),
        ("assistant", "First"),
        ("user", "two"),
        ("assistant", "You said: two"),
    ]


async def test_a_burst_over_many_chats_is_all_answered_in_order(hermit, chat):
    await hermit.add_agent(senderRateLimit=0)
    await hermit.add_channel("chat")
    await asyncio.gather(*(chat.say(str(n), f"u{user}") for n in range(3) for user in range(150)))
    await until(lambda: len(chat.messages) == 450)
    for user in range(150):
        assert chat.shown(f"u{user}") == [f"You said: {n}" for n in range(3)]


async def test_two_channels_never_share_history(hermit, chat, agent, channel):
    await hermit.add_channel("chat", {"token": "second-bot:secret"})
    for count, ctx in enumerate(chat.contexts, 1):
        await chat.say("Hello", id="same", ctx=ctx)
        await hermit.finished(count)
    assert [history(request) for request in agent.requests] == [[], []]
    assert agent.requests[0].session != agent.requests[1].session


async def test_history_is_bounded(hermit, chat, agent, channel):
    for number in range(25):
        await chat.say(str(number))
    await hermit.finished(25)
    assert len(agent.requests[-1].history) == 40
    assert agent.requests[-1].history[0].text == "4"


async def test_new_forgets_history_and_memory_from_that_point(hermit, chat, agent, channel):
    gate = asyncio.Event()
    agent.will(lambda request: request.memory.update(context="abc"), "Noted", gate)
    for text in ("one", "two", " /NEW ", "three"):
        await chat.say(text)
    gate.set()
    await hermit.finished(4)
    _, before, after = agent.requests
    assert (len(before.history), before.memory) == (2, {"context": "abc"})
    assert (len(after.history), after.memory) == (0, {})
    assert before.session != after.session
    assert chat.shown()[2] == "Started a new conversation."


async def test_stop_cancels_the_agent_and_what_was_queued(
    quick_answers, hermit, chat, agent, channel
):
    agent.will_pause("Working")
    await chat.say("long job")
    await until(lambda: agent.running)
    await chat.say("and this")
    await chat.say("/stop")
    await chat.say("hello again")
    turns = await hermit.finished(4)
    assert [turn["status"] for turn in turns] == ["stopped", "stopped", "answered", "answered"]
    assert chat.shown() == ["Stopped.", "You said: hello again"]
    assert agent.cancelled == 1
    assert history(agent.requests[-1]) == []


async def test_stop_with_nothing_running_says_so(hermit, chat, channel):
    await chat.say("/stop")
    await hermit.finished()
    assert chat.shown() == ["There is nothing to stop."]


async def test_thinking_never_reaches_the_chat(hermit, chat, agent, channel):
    agent.will(
        Thinking("hmm"),
        ToolStarted("search"),
        ToolEnded("search"),
        "Done",
        Completed(input_tokens=7, output_tokens=2),
    )
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert chat.shown() == ["Done"]
    steps = {step["step"]: step["detail"] for step in turn["timeline"]}
    assert steps["tool_started"] == "search"
    assert "7 tokens in, 2 out" in steps["completed"]


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([Failed("The key is wrong.")], "The key is wrong."),
        ([KeyError("oops")], "KeyError: 'oops'"),
        (["  "], "answer was empty"),
        ([{"type": "text"}], "not an agent event"),
        (["Half", RetryLater("Cut off.")], "Cut off."),
        (["x" * 600] * 2, "over 1,000 characters"),
    ],
)
async def test_a_failed_turn_apologises_and_keeps_the_cause(
    hermit, chat, agent, channel, monkeypatch, steps, reason
):
    monkeypatch.setattr(agent_call, "MAX_ANSWER", 1000)
    agent.will(*steps)
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert turn["status"] == "failed"
    assert reason in turn["reason"]
    assert chat.shown() == [APOLOGY]
    assert len(agent.requests) == 1


@pytest.mark.parametrize(("failures", "status"), [(2, "answered"), (3, "failed")])
async def test_retries_are_bounded(hermit, chat, agent, channel, failures, status):
    for _ in range(failures):
        agent.will(Failed("Busy.", retryable=True))
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert (turn["status"], len(agent.requests)) == (status, 3)


async def test_a_slow_agent_times_out(hermit, chat, agent):
    await hermit.add_agent(timeoutSeconds=1)
    await hermit.add_channel("chat")
    agent.will_pause("")
    await chat.say("Hello")
    [turn] = await hermit.finished()
    assert turn["reason"] == "The agent did not finish within 1 s."
    assert agent.cancelled == 1


async def test_text_that_databases_refuse_is_still_answered(hermit, chat, agent, channel):
    agent.will("a\0b \ud83d", "\ude00 \ud800")
    await chat.say("nul\0 lone\udc00", id="x" * 9000)
    await hermit.finished()
    assert agent.texts == ["nul lone\ufffd"]
    assert chat.shown() == ["ab 😀 \ufffd"]


async def test_max_concurrent_turns_queues_a_burst(hermit, chat, agent):
    await hermit.add_agent(maxConcurrentTurns=2)
    await hermit.add_channel("chat")
    gate, peaks = asyncio.Event(), []
    for _ in range(12):
        agent.will(lambda _: peaks.append(agent.running), gate, "Done")
    await asyncio.gather(*(chat.say("Hi", f"u{n % 8}") for n in range(12)))
    await until(lambda: agent.running == 2)
    assert Turn.objects.filter(status="queued").count() == 10
    gate.set()
    assert {turn["status"] for turn in await hermit.finished(12)} == {"answered"}
    assert max(peaks) == 2


async def test_orderly_restarts_do_not_use_up_a_turns_starts(hermit, chat, agent, channel):
    for _ in range(4):
        agent.will_pause("Half")
    await chat.say("Hello")
    for _ in range(4):
        await until(lambda: agent.running)
        await hermit.restart()
    await hermit.finished()
    assert chat.shown() == ["You said: Hello"]
    assert len({request.turn_id for request in agent.requests}) == 1


async def test_the_agent_is_told_who_is_asking_and_when(hermit, chat, agent, channel):
    ann = Sender("ann", "Ann", username="ann\nb", language="de", phone=15550100)
    await chat.say("Hello", sender=ann, sent_at=1_700_000_000)
    await chat.say("Again")
    _, again = await hermit.finished(2)
    first, second = agent.requests
    assert astuple(first.sender) == ("ann", "Ann", False, "ann b", "de", "", "15550100")
    assert first.sent_at == 1_700_000_000
    assert second.sent_at == Turn.objects.get(id=again["id"]).received_at
