import asyncio
import os
import sys

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from starlette.responses import JSONResponse, Response

from hermit.sdk import Group, RetryLater
from hermit.sdk.testing import until
from tests.agents.backends.examples import examples
from tests.fakes.agents import Service
from tests.support.ports import reserved_port

BEGIN, END = '{"type":"begin"}\n', '{"type":"end"}\n'
HI, KEEPALIVE = '{"type":"item","content":"Hi"}\n', '{"type":"keepalive"}\n'
ERROR = '{"type":"error","metadata":{"nodeId":"2","nodeName":"Search"}}\n'


@pytest.fixture
async def service():
    async with Service() as server:
        yield server


async def test_it_carries_sender_conversation_and_attachments(bot, service, attach):
    channel = await bot.start("http", service.config)
    file = attach("a.csv", "text/csv")
    await bot.ask("Sum it", group=Group("g", "Team"), mentioned=True, attachments=file)
    [body] = service.requests
    assert body["text"].endswith("Ann: Sum it") and body["chatInput"] == body["text"]
    assert body["sender"] == {"id": "ann", "name": "Ann"}
    assert body["group"] == {"id": "g", "name": "Team"}
    assert (body["agentId"], body["channelId"]) == ("bot", channel["id"])
    assert body["attachments"] == [
        {"name": "a.csv", "mediaType": "text/csv", "size": 5, "data": "Ynl0ZXM="}
    ]


@pytest.mark.parametrize(
    ("secret", "read_as"),
    [
        ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", str),
        ("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", str),
        ("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", str.encode),
        ("my secret phrase!", str.encode),
        ("pässwörd", str.encode),
        ("whsec_abcde", str.encode),
        ("--------", str.encode),
    ],
)
async def test_any_secret_signs(bot, service, secret, read_as):
    service.verifier = Webhook(read_as(secret))
    await bot.start("http", service.config | {"secret": secret})
    assert (await bot.ask())["status"] == "answered"
    body, headers = service.calls[0]
    with pytest.raises(WebhookVerificationError):
        service.verifier.verify(body.replace(b"Hello", b"Jello"), headers)


async def test_a_retry_keeps_its_id_and_the_next_turn_has_another(bot, service):
    await bot.start("http", service.config)
    service.answers = [Response(status_code=503)]
    await bot.ask()
    await bot.ask()
    first, again, later = (headers["webhook-id"] for _, headers in service.calls)
    assert first == again != later


@pytest.mark.parametrize(
    "answer",
    [
        JSONResponse({"text": "Hi"}),
        JSONResponse({"output": "Hi"}),
        JSONResponse([{"output": "Hi"}]),
        JSONResponse("Hi"),
        Response(KEEPALIVE + BEGIN + HI + KEEPALIVE + END + KEEPALIVE),
        Response(BEGIN + END + ERROR + BEGIN + HI + END),
        Response(ERROR + BEGIN + HI + END + ERROR),
        Response(BEGIN + '{"type":"item","content":"A try that broke"}\n' + BEGIN + HI + END),
        Response('{"text": "Hi"}', media_type="text/html"),
        Response(BEGIN + '{"type":"item","content":"H"}\n{"type":"item","content":"i"}\n' + END),
        Response(BEGIN + '{"type":"item","content":"{\\"output\\":\\"Hi\\"}"}\n' + END),
    ],
)
async def test_whole_answers(bot, service, answer):
    await bot.start("http", service.config)
    service.answers = [answer]
    assert (await bot.ask())["reply"] == "Hi"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (JSONResponse({"message": "Workflow was started"}), "When Last Node Finishes"),
        (Response(BEGIN + '{"type":"error","content":"No credit"}\n'), "failed: No credit"),
        (Response(BEGIN + '{"type":"item","content":"Half"}\n'), "stopped before"),
        (Response(BEGIN + "[]\n"), "stopped before"),
        (Response(BEGIN + HI + END + BEGIN + ERROR), "failed: Search: it gave no reason"),
        (Response(BEGIN + END + ERROR), "failed: Search"),
        (Response(KEEPALIVE), "Enable streaming"),
        (JSONResponse({"text": 5}), "has no `text`"),
        (JSONResponse({"text": "Hi", "files": [{"name": "a", "data": "!"}]}), "malformed file"),
        (Response(""), "empty"),
        (Response("Accepted"), "not JSON: Accepted"),
        (JSONResponse({"message": "Not registered"}, 404), "404: Not registered"),
        (Response("", 401), "401: it gave no reason. (Check the key.)"),
    ],
)
async def test_answers_that_fail_say_why(bot, service, answer, reason):
    await bot.start("http", service.config)
    service.answers = [answer]
    turn = await bot.ask()
    assert turn["status"] == "failed" and reason in turn["reason"]


