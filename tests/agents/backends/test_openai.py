import asyncio

import orjson
import pytest
from aiohttp import web

from hermit.sdk.testing import FakeServer, until
from tests.fakes.model import CUT, Finish


def chunk(**fields):
    return b"data: %b\n\n" % orjson.dumps(fields)


class Canned(FakeServer):
    def __init__(self, body, content_type="application/json", status=200, **headers):
        self.answer = {"body": body, "content_type": content_type, "status": status}
        self.headers = headers

    async def handle(self, request):
        return web.Response(**self.answer, headers=self.headers)


async def test_instructions_come_first_and_tokens_are_counted(bot, model):
    await bot.start("openai", model.config | {"instructions": "Be brief.", "gives_context": False})
    turn = await bot.ask()
    assert model.requests[0]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert "7 tokens in, 3 out" in str(turn["timeline"])


@pytest.mark.parametrize("ending", ["/", "/chat/completions", "/chat/completions/ ", "?version=1"])
async def test_values_as_people_paste_them(bot, model, ending):
    pasted = {"base_url": model.base_url + ending, "api_key": f" Bearer {model.api_key}\n"}
    await bot.start("openai", model.config | pasted)
    assert (await bot.ask())["status"] == "answered"


async def test_a_missing_v1_is_suggested(bot, model):
    await bot.start("openai", model.config | {"base_url": model.url})
    assert "end in /v1" in (await bot.ask())["reason"]


@pytest.mark.parametrize(
    ("steps", "reply"),
    [
        ([{"reasoning_content": "plan"}, {"reasoning": "plan", "content": "Hi"}], "Hi"),
        (["<thi", "nk>plan</th", "ink>\n", "Hi"], "Hi"),
        ([{"content": [{"type": "thinking"}, {"type": "text", "text": "Hi"}]}], "Hi"),
        ([{"content": None, "refusal": "I can't help."}], "I can't help."),
        (["Long", Finish("length")], "Long\n\n(Cut short by the model's length limit.)"),
        ([b": wait\n\n", b"data: ping\n\n", chunk(choices=[]), "Hi"], "Hi"),
        (["Hi", b"data: [DONE]\n\n", asyncio.Event()], "Hi"),
        (["Hi", chunk(choices=[{"finish_reason": "stop"}]), CUT], "Hi"),
    ],
)
async def test_streams_that_answer(bot, model, steps, reply):
    await bot.start("openai", model.config)
    model.will(*steps)
    turn = await bot.ask()
    assert (turn["status"], turn["reply"]) == ("answered", reply)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["<think>plan", Finish("length")], "length limit"),
        ([Finish("content_filter")], "content filter"),
        ([Finish("tool_calls")], "asked for a tool"),
        (["Hi", Finish("error")], "stopped with an error"),
        (["Hi", chunk(error={"message": "Out of memory"})], "error: Out of memory"),
        ([chunk(object="error", message="Too long", code=400)], "error: Too long"),
        ([chunk(choices="none")], "malformed"),
        ([{"content": 5}], "malformed"),
    ],
)
async def test_streams_that_fail(bot, model, steps, reason):
    await bot.start("openai", model.config)
    model.will(*steps)
    model.will(*steps)
    turn = await bot.ask()
    assert turn["status"] == "failed" and reason in turn["reason"]


@pytest.mark.parametrize(
    ("server", "outcome"),
    [
        (Canned(b'{"choices": [{"message": {"content": "<think>a</think>Hi"}}]}'), "Hi"),
        (Canned(b'{"error": "No credit"}'), "No credit"),
        (Canned(b'{"status": "ok"}'), "not a chat completion"),
        (Canned(b"<html>Sign in</html>", "text/html"), "not JSON"),
        (Canned(b"", status=308, Location="/elsewhere"), "redirects"),
        (Canned(chunk(choices=[{"delta": {"content": "Ha"}}]), "text/event-stream"), "stopped"),
    ],
)
async def test_other_kinds_of_answer(bot, server, outcome):
    async with server:
        await bot.start("openai", {"base_url": server.url, "model": "any"})
        turn = await bot.ask()
    assert turn["reply"] == "Hi" if outcome == "Hi" else outcome in turn["reason"]


