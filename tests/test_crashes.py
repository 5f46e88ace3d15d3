"""The real command is killed or stopped in mid-turn, and every message is still answered."""

import asyncio
import signal
import sys

import pytest

from hermit.sdk.testing import until
from tests.fakes.telegram import ANN, BOB, FakeTelegram
from tests.support.ports import reserved_port

PARTS = [" ".join([word] * 600) for word in ("alpha", "bravo", "delta")]
RUNNING, ANSWER_STORED, PARTLY_SENT, UNRECORDED, OPENING = range(201, 206)
STEADY_AT_ONCE = """
from hermit.cli import boot, main
boot.load_django()
from hermit.gateway.turns import reruns
reruns.STEADY_SECONDS = 0
main()
"""


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def serve(process, telegram, model):
    async def start(mode="polling"):
        await process.start()
        await process.add_agent(backend="openai", config=model.config)
        await process.add_channel("telegram", telegram.config(mode=mode))

    return start


def trace(turn):
    return " ".join(f"{step['step']}: {step['detail']}" for step in turn["timeline"])


async def traced(process, text, words):
    """Waits until the database has these words in the trace of the turn with this text."""

    async def recorded():
        return any(t["text"] == text and words in trace(t) for t in await process.turns())

    await until(recorded, what=f"{words!r} in the trace of {text!r}")


@pytest.mark.parametrize("mode", ["polling", "webhook"])
async def test_a_kill_at_every_stage_loses_nothing(process, telegram, model, serve, mode):
    """One kill finds each chat at another stage."""
    await serve(mode)

    model.will_pause("Half a thought")
    telegram.say("running", user=RUNNING)
    await traced(process, "running", "Shown.")
    [preview] = telegram.posts_in(RUNNING)

    stored = [telegram.push({"message": telegram.message(t, RUNNING)}) for t in ("2nd", "3rd")]
    await until(lambda: not telegram.pending)

    for user, text, answer, fault in (
        (ANSWER_STORED, "answer stored", "Kept", {}),
        (PARTLY_SENT, "partly sent", "\n\n".join(PARTS), {"skip": 1}),
        (UNRECORDED, "unrecorded", "Twice", {"applied": True}),
    ):
        model.will(answer)
        held = telegram.hold("sendMessage", **fault)
        telegram.say(text, user=user)
        await until(held.reached.is_set)
    assert telegram.shown(ANSWER_STORED) == []
    assert telegram.shown(PARTLY_SENT) == PARTS[:1]
    assert telegram.shown(UNRECORDED) == ["Twice"]

    model.will_pause("Left")
    held = telegram.hold("sendMessage", applied=True)
    telegram.say("opening a preview", user=OPENING)
    await until(held.reached.is_set)

    await process.kill()
    asked_before = len(model.requests)
    for update in stored:  # as if their acknowledgement had been lost
        telegram.push(update)
    telegram.say("while down", user=RUNNING)
    await process.start()
    turns = {turn["text"]: turn for turn in await process.finished(8)}

    in_order = ["running", "2nd", "3rd", "while down"]
    assert [turn["status"] for turn in await process.turns()] == ["answered"] * 8
    asked_again = model.texts[asked_before:]
    asked_again.remove("opening a preview")
    assert asked_again == in_order
    assert telegram.shown(RUNNING) == [f"You said: {text}" for text in in_order]
    assert telegram.posts_in(RUNNING)[0].id == preview.id
    assert "interrupted" in trace(turns["running"])
    assert telegram.shown(ANSWER_STORED) == ["Kept"]
    assert telegram.shown(PARTLY_SENT) == PARTS
    assert telegram.shown(UNRECORDED) == ["Twice", "Twice"]
    assert "outcome unknown" in trace(turns["unrecorded"])
    assert telegram.shown(OPENING) == ["Left", "You said: opening a preview"]
    assert "its outcome is unknown" in trace(turns["opening a preview"])


@pytest.mark.parametrize("mode", ["polling", "webhook"])
async def test_sigterm_finishes_the_running_turn(process, telegram, model, serve, mode):
    await serve(mode)
    gate = model.will_pause("Finished ", "in time")
    telegram.say("running")
    telegram.say("queued")
    await until(lambda: model.running and not telegram.pending)

    stopping = asyncio.create_task(process.stop(signal.SIGTERM))
    await until(lambda: "running turns" in process.output)
    telegram.say("late", user=BOB)
    gate.set()
    await stopping
    assert [post.text for post in telegram.posts.values()] == ["Finished in time"]
    assert "Traceback" not in process.output

    await process.start()
    await process.finished(3)
    assert telegram.shown(ANN) == ["Finished in time", "You said: queued"]
    assert telegram.shown(BOB) == ["You said: late"]
    assert model.texts.count("running") == 1


async def test_a_turn_that_is_always_interrupted_is_given_up(process, telegram, model, serve):
    await serve()
    process.command = (sys.executable, "-c", STEADY_AT_ONCE)
    for _ in range(4):
        model.will(asyncio.Event())
    telegram.say("poison")
    telegram.say("next")
    for starts in (1, 2, 3, 4):
        await until(lambda starts=starts: len(model.requests) == starts)
        await process.kill()
        await process.start()
    poison, following = await process.finished(2)
    assert poison["status"] == "failed" and "interrupted 4 times" in poison["reason"]
    assert following["status"] == "answered" and len(model.requests) == 5
    apology, answer = telegram.shown()
    assert apology.startswith("Sorry") and answer.endswith("next")


async def test_a_second_server_on_the_same_folder_is_refused(process, telegram, serve):
    await serve()
    code, output = await process.run("serve", "--port", str(reserved_port()))
    assert code != 0 and "already serving" in output and "Traceback" not in output
    telegram.say("Hello")
    await process.finished()
    assert telegram.shown() == ["You said: Hello"]
