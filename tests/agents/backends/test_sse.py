import asyncio

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from agents.backends import sse
from agents.backends.sse import EventBatches

STREAM = (
    "\ufeffdata: é\r\n\r\n: comment\n\nevent: x\nid: 1\ndata:two\ndata: lines\n\n"
    "data: a\r\ndata: b\rdata: c\r\rdata: last\r"
).encode()


class Chunks:
    """A response, and its content."""

    connection = None

    def __init__(self, size, stream=STREAM):
        self.content = self
        self._chunks = (stream[at : at + size] for at in range(0, len(stream), size))

    def read_nowait(self):
        return b""

    async def readany(self):
        return next(self._chunks, b"")


async def test_events_are_the_same_however_the_bytes_arrive():
    for size in range(1, len(STREAM) + 1):
        events = [data async for batch in EventBatches(Chunks(size)) for data in batch]
        assert events == ["é".encode(), b"two\nlines", b"a\nb\nc", b"last"], size


async def test_events_of_one_line_are_the_same_among_any_other_lines():
    for other in (b"", b"\n", b"id: 7\n", b": ping\n\n", b"event: data:\n"):
        stream = b"data: a data: b \n\ndata:\n\n%bdata:c\n\n" % other
        for size in range(1, len(stream) + 1):
            events = [data async for batch in EventBatches(Chunks(size, stream)) for data in batch]
            assert events == [b"a data: b", b"", b"c"], (other, size)


async def test_a_trickle_is_read_in_gulps_and_leaves_its_connection_usable(monkeypatch):
    monkeypatch.setattr(sse, "GATHER_SECONDS", 0.001)
    ticks, peers, requests = [], set(), asyncio.Queue()
    tick = sse._Paused._tick
    monkeypatch.setattr(sse._Paused, "_tick", lambda paused: ticks.append(tick(paused)))

    async def stream(request):
        peers.add(request.transport)
        await (response := web.StreamResponse()).prepare(request)
        while (data := await requests.get()) is not None:
            await response.write(b"data: %d\n\n" % data)
        return response

    app = web.Application()
    app.router.add_get("/", stream)
    async with TestClient(TestServer(app)) as client:
        for _ in range(2):
            ticks.clear()
            events = []
            requests.put_nowait(0)
            async for batch in EventBatches(await client.get("/")):
                events += map(int, batch)
                requests.put_nowait(len(events) if len(ticks) < 5 else None)
            assert events == list(range(len(events)))
    assert len(peers) == 1