async def test_temporary_errors_are_retried_up_to_a_limit(bot, model):
    await bot.start("openai", model.config)
    model.will_fail(429, headers={"Retry-After": "0"})
    model.will(chunk(error={"message": "Overloaded", "code": 503}))
    assert (await bot.ask())["status"] == "answered"
    model.will_fail(500, "Broken", times=3)
    assert (await bot.ask())["reason"] == "The model server answered 500: Broken"
    assert len(model.requests) == 6


async def test_a_server_that_refuses_stream_options_is_not_asked_again(bot, model, monkeypatch):
    monkeypatch.setattr("agents.backends.openai._refusing_usage", set())
    model.parameters.remove("stream_options")
    await bot.start("openai", model.config)
    assert (await bot.ask())["status"] == "answered"
    model.parameters.add("stream_options")
    await bot.ask()
    assert ["stream_options" in body for body in model.requests] == [False, False]


async def test_pictures_are_sent_and_other_files_are_not(bot, model, attach):
    await bot.start("openai", model.config)
    await bot.ask("Look", attachments=attach("a.png", "image/png") + attach("b.svg", "image/svg"))
    text, picture = model.requests[0]["messages"][-1]["content"]
    assert picture["image_url"]["url"] == "data:image/png;base64,Ynl0ZXM="
    assert "not readable here: the file b.svg" in text["text"]


async def test_a_server_with_its_own_history_gets_only_what_is_new(hermit, bot, model):
    own = {"keeps_history": True, "session_header": "X-Session", "gives_context": False}
    channel = await bot.start("openai", model.config | own)
    await bot.ask("One")
    await bot.ask("Two")
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "ann", "text": "Psst"})
    await bot.ask("Three")
    await bot.ask("Other", user="bob")
    _, two, three, other = model.requests
    assert two["messages"] == [{"role": "user", "content": "Two"}]
    assert "Psst" in three["messages"][0]["content"]
    assert two["user"] == three["user"] == model.headers[1]["X-Session"] != other["user"]


async def test_a_conversation_that_the_agent_began_still_starts_with_the_user(hermit, bot, model):
    channel = await bot.start("openai", model.config)
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": "ann", "text": "Psst"})
    await bot.ask("Yes?")
    assert [m["role"] for m in model.requests[0]["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
    ]


async def test_a_burst_queues_for_a_small_model(hermit, bot, chat, model):
    await bot.start("openai", model.config, maxConcurrentTurns=2)
    gates = [model.will_pause("Hi") for _ in range(5)]
    for number in range(5):
        await chat.say("Hello", user=f"user{number}")
    for number, gate in enumerate(gates):
        await until(lambda ended=number: len(model.requests) >= min(ended + 2, 5))
        assert model.running <= 2
        gate.set()
    assert {turn["status"] for turn in await hermit.finished(5)} == {"answered"}


async def test_errors_that_will_not_pass_are_not_retried(bot, model):
    await bot.start("openai", model.config)
    model.will_fail(429, "insufficient_quota")
    model.will_fail(500, "Broken", headers={"x-should-retry": "false"})
    model.will(chunk(error={"type": "invalid_request_error", "code": "context_length_exceeded"}))
    assert [(await bot.ask())["status"] for _ in range(3)] == ["failed"] * 3
    assert len(model.requests) == 3


async def test_sound_goes_as_audio_and_not_as_a_file(bot, model, attach):
    await bot.start("openai", model.config | {"file_types": "audio/mpeg"})
    await bot.ask("Listen", attachments=attach("a.mp3", "audio/mpeg"))
    _, sound = model.requests[0]["messages"][-1]["content"]
    assert sound["input_audio"] == {"data": "Ynl0ZXM=", "format": "mp3"}


async def test_pictures_beside_the_text(bot, model, sent_files):
    def images(url):
        return {"content": None, "images": [{"type": "image_url", "image_url": {"url": url}}]}

    await bot.start("openai", model.config)
    model.will(images("data:image/png;base64,Ynl0ZXM="))
    assert (await bot.ask())["status"] == "answered"
    assert sent_files == [("picture.png", "image/png", b"bytes")]
    model.will({"images": None}, images("https://example.com/a.png"))
    assert (await bot.ask())["reply"].strip() == "<https://example.com/a.png>"