async def test_an_error_that_n8n_went_past_is_traced(bot, service):
    await bot.start("http", service.config)
    service.answers = [Response(BEGIN + HI + END + ERROR + BEGIN + HI + END)]
    turn = await bot.ask()
    assert turn["reply"] == "Hi\n\nHi" and "reported an error: Search" in str(turn["timeline"])


async def test_basic_auth(hermit, bot, service):
    login = {"api_key": None, "username": "zoë", "password": "open: sesame"}
    await bot.start("http", service.config | login)
    assert (await bot.ask())["reason"].startswith("The agent answered 401: Bad key Basic [secret]")
    service.api_key = None
    assert (await bot.ask())["status"] == "answered"
    assert service.calls[0][1]["authorization"] == "Basic em/DqzpvcGVuOiBzZXNhbWU="
    for change in ({"api_key": "a-token"}, {"username": ""}, {"username": "a:b"}):
        answer = await hermit.call("PATCH", "/api/agents/bot", {"config": change})
        assert answer.status == 400 and "Basic Auth" in answer.body["error"]["message"]


async def test_every_kind_of_event(bot, service, sent_files):
    await bot.start("http", service.config)
    service.will(
        {"type": "thinking", "delta": "plan"},
        {"type": "from_the_future"},
        {"type": "tool_started", "name": "search", "id": None},
        {"type": "tool_ended", "name": "search", "failed": True},
        {"type": "file", "name": "a.txt", "mediaType": "text/plain", "data": "Ynl0ZXM="},
        "Hi",
        {"type": "completed", "inputTokens": 2, "output_tokens": 1},
    )
    turn = await bot.ask()
    assert turn["reply"] == "Hi" and sent_files == [("a.txt", "text/plain", b"bytes")]
    assert "tool_failed" in str(turn["timeline"]) and "2 tokens in, 1 out" in str(turn["timeline"])


async def test_a_failure_is_retried_only_if_it_says_so(bot, service):
    await bot.start("http", service.config)
    service.will({"type": "failed", "details": "Busy", "retryable": True})
    service.will({"type": "failed", "details": "No such order"})
    assert (await bot.ask())["reason"] == "No such order"
    assert len(service.requests) == 2


async def test_a_later_reply_to_a_202_is_sent_once_across_a_restart(hermit, bot, chat, service):
    await bot.start("http", service.config)
    service.answers = [Response(status_code=202)]
    turn = await bot.ask()
    assert (turn["status"], chat.shown()) == ("ignored", []) and "reply later" in turn["reason"]

    async def reply(text="Done."):
        [asked] = service.requests
        path = "/api/agents/{agentId}/channels/{channelId}/messages".format(**asked)
        key = {"Idempotency-Key": asked["turnId"]}
        return await hermit.call("POST", path, {"to": asked["replyTo"], "text": text}, headers=key)

    chat.faults += [("send", RetryLater("Down")), ("send", asyncio.Event())]
    assert (await reply()).status == 202
    await until(lambda: not chat.faults)
    await hermit.restart()
    assert ((await reply()).status, (await reply("Other.")).status) == (202, 409)
    assert len(await hermit.finished(2)) == 2 and chat.shown() == ["Done."]
    await bot.ask("Thanks")
    assert [entry["text"] for entry in service.requests[1]["history"]] == ["Hello", "Done."]


async def test_the_example_in_the_docs(hermit, bot):
    port, [code] = reserved_port(), examples("http.md")
    config = {"url": f"http://127.0.0.1:{port}", "secret": "some-long-text"}
    env = {**os.environ, "SECRET": config["secret"], "PORT": str(port)}
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-u", "-c", code, env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        await child.stdout.readline()
        await bot.start("http", config)
        assert (await bot.ask("One two three"))["reply"] == "That was **3** words."
        trial = await hermit.ok("POST", "/api/agents/bot/test", {"config": {"secret": "wrong"}})
        assert "401" in trial["error"]
    finally:
        child.kill()
        await child.wait()
