"""Through the whole gateway."""

import asyncio

import pytest
from hermit_channel_signal import manifest

from agents.models import Notice, Turn
from hermit.sdk import File
from hermit.sdk.testing import until
from tests.fakes.signal import ACCOUNT, ACCOUNT_UUID, GROUP_ADDRESS, OTHER_MEMBER, PERSON


@pytest.mark.parametrize("version", ["0.100", "0.101", "0.102"])
async def test_a_reply_arrives_once(hermit, signal, version):
    signal.version = version
    await hermit.add_agent()
    await hermit.add_channel("signal", signal.config)
    await signal.say("Hello")
    [turn] = await hermit.finished()
    assert (signal.texts, turn["status"]) == (["You said: Hello"], "answered")


async def test_a_reply_that_misses_a_member_is_traced_and_not_repeated(hermit, signal):
    signal.version = "0.101"
    await hermit.add_agent()
    await hermit.add_channel("signal", signal.config)
    signal.unreachable[OTHER_MEMBER] = "NETWORK_FAILURE"
    await signal.say("When?", group=True, mention=True)
    [turn] = await hermit.finished()
    assert (len(signal.sent), turn["status"]) == (1, "answered")
    trace = (await Turn.objects.aget()).trace
    assert "It did not reach 1 of the group: the network failed." in trace


async def test_what_is_sent_while_hermit_is_down_is_answered(hermit, signal):
    signal.start_as_in(manifest.instructions)
    await hermit.add_agent()
    await hermit.add_channel("signal", signal.config)
    await hermit.stop()
    await until(lambda: not signal.sockets)
    for number in range(5):
        await signal.say(str(number), ago=60)
    await hermit.start()
    assert len(signal.dropped) == 0
    await hermit.finished(5)
    assert signal.texts == [f"You said: {number}" for number in range(5)]
    await hermit.restart()
    assert not await Notice.objects.filter(text__contains="was not listening").aexists()


@pytest.mark.parametrize("body", [[], {}, [{"timestamp": "soon"}], "ok"])
async def test_an_accepted_reply_with_an_odd_answer_is_not_repeated(row, hermit, signal, body):
    signal.answer(body)
    await signal.say("Hello")
    [turn] = await hermit.finished()
    assert (signal.calls.count(("POST", "/v2/send")), turn["status"]) == (1, "answered")


async def test_a_backlog_is_not_a_flood(hermit, signal):
    await hermit.add_agent()
    for minutes in range(40, 0, -1):
        await signal.say("Hello", ago=60 * minutes)
    await hermit.add_channel("signal", signal.config)
    assert [turn["status"] for turn in await hermit.finished(40)] == ["answered"] * 40


async def test_a_sender_is_the_same_with_or_without_a_number(row, hermit, signal, agent):
    await signal.say("One", number=None)
    await signal.say("Two")
    await hermit.finished(2)
    assert [(m.to, m.text) for m in signal.sent] == [
        (PERSON, "You said: One"),
        (PERSON, "You said: Two"),
    ]
    assert agent.requests[0].session == agent.requests[1].session


async def test_a_group_is_answered_on_a_mention_or_a_reply(row, hermit, signal, agent):
    agent.will("At noon")
    agent.will("The pier")
    await signal.say("We walk on Sunday", group=True)
    asked = await signal.say("When?", group=True, mention=True)
    await hermit.finished(2)
    quote = {"id": 1, "authorNumber": ACCOUNT, "authorUuid": ACCOUNT_UUID, "text": "At noon"}
    replied = await signal.say("Where?", group=True, quote=quote)
    await hermit.finished(3)
    assert [(m.to, m.text, m.quote) for m in signal.sent] == [
        (GROUP_ADDRESS, "At noon", asked["timestamp"]),
        (GROUP_ADDRESS, "The pier", replied["timestamp"]),
    ]
    assert "We walk on Sunday" in agent.texts[0] and "At noon" in agent.texts[1]


async def test_a_long_answer_types_grows_and_splits(eager_previews, row, hermit, signal, agent):
    words = [f"wörd{number}" for number in range(700)]
    gates = [asyncio.Event() for _ in range(3)]
    agent.will(gates[0], "**Hi**", gates[1], " there", gates[2], " " + " ".join(words))
    await signal.say("Go")
    await until(lambda: signal.typing == [PERSON])
    for gate, shown in zip(gates, ("Hi", "Hi there"), strict=False):
        gate.set()
        await until(lambda shown=shown: signal.texts == [shown])
    gates[2].set()
    await hermit.finished()
    assert " ".join(signal.texts).split() == ["Hi", "there", *words]
    assert len(signal.sent) > 2 and signal.sent[0].styles == ["0:2:BOLD"]


async def test_an_edit_of_unknown_outcome_loses_nothing(eager_previews, row, hermit, signal, agent):
    first, second = asyncio.Event(), asyncio.Event()
    agent.will("One", first, " two", second, " three")
    await signal.say("Go")
    await until(lambda: signal.texts == ["One"])
    signal.fail("java.net.SocketTimeoutException", after_acting=True)
    first.set()
    await until(lambda: signal.texts == ["One two"])
    second.set()
    await hermit.finished()
    assert signal.texts == ["One two three"]


async def test_files_go_both_ways_and_through_the_proxy(hermit, signal, agent, proxy):
    await hermit.add_agent()
    await hermit.add_channel("signal", signal.config | {"proxy": proxy.url})
    agent.will("Here", File("chart.png", "image/png", b"\x89PNG out"))
    await signal.say(None, attachments=[signal.attach(b"%PDF in", "application/pdf", "plan.pdf")])
    await hermit.finished()
    assert agent.files == [("plan.pdf", "application/pdf", b"%PDF in")]
    assert signal.sent[1].files == [("chart.png", "image/png", b"\x89PNG out")]
    assert all(path.encode() in proxy.seen for _, path in signal.calls)


async def test_a_sticker_gets_an_answer(row, hermit, signal):
    await signal.say(None, sticker={"packId": "ab", "stickerId": 1})
    await hermit.finished()
    assert signal.texts == ["You said: [Sticker]"]


async def test_a_rate_limit_is_waited_out(row, hermit, signal):
    signal.fail("Failed to send message due to rate limiting", 429)
    await signal.say("Hello")
    await hermit.finished()
    assert signal.texts == ["You said: Hello"]


async def test_a_restart_shows_its_gap_if_the_service_cannot_wait(row, hermit, signal):
    signal.version = "0.101"
    await hermit.restart()
    await until(Notice.objects.filter(text__contains="was not listening").aexists)
    await signal.say("Hello")
    await hermit.finished()
    assert signal.texts == ["You said: Hello"]


async def test_a_reply_waits_for_the_device_to_be_linked_again(row, hermit, signal, agent):
    gate = agent.will_pause("Late", " answer")
    await signal.say("Hello")
    await until(lambda: agent.running)
    signal.unlink()
    gate.set()
    assert "is not linked" in (await hermit.channel_becomes(row, "needs_setup"))["error"]
    signal.revoked.clear()
    await hermit.change_channel(row, config=signal.config)
    await hermit.finished()
    assert signal.texts == ["Late answer"]
