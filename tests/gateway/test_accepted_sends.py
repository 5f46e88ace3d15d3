"""A send that the platform accepted is never repeated because our own code then failed."""

import pytest
from aiohttp import web

from hermit.sdk import ExpiringToken, File, StorageError
from hermit.sdk.testing import FakeServer, until


class Platform(FakeServer):
    def __init__(self):
        self.shown, self.answers = [], []
        """Each answer is used once: a body, a status, or `None` for a body that is cut short."""

    async def handle(self, request):
        answer = self.answers.pop(0) if self.answers else b'{"id": "1"}'
        if isinstance(answer, int):
            return web.Response(status=answer, body=b"<html>")
        if request.path == "/send":
            self.shown.append(await request.text())
        if answer is not None:
            return web.Response(body=answer)
        response = web.StreamResponse(headers={"Content-Length": "100"})
        await response.prepare(request)
        await response.write(b"{")
        request.transport.close()
        return response


@pytest.fixture
async def platform(chat):
    async with Platform() as fake:

        async def post(path, data=""):
            answer = await chat.contexts[-1].http.request("POST", fake.url + path, data=data)
            return answer.json()["id"]

        async def edit(ref, message):
            await post("/edit", message.text)

        fake.post = post
        chat.options["send"] = lambda message: post("/send", message.text)
        chat.options["send_file"] = lambda file: post("/send", file.name)
        chat.options["edit"] = edit
        yield fake


async def ask(hermit, chat):
    await hermit.add_agent()
    await hermit.add_channel("chat")
    await chat.say("Hi")


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("body", [b"", b"<html>", b'[{"id": "1"}]', b"{}", None])
async def test_an_unreadable_answer_counts_as_sent(body, idempotent, hermit, chat, agent, platform):
    chat.options["idempotent_sends"] = idempotent
    platform.answers = [body] * 3
    agent.will("a" * 90, "\n\n", "b" * 90, File("c.txt", "text/plain", b"c"))
    await ask(hermit, chat)
    [turn] = await hermit.finished()
    assert platform.shown == ["a" * 90, "b" * 90, "c.txt"]
    assert turn["status"] == "answered"
    assert sum("not sent again" in step["detail"] for step in turn["timeline"]) == 3


async def test_so_does_a_plugin_that_then_cannot_store(hermit, chat, platform):
    async def send(message):
        await platform.post("/send", message.text)
        raise StorageError("The disk is full.")

    chat.options["send"] = send
    await ask(hermit, chat)
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert platform.shown == ["You said: Hi"]


async def test_an_unreadable_error_page_is_still_retried(hermit, chat, platform):
    platform.answers = [503, 404]
    await ask(hermit, chat)
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert platform.shown == ["You said: Hi"]


async def test_fetching_a_token_is_not_taken_for_the_send(hermit, chat, platform):
    async def issue():
        return await platform.post("/token"), 3600

    async def send(message):
        await ExpiringToken(issue).get()
        return await platform.post("/send", message.text)

    chat.options["send"], platform.answers = send, [b"<html>"]
    await ask(hermit, chat)
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert platform.shown == ["You said: Hi"]


async def test_a_final_edit_is_not_followed_by_a_copy(
    eager_previews, hermit, chat, agent, platform
):
    gate = agent.will_pause("One", " two")
    await ask(hermit, chat)
    await until(lambda: platform.shown)
    platform.answers = [b"{}"] * 10
    gate.set()
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert platform.shown == ["One"]


async def test_a_preview_is_opened_once(eager_previews, hermit, chat, agent, platform):
    chat.options["idempotent_sends"], platform.answers = True, [b"{}"] * 10
    gate = agent.will_pause("One", " two")
    await ask(hermit, chat)
    await until(lambda: platform.shown)
    gate.set()
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    assert platform.shown == ["One", "One two"]


async def test_a_bug_in_a_plugin_with_its_own_client_is_left_to_the_operator(hermit, chat):
    async def send(message):
        return {}[await chat.send(message)]

    chat.options["send"] = send
    await ask(hermit, chat)
    [turn] = await hermit.finished()
    assert chat.shown() == ["You said: Hi"]
    assert turn["status"] == "failed" and "outcome is unknown: KeyError" in turn["reason"]


async def test_a_network_error_from_its_own_client_is_retried(hermit, chat):
    chat.faults.append(("send", ConnectionResetError()))
    await ask(hermit, chat)
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
