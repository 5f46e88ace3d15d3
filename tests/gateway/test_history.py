"""History is what the person saw."""

import asyncio
import time

import pytest
from django.db.models import F

from agents.models import Conversation, Turn
from hermit.gateway.turns.history import NO_ANSWER
from hermit.sdk import Failed, Group
from hermit.sdk.testing import until

PASSING = Failed("The model is busy.", retryable=True)


def history(request):
    return [entry.text for entry in request.history]


async def conversation(hermit):
    return f"/api/conversations/{(await hermit.turns())[0]['conversationId']}"


@pytest.mark.parametrize("how", ["/stop", "takeover"])
async def test_a_half_answer_is_in_it(eager_previews, hermit, chat, agent, channel, ask, how):
    agent.will_pause("Once upon", " a time")
    await chat.say("A story")
    await until(lambda: Turn.objects.exclude(delivery="").exists() and chat.shown())
    if how == "/stop":
        await chat.say("/stop")
    else:
        await hermit.ok("POST", f"{await conversation(hermit)}/take-over")
        await hermit.ok("POST", f"{await conversation(hermit)}/hand-back")
    await hermit.finished()
    request = await ask("Go on")
    assert (history(request), request.text) == (["A story", "Once upon"], "Go on")
    assert request.unseen == request.history


async def test_of_a_stopped_reply_only_the_parts_that_were_sent(
    quick_answers, hermit, chat, agent, channel, ask
):
    parts = [f"{word} " * 15 + "end." for word in ("one", "two", "six")]
    agent.will("\n\n".join(parts))
    chat.faults += [("send", None), ("send", None), ("send", asyncio.Event())]
    await chat.say("Count")
    await until(lambda: len(chat.calls) == 3)
    await ask("/stop")
    assert history(await ask("Go on")) == ["Count", "\n\n".join(parts[:2])]


async def test_what_was_stopped_before_anything_showed_is_not_taken_up_again(
    chat, agent, channel, ask
):
    agent.will(asyncio.Event())
    await chat.say("Delete everything")
    await until(lambda: agent.running)
    await ask("/stop")
    request = await ask("Hello")
    assert (request.history, request.text) == ([], "Hello")


@pytest.mark.parametrize("failure", [[PASSING], ["Half", PASSING], []], ids=["500", "cut", "empty"])
async def test_try_again_comes_with_the_question(agent, channel, ask, failure):
    agent.otherwise = lambda request: failure
    await ask("What is 6 times 7?")
    await ask("Try again")
    agent.otherwise = lambda request: ["42"]
    request = await ask("Try again")
    asked = f"What is 6 times 7?\n{NO_ANSWER}\nTry again"
    assert (request.text, request.said) == (asked, "Try again")
    assert history(await ask("Thanks")) == [asked, "42"]


async def test_a_question_that_was_refused_for_good_is_left_out(agent, channel, ask):
    agent.will(Failed("It breaks the content policy."))
    await ask("Poison")
    assert (await ask("Hello")).text == "Hello"


async def test_a_question_that_breaks_the_agent_costs_no_other_answer(chat, agent, channel, ask):
    agent.otherwise = lambda request: [PASSING if "Poison" in repr(request) else "Fine"]
    await ask("Poison")
    assert (await ask("Hello")).text == "Hello"
    calls = len(agent.requests)
    assert history(await ask("Again")) == ["Hello", "Fine"]
    assert chat.shown()[1:] == ["Fine", "Fine"] and len(agent.requests) == calls + 1


async def test_one_that_is_refused_once_the_agent_is_back_is_left_out(agent, channel, ask):
    agent.will("Half", PASSING)
    agent.otherwise = lambda request: [Failed("Policy.") if "Poison" in repr(request) else "Fine"]
    await ask("Poison")
    await ask("Try again")
    assert (await ask("Hello")).text == "Hello" and len(agent.requests) == 3


async def test_one_that_breaks_it_midway_is_soon_left_out(hermit, agent, channel, ask):
    agent.otherwise = lambda request: ["Well", PASSING] if "Poison" in repr(request) else ["Fine"]
    for text in ("Poison", "One", "Two", "Three", "Four"):
        await ask(text)
    assert [turn["status"] for turn in await hermit.turns()] == ["failed"] * 3 + ["answered"] * 2


async def test_its_size_is_a_setting(hermit, chat, agent, ask):
    await hermit.add_agent(historyTurns=2)
    await hermit.add_channel("chat")
    for text in "abcde":
        request = await ask(text)
        await ask(text, group=Group("team"))
    assert history(request)[::2] == ["c", "d"]
    request = await ask("Well?", group=Group("team"), mentioned=True)
    assert request.text == "Ann: b\nAnn: c\nAnn: d\nAnn: e\nAnn: Well?"
    assert (await hermit.ok("PATCH", "/api/agents/bot", {"historyTurns": 0}))["historyTurns"] == 0
    assert (await ask("f")).history == []
    assert (await hermit.call("PATCH", "/api/agents/bot", {"historyTurns": 501})).status == 400


async def test_its_characters_follow_its_size(hermit, agent, channel, ask):
    agent.otherwise = lambda request: ["OK"]
    for _ in range(7):
        request = await ask("x" * 10_000)
    assert len(request.history) == 2 * 4
    await hermit.ok("PATCH", "/api/agents/bot", {"historyTurns": 30})
    assert len((await ask("More")).history) == 2 * 7


def let_pass(minutes, answers_too=True):
    Conversation.objects.update(last_at=F("last_at") - 60 * minutes)
    if answers_too:
        Turn.objects.update(finished_at=F("finished_at") - 60 * minutes)


@pytest.fixture
async def forgetful(hermit, chat, agent, ask):
    """It starts afresh after 30 minutes. Gives its first request."""
    await hermit.add_agent(freshAfterMinutes=30)
    await hermit.add_channel("chat")
    agent.will("Hi", lambda request: request.memory.update(name="Ann"))
    return await ask("One")


async def test_a_quiet_chat_starts_afresh(forgetful, hermit, ask):
    let_pass(29)
    request = await ask("Two")
    assert (history(request), request.session) == (["One", "Hi"], forgetful.session)
    let_pass(31)
    request = await ask("Three")
    assert (request.history, request.memory) == ([], {}) and request.session != forgetful.session
    later = await ask("Four")
    assert (history(later)[0], later.session) == ("Three", request.session)
    await hermit.ok("PATCH", "/api/agents/bot", {"freshAfterMinutes": 0})
    let_pass(10_000)
    assert (await ask("Five")).session == request.session


async def test_waiting_for_an_answer_or_for_hermit_is_not_quiet(forgetful, ask):
    let_pass(31, answers_too=False)
    assert (await ask("After a late answer")).session == forgetful.session
    let_pass(60)
    assert (await ask("A backlog", sent_at=time.time() - 59 * 60)).session == forgetful.session


async def test_a_reminder_after_the_quiet_opens_the_new_conversation(forgetful, hermit, ask):
    let_pass(31)
    await hermit.ok("POST", f"{await conversation(hermit)}/messages", {"text": "It is ready."})
    await hermit.finished(2)
    assert history(await ask("What is?")) == ["It is ready."]
