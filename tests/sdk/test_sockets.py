import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import WSMsgType, web

from hermit.sdk import Http, RetryLater, SocketClosed, open_socket
from hermit.sdk.http import open_session
from hermit.sdk.testing import FakeContext, FakeServer, until


class Platform(FakeServer):
    """Leaves the socket to the test."""

    async def handle(self, request):
        if request.path != "/socket":
            return web.Response(status=403)
        self.socket, self.transport = web.WebSocketResponse(autoping=False), request.transport
        await self.socket.prepare(request)
        return await asyncio.Future()


@pytest.fixture
async def ctx():
    async with open_session() as session:
        yield FakeContext(Http(session))


@asynccontextmanager
async def connected(ctx, **options):
    async with (
        Platform() as platform,
        open_socket(ctx, f"{platform.url}/socket", **options) as socket,
    ):
        yield platform, socket
        platform.transport.close()


async def test_frames_pass_both_ways_as_text_or_bytes(ctx):
    async with connected(ctx) as (platform, socket):
        await socket.send({"text": "é"})
        await socket.send(b"\xff")
        assert await platform.socket.receive_str() == '{"text":"é"}'
        assert await platform.socket.receive_bytes() == b"\xff"
        await platform.socket.send_str("")
        await platform.socket.send_bytes(b"\xfe")
        assert [await socket.receive(), await socket.receive()] == ["", b"\xfe"]


async def test_what_is_not_a_json_object_is_skipped_with_a_notice(ctx):
    async with connected(ctx) as (platform, socket):
        for frame in ("{", '[["a", 1]]', "null", '{"a": 2}'):
            await platform.socket.send_str(frame)
        assert await socket.receive_json() == {"a": 2}
    assert len(ctx.notices) == 3


async def test_a_ping_is_answered_and_is_a_sign_of_life(ctx):
    signs = []
    async with connected(ctx, alive=lambda: signs.append(1)) as (platform, socket):
        await platform.socket.ping(b"7")
        await platform.socket.send_str("after")
        assert await socket.receive() == "after" and len(signs) == 1
        answer = await platform.socket.receive()
        assert (answer.type, answer.data) == (WSMsgType.PONG, b"7")


async def test_its_own_pings_are_signs_of_life_only_once_answered(ctx):
    signs, options = [], {"ping_seconds": 0.001, "alive": lambda: signs.append(1)}
    async with connected(ctx, **options) as (platform, socket):
        for _ in range(2):
            assert (await platform.socket.receive()).type is WSMsgType.PING
        await platform.socket.pong()
        await platform.socket.send_str("after")
        assert await socket.receive() == "after" and len(signs) == 1


async def test_a_close_names_its_code_and_a_later_send_does_nothing(ctx):
    async with connected(ctx) as (platform, socket):
        closing = asyncio.create_task(platform.socket.close(code=4008))
        with pytest.raises(SocketClosed, match="4008") as raised:
            await socket.receive_json()
        await socket.send({"late": True})
        await closing
    assert raised.value.code == 4008 and isinstance(raised.value, RetryLater)


async def test_a_dropped_connection_has_no_code(ctx):
    async with connected(ctx) as (platform, socket):
        platform.transport.abort()
        with pytest.raises(SocketClosed) as raised:
            await socket.receive()
    assert raised.value.code is None


async def test_a_refused_handshake_is_retried_and_shows_no_ticket(ctx):
    async with Platform() as platform:
        with pytest.raises(RetryLater, match="403") as raised:
            async with open_socket(ctx, f"{platform.url}/other?ticket=secret"):
                pass
    assert "secret" not in str(raised.value)


async def test_cancelling_closes_the_socket_and_ends_the_pings(ctx):
    async def listen():
        async with open_socket(ctx, f"{platform.url}/socket", ping_seconds=60) as socket:
            opened.set()
            await socket.receive()

    def pinging():
        return [it for it in asyncio.all_tasks() if it.get_coro().__name__ == "_ping"]

    async with Platform() as platform:
        opened, listening = asyncio.Event(), asyncio.create_task(listen())
        await opened.wait()
        await until(pinging)
        closed = asyncio.create_task(platform.socket.receive())
        listening.cancel()
        await asyncio.wait([listening])
        assert listening.cancelled() and not pinging()
        assert (await closed).type is WSMsgType.CLOSE
