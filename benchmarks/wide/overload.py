"""Ten times the messages that Hermit can answer, for one agent, while another is asked quietly."""

import asyncio
import json
import time
from urllib.parse import urlsplit

from benchmarks.relay import scenarios
from benchmarks.relay.fakes import CHUNKS, Ask
from benchmarks.wide.rig import Figure, Figures, Rig, rig

FACTOR, SECONDS, CONNECTIONS, CHATS = 10, 5, 1000, 20_000
SEATS, ANSWER_SECONDS = 100, 0.5
QUIET = "4000004:quietquietquietquietquietquietquiet"


async def _flood(hermit: Rig, rate: float) -> tuple[list[Ask], list[float]]:
    """Each message, and how long its acknowledgement took.

    An HTTP library would be slower than Hermit, so requests are written straight to sockets.
    """
    telegram, bot = hermit.fakes.telegram, hermit.fakes.telegram.bot()
    url, bot.webhook_url = urlsplit(bot.webhook_url), ""
    head = (
        f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Type: application/json\r\n"
        f"X-Telegram-Bot-Api-Secret-Token: {bot.secret_token}\r\nContent-Length: "
    ).encode()
    numbers, asks, waits = iter(range(round(rate * SECONDS))), [], []
    began = time.monotonic()

    async def post() -> None:
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        for number in numbers:
            await asyncio.sleep(began + number / rate - time.monotonic())
            asks.append(ask := telegram.say(10_000 + number % CHATS))
            body = json.dumps(ask.update).encode()
            writer.write(b"%b%d\r\n\r\n%b" % (head, len(body), body))
            answer = await reader.readuntil(b"\r\n\r\n")
            assert answer.startswith(b"HTTP/1.1 200"), answer
            waits.append(time.monotonic() - ask.offered_at)
        writer.close()

    await asyncio.gather(*(post() for _ in range(CONNECTIONS)))
    return asks, waits


async def overload(agent_is_full: bool = False) -> Figures:
    """Capacity is Hermit's own, with an instant model, or else the agent's."""
    async with rig() as hermit:
        telegram, quiet, memory = hermit.fakes.telegram, [], []
        seats = SEATS if agent_is_full else None
        await hermit.add_relay(maxConcurrentTurns=seats, joinMessages=False)
        await hermit.add_agent(agentId="quiet")
        await asyncio.to_thread(
            hermit.gateway.add_telegram, hermit.fakes, "webhook", QUIET, "quiet"
        )
        if agent_is_full:
            hermit.fakes.model.chunk_delay = ANSWER_SECONDS / CHUNKS
            capacity = SEATS / ANSWER_SECONDS
        else:
            capacity = (await scenarios.throughput(hermit.run))["replies_per_s"]
        yield Figure("Capacity, replies a second", capacity)

        async def watch() -> None:
            while True:
                quiet.append(telegram.say(len(quiet) + 1, token=QUIET))
                memory.append(hermit.rss_mb())
                hermit.forget()
                await asyncio.sleep(0.5)

        watching, began = asyncio.create_task(watch()), time.monotonic()
        asks, waits = await _flood(hermit, FACTOR * capacity)
        seconds, waiting = time.monotonic() - began, sum(not ask.answered_at for ask in asks)
        yield Figure("Messages in the flood", len(asks))
        yield Figure("Stored and acknowledged a second", len(asks) / seconds)
        yield Figure("Slowest acknowledgement, s", max(waits), 3)
        yield Figure("Backlog at its end", waiting)
        await hermit.run.until(lambda: all(ask.answered_at for ask in reversed(asks)), 300)
        watching.cancel()
        yield Figure("Time to drain, s", time.monotonic() - began - seconds)
        await hermit.run.until(lambda: all(ask.answered_at for ask in quiet), 10)
        wrong = sum(telegram.copies(ask) != 1 for ask in asks + quiet)
        yield Figure("Not answered exactly once", wrong, 0)
        yield Figure("The quiet agent's slowest reply, s", scenarios.durations(quiet)[-1], 3)
        yield Figure("Peak memory, MB", max(memory), 2 * memory[0])


def overloaded_agent() -> Figures:
    return overload(agent_is_full=True)
