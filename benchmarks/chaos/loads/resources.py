"""Too little memory, disk or luck: large pictures, slow bodies, a full disk and dead tasks."""

import asyncio
import os
import shutil
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import redis
from aiohttp import web

from benchmarks.relay.fakes import MARKER, TOKEN, Ask
from benchmarks.relay.process import allow_many_connections
from benchmarks.wide.rig import Rig, rig
from hermit.sdk.testing import FakeServer

MB = 1_000_000
PICTURES, PICTURE_BYTES, SMALL_BYTES = 50, 20 * MB, 100_000
BODIES, BODY_SECONDS = 2000, 30
MOST_MB, LONGEST_WAIT = 400, 1.0
BLOCK = os.urandom(SMALL_BYTES)

LATE_PLUGIN = """
import asyncio
from hermit.sdk import ChannelConfig, ChannelHandle, ChannelManifest

starts = []

async def start(config, ctx):
    starts.append(ctx)
    if len(starts) == 1:
        await asyncio.Future()
    return ChannelHandle()

manifest = ChannelManifest(
    manifest_version=1, key="late", namespace="late", display_name="Late",
    config_model=ChannelConfig, start=start,
)
"""


class Files(FakeServer):
    """The relay's Telegram with files, an agent that keeps no request, and a webhook for alerts."""

    def __init__(self, hermit: Rig) -> None:
        self._telegram = hermit.fakes.telegram
        self.request_sizes: dict[int, int] = {}
        self.alerts: list[str] = []

    def send(self, chat: int, size: int, tell_size: bool = True) -> Ask:
        photo = {"file_id": str(size), "width": 1, "file_size": size if tell_size else None}
        return self._telegram.say(chat, photo=[photo])

    def arrived(self, ask: Ask, size: int) -> bool:
        return bool(ask.answered_at) and self.request_sizes[ask.number] > size * 4 / 3

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.path.endswith("/getFile"):
            path = (await request.json())["file_id"]
            return web.json_response({"ok": True, "result": {"file_path": path}})
        if request.path.startswith("/file/"):
            return await self._download(request, int(request.path.rpartition("/")[2]))
        if request.path.startswith("/agent"):
            return await self._answer(request)
        if request.path == "/alerts":
            self.alerts.append((await request.json())["type"])
            return web.Response()
        return await self._telegram.handle(request)

    async def _download(self, request: web.Request, size: int) -> web.StreamResponse:
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            for _ in range(size // len(BLOCK)):
                await response.write(BLOCK)
                await asyncio.sleep(0)
        return response

    async def _answer(self, request: web.Request) -> web.Response:
        head, size = b"", 0
        async for chunk in request.content.iter_any():
            head, size = head + chunk[: 2000 - len(head)], size + len(chunk)
        number = int(MARKER.findall(head.decode())[0])
        self.request_sizes[number], text = size, f"done{number}x"
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        return web.json_response({"text": text, "choices": [choice]})


@asynccontextmanager
async def _with_files(hermit: Rig, backend: str = "openai") -> AsyncIterator[Files]:
    async with Files(hermit) as files:
        url = f"{files.url}/agent"
        configs = {
            "openai": {"base_url": url, "model": "any"},
            "http": {"url": url, "secret": "any"},
        }
        await hermit.add_agent(backend=backend, config=configs[backend])
        channel = {"bot_token": TOKEN, "api_base": files.url, "mode": "webhook"}
        await asyncio.to_thread(hermit.gateway.add_channel, "telegram", **channel)
        await hermit.fakes.telegram.answered(files.send(1, SMALL_BYTES))
        yield files


async def _slowest(asks: Callable[[int], list[Ask]], hermit: Rig, load: Awaitable[object]) -> float:
    """Other chats write five times a second for as long as the load lasts."""
    running, asked = asyncio.ensure_future(load), []
    while not running.done():
        asked += asks(100_000 + len(asked))
        await asyncio.wait([running], timeout=0.2)
    await running
    await hermit.run.until(lambda: all(ask.answered_at for ask in asked), 30)
    return round(max((ask.answered_at or float("inf")) - ask.offered_at for ask in asked), 2)


def _peak_mb(hermit: Rig) -> int:
    return round(max(process.peak_mb() for process in hermit.processes))


async def _get(hermit: Rig, path: str) -> tuple[int, object]:
    return await asyncio.to_thread(hermit.gateway.call, "GET", path)


async def _seconds_until(check: Callable[[], Awaitable[bool]], most: float) -> float | None:
    began = time.monotonic()
    while not await check():
        if time.monotonic() - began > most:
            return None
        await asyncio.sleep(0.1)
    return round(time.monotonic() - began, 1)


def _health_is(hermit: Rig, status: str, most: float) -> Awaitable[float | None]:
    async def check() -> bool:
        return (await _get(hermit, "/health"))[1]["status"] == status

    return _seconds_until(check, most)


def _channel_is(hermit: Rig, status: str, most: float) -> Awaitable[float | None]:
    async def check() -> bool:
        code, rows = await _get(hermit, "/api/agents/relay/channels")
        return code == 200 and all(row["runtimeStatus"] == status for row in rows)

    return _seconds_until(check, most)


async def pictures(scaled: bool, backend: str = "openai") -> dict[str, object]:
    """Of every other picture the platform tells no size."""
    async with rig(scaled) as hermit, _with_files(hermit, backend) as files:
        began, say = time.monotonic(), hermit.fakes.telegram.say
        large = [files.send(10 + n, PICTURE_BYTES, n % 2 == 0) for n in range(PICTURES)]
        wait = await _slowest(
            lambda chat: [say(chat), files.send(chat + 1, SMALL_BYTES)],
            hermit,
            hermit.run.until(lambda: all(ask.answered_at for ask in large), 120),
        )
        answered, peak = sum(files.arrived(ask, PICTURE_BYTES) for ask in large), _peak_mb(hermit)
        return {
            "answered_with_their_picture": f"{answered} of {PICTURES}",
            "seconds": round(time.monotonic() - began, 1),
            "largest_process_MB": peak,
            "longest_wait_of_other_chats_s": wait,
            "holds": answered == PICTURES and peak < MOST_MB and wait < LONGEST_WAIT,
        }


async def pictures_read_whole(scaled: bool) -> dict[str, object]:
    """A request that is signed has its pictures in memory, as with most backends."""
    return await pictures(scaled, "http")


async def _trickle(url: str, opening: bytes) -> float:
    """Sends a byte a second after the opening. Gives the seconds until Hermit closed it."""
    address, began = urlsplit(url), time.monotonic()
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(f"POST {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\n".encode())
    writer.write(opening)
    closed = asyncio.ensure_future(reader.read())
    while not closed.done() and time.monotonic() - began < 2 * BODY_SECONDS:
        writer.write(b" ")
        await asyncio.wait([closed], timeout=1)
    writer.transport.abort()
    await asyncio.gather(closed, return_exceptions=True)
    return time.monotonic() - began


async def trickled_bodies(scaled: bool) -> dict[str, object]:
    """With no secret: bodies with 1 MB sent, mostly to a webhook, and some empty ones and heads."""
    allow_many_connections()
    async with rig(scaled) as hermit:
        await hermit.add_relay()
        telegram, head = hermit.fakes.telegram, b"Content-Length: 1048000\r\n\r\n"
        hook, body = telegram.bot().webhook_url, head + b" " * MB

        async def load() -> None:
            slow = [(hook, body)] * BODIES + [(f"{hermit.gateway.url}/api/agents", body)] * 200
            slow += [(hook, head), (hook, b"X-Slow: a")] * 200
            tasks = []
            for each in slow:
                tasks.append(asyncio.create_task(_trickle(*each)))
                await asyncio.sleep(0)  # The fakes that time the others share this loop.
            lives.extend(await asyncio.gather(*tasks))

        lives: list[float] = []
        wait = await _slowest(
            lambda chat: [telegram.say(chat), telegram.say(chat + 1, padding=" " * (MB // 2))],
            hermit,
            load(),
        )
        peak = _peak_mb(hermit)
        return {
            "longest_open_s": round(max(lives), 1),
            "largest_process_MB": peak,
            "longest_wait_of_other_chats_s": wait,
            "holds": max(lives) < BODY_SECONDS + 5 and peak < MOST_MB and wait < LONGEST_WAIT,
        }


def _mount_small_disk(home: Path) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", home], check=True)


def _fill(path: Path, leaving: int) -> None:
    with suppress(OSError), path.open("ab") as file:  # Hermit may take a last block first.
        file.write(bytes(shutil.disk_usage(path.parent).free - leaving))


@contextmanager
def _full_database(hermit: Rig, filler: Path):
    """A hosted PostgreSQL whose disk is full turns read-only."""

    def read_only(value: str) -> None:
        options = "-c default_transaction_read_only=off"
        with psycopg.connect(url, autocommit=True, options=options) as connection:
            connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
            connection.execute("SELECT pg_reload_conf()")

    _fill(filler, 0)
    if url := hermit.gateway.env.get("HERMIT_DATABASE_URL"):
        read_only("on")
    yield
    filler.unlink()
    if url:
        read_only("off")


async def full_disk(scaled: bool) -> dict[str, object]:
    """It mounts a small file system, so it needs root."""
    async with rig(scaled, prepare=_mount_small_disk) as hermit:
        home = Path(hermit.gateway.env["HERMIT_HOME"])
        try:
            async with _with_files(hermit) as files:
                return await _fill_and_free(hermit, files, home)
        finally:
            subprocess.run(["umount", "--lazy", home], check=True)


async def _fill_and_free(hermit: Rig, files: Files, home: Path) -> dict[str, object]:
    telegram, filler = hermit.fakes.telegram, home / "filler"
    alerts = {"webhookUrl": f"{files.url}/alerts"}
    await asyncio.to_thread(hermit.gateway.call, "PATCH", "/api/settings/alerts", alerts)
    _fill(filler, 10 * MB)
    stored = set(home.glob("files/*/*"))
    answered = await telegram.answered(files.send(2, PICTURE_BYTES))
    [turn] = (await _get(hermit, "/api/agents/relay/turns?limit=1"))[1]
    has_reason = "no room" in str(turn["timeline"])
    left = set(home.glob("files/*/*")) - stored
    answered &= await telegram.answered(telegram.say(3))

    with _full_database(hermit, filler):
        meanwhile = [telegram.say(chat) for chat in range(10, 60)]
        times = {
            "health_fails_after_s": await _health_is(hermit, "failing", 10),
            "channel_is_retrying_after_s": await _channel_is(hermit, "retrying", 10),
        }
        await hermit.run.until(lambda: files.alerts, 45)
        alerted = "hermit.failing" in files.alerts
    times["health_recovers_after_s"] = await _health_is(hermit, "ok", 20)
    times["channel_recovers_after_s"] = await _channel_is(hermit, "connected", 10)
    await hermit.run.until(lambda: all(ask.answered_at for ask in meanwhile), 30)
    once = sum(telegram.copies(ask) == 1 for ask in meanwhile)
    went_on = answered and has_reason and not left
    return {
        "with_10_MB_free_goes_on_with_a_reason": answered and has_reason,
        "partial_files": len(left),
        **times,
        "alerted_while_full": alerted,
        "answered_once_afterwards": f"{once} of {len(meanwhile)}",
        "holds": went_on and alerted and None not in times.values() and once == len(meanwhile),
    }


def _add_late_plugin(home: Path) -> None:
    (home / "channels").mkdir()
    (home / "channels/late.py").write_text(LATE_PLUGIN)


async def dead_tasks(scaled: bool) -> dict[str, object]:
    """A plugin's first start hangs. Scaled out, a message that is not JSON ends Celery's thread."""
    async with rig(scaled, prepare=_add_late_plugin) as hermit:
        await hermit.add_relay()
        await asyncio.to_thread(hermit.gateway.add_channel, "late")
        times = {"late_plugin_connects_after_s": await _channel_is(hermit, "connected", 25)}
        if scaled:
            with redis.Redis.from_url(hermit.gateway.env["HERMIT_REDIS_URL"]) as broker:
                broker.lpush("hermit", "not JSON")
                times["health_tells_of_the_worker_after_s"] = await _health_is(
                    hermit, "degraded", 15
                )
                times["health_recovers_after_s"] = await _health_is(hermit, "ok", 20)
                for chat in range(2, 12):
                    await hermit.exchange(chat)
                # A sweep would find the turns too, but only a consumer empties the queue.
                times["wake_ups_are_taken_after_s"] = await _seconds_until(
                    lambda: asyncio.to_thread(lambda: not broker.llen("hermit")), 5
                )
        return {**times, "holds": None not in times.values()}


LOADS = [pictures, pictures_read_whole, trickled_bodies, full_disk, dead_tasks]
