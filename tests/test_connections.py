"""Requests that arrive slowly, and connections that send none."""

import asyncio

import pytest

from hermit import connections
from hermit.sdk import Response
from hermit.sdk.testing import until

HEALTH = b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
async def send(hermit):
    """Opens a connection with these bytes, and gives its reader and writer."""
    writers = []

    async def opened(data):
        reader, writer = await asyncio.open_connection("127.0.0.1", hermit.port)
        writers.append(writer)
        writer.write(data)
        return reader, writer

    yield opened
    for writer in writers:
        writer.close()


@pytest.fixture
async def hook(hermit, chat):
    async def events(request):
        await chat.called("hook", len(request.body))
        return Response(204)

    chat.options["routes"] = {"POST /events": events}
    await hermit.add_agent()
    return (await hermit.add_channel("chat"))["webhookUrl"].removeprefix(hermit.url)


@pytest.fixture
def intake(hermit):
    return hermit._server.config.http.args[0]


def post(path, size, sent):
    return f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n{' ' * sent}".encode()


async def test_a_request_has_a_deadline(send, hook, chat, intake, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.2)
    paths = (hook, "/api/agents", "/sign-in", "/api/agents/bot/sessions/a/messages")
    late = [await send(post(path, 100, 10)) for path in paths] + [await send(b"GET / HT")]
    silent = [await send(b""), await send(b"\r\n")]
    for reader, _ in late:
        assert (await reader.read()).startswith(b"HTTP/1.1 408 ")
    for reader, _ in silent:
        assert await reader.read() == b""
    assert not chat.calls and intake._unfinished == 0


@pytest.mark.parametrize("first", [post("/hooks/none/a", 2, 1), HEALTH])
async def test_bytes_after_an_answer_do_not_keep_a_connection(send, monkeypatch, first):
    reader, writer = await send(first)
    await reader.readuntil(b"\r\n\r\n")
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.01)
    writer.write(b"\n")
    assert b"HTTP" not in await reader.read()


async def test_a_slow_answer_has_no_deadline_and_gives_way_to_nobody(send, hook, chat, intake):
    chat.faults.append(("hook", gate := asyncio.Event()))
    reader, writer = await send(post(hook, 2, 1))
    await until(lambda: intake._unfinished)
    [connection] = [each for each in intake._waiting if each.size]
    writer.write(b" ")
    await until(lambda: chat.calls)
    assert connection._timer is None and connection not in intake._waiting
    gate.set()
    assert (await reader.readline()).startswith(b"HTTP/1.1 204 ")


async def test_headers_have_a_limit(send):
    reader, _ = await send(b"GET / HTTP/1.1\r\nX: " + b"a" * connections.HEAD_BYTES)
    assert (await reader.readline()).startswith(b"HTTP/1.1 431 ")


async def test_a_stalled_body_gives_way_to_a_prompt_one(send, hook, chat, intake, monkeypatch):
    monkeypatch.setattr(connections, "UNFINISHED_BYTES", 10_000)
    stalled, _ = await send(post(hook, 9000, 6000))
    await until(lambda: intake._unfinished > 6000)
    prompt, writer = await send(post(hook, 9000, 6000))
    assert (await stalled.read()).startswith(b"HTTP/1.1 503 ")
    writer.write(b" " * 3000)
    assert (await prompt.readline()).startswith(b"HTTP/1.1 204 ")
    assert chat.calls == [("hook", 9000)] and intake._unfinished == 0


async def test_large_bodies_are_read_in_turn_and_a_small_one_does_not_wait(
    send, hook, chat, intake, monkeypatch
):
    monkeypatch.setattr(connections, "RESUMED_PER_PASS", 0)
    large = [await send(post(hook, 1_000_000, 1_000_000)) for _ in range(3)]
    await until(lambda: len(intake._paused) == 3)
    reader, _ = await send(post(hook, 10, 10))
    assert b" 204 " in await reader.readline() and chat.calls == [("hook", 10)]
    monkeypatch.setattr(connections, "RESUMED_PER_PASS", 1)
    for reader, _ in large:
        assert b" 204 " in await reader.readline()
    assert chat.calls[1:] == [("hook", 1_000_000)] * 3


async def test_the_longest_idle_connection_gives_way(send, intake):
    await until(lambda: not intake._waiting)
    intake._most_waiting = 2
    answered, _ = await send(HEALTH)
    await answered.readuntil(b'"ok"}')
    await send(b"")
    newest, writer = await send(b"")
    assert await answered.read() == b""
    writer.write(HEALTH)
    assert (await newest.readline()).startswith(b"HTTP/1.1 200 ")


async def test_a_client_that_does_not_read_gives_way(hermit, chat, send, intake):
    async def large(request):
        async def chunks():
            try:
                for _ in range(1000):
                    yield bytes(100_000)
            finally:
                ended.set()

        return Response(200, chunks())

    chat.options["routes"], ended = {"GET /large": large}, asyncio.Event()
    await hermit.add_agent()
    path = (await hermit.add_channel("chat"))["webhookUrl"].removeprefix(hermit.url)
    await send(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
    await until(lambda: any(each.flow.write_paused for each in intake._waiting))
    intake._most_waiting = 1
    while not ended.is_set():
        reader, _ = await send(HEALTH)
        await reader.readline()
