"""Work that could hold the event loop, while people on another bot keep asking questions."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from benchmarks.relay.fakes import MARKER, Fakes
from benchmarks.wide.answers import MARKDOWN
from benchmarks.wide.rig import PATIENCE, Rig, rig
from channel_plugins.telegram.markup import MAX_LENGTH
from hermit.sdk.markup.parts import MAX_GROWTH, SPARE_PARTS
from hermit.sdk.testing import until
from tests.fakes.telegram import FakeTelegram
from tests.sdk.markup.shapes import SHAPES

LONGEST_WAIT = 0.5
PICTURE = b"\xff\xd8\xff\xe0" + bytes(20_000)
AGENT = """
import asyncio
import time


async def run(request):
    if "block" in request.text:
        {block}
    yield request.text.replace("mark", "done")
"""
BLOCKS = {
    "sleeps": "time.sleep(600)",
    "spins": "while True: pass",
    "awaits_and_sleeps": "await asyncio.sleep(0); time.sleep(600)",
    "fills_its_pool": "await asyncio.to_thread(time.sleep, 600)",
}
BLOCKED_CHATS = 10
TIMEOUT_SECONDS = 5


class Others:
    """Each sends a small picture to another agent, and gets 500 characters of Markdown."""

    def __init__(self, telegram: FakeTelegram) -> None:
        self._telegram = telegram
        self._users = itertools.count(1000)

    async def ask(self) -> float:
        telegram, user, began = self._telegram, next(self._users), time.monotonic()
        telegram.say("What is this?", user=user, photo=telegram.photo(PICTURE))
        await until(lambda: telegram.shown(user), PATIENCE)
        return time.monotonic() - began

    async def during(self, load: Awaitable[object]) -> dict[str, object]:
        work, began, asks = asyncio.ensure_future(load), time.monotonic(), []
        while not work.done():
            asks.append(asyncio.create_task(self.ask()))
            await asyncio.wait([work], timeout=0.1)
        seconds, waits = time.monotonic() - began, sorted(await asyncio.gather(*asks))
        await work
        return {
            "seconds": round(seconds, 1),
            "other_chats": len(waits),
            "their_median_wait": round(waits[len(waits) // 2], 3),
            "their_longest_wait": round(waits[-1], 3),
            "holds": waits[-1] < LONGEST_WAIT,
        }


@asynccontextmanager
async def _with_others(scaled: bool) -> AsyncIterator[tuple[Rig, Others]]:
    async with (
        Fakes() as their_model,
        FakeTelegram() as telegram,
        rig(scaled, prepare=_write_agents) as hermit,
    ):
        await hermit.add_relay()
        their_model.model.text = MARKDOWN
        gateway, others = hermit.gateway, Others(telegram)
        await asyncio.to_thread(gateway.add_agent, their_model, agentId="others")
        config = telegram.config(mode="webhook")
        await asyncio.to_thread(gateway.add_channel, "telegram", "others", **config)
        await others.ask()
        assert "image_url" in str(their_model.model.calls[0].params)
        yield hermit, others


def _write_agents(home: Path) -> None:
    (home / "agents").mkdir()
    for name, block in BLOCKS.items():
        (home / "agents" / f"{name}.py").write_text(AGENT.format(block=block))


async def _answers(scaled: bool, texts: list[str]) -> dict[str, object]:
    """Each goes to a chat of its own, and they all end at about the same moment."""
    async with _with_others(scaled) as (hermit, others):
        model, telegram = hermit.fakes.model, hermit.fakes.telegram
        asks = [telegram.say(chat) for chat in range(2, len(texts) + 2)]
        by_marker = {str(ask.number): text for ask, text in zip(asks, texts, strict=True)}
        model.text = lambda body: f"\n\n{by_marker[MARKER.findall(str(body))[-1]]}\n\n"
        model.chunk_delay = 0.05
        answered = asyncio.gather(*(ask.done.wait() for ask in asks))
        figures = await others.during(asyncio.wait_for(answered, 2 * PATIENCE))
        sent = [len(telegram.visible(ask.chat_id)) for ask in asks]
        least = [math.ceil(len(text) / MAX_LENGTH) for text in texts]
        bounded = all(a <= SPARE_PARTS + MAX_GROWTH * b for a, b in zip(sent, least, strict=True))
        return {
            "messages": sum(sent),
            "messages_that_plain_text_would_take": sum(least),
            "megabytes_afterwards": round(hermit.rss_mb()),
            **figures,
            "holds": figures["holds"] and bounded,
        }


def _ordinary(length: int) -> str:
    return MARKDOWN * (length // len(MARKDOWN))


async def long_answers(scaled: bool) -> dict[str, object]:
    return await _answers(scaled, [_ordinary(9000)] * 100)


async def awkward_markdown(scaled: bool) -> dict[str, object]:
    texts = [shape(length) for shape in SHAPES.values() for length in (900, 9900)]
    texts += [shape(99_000) for shape in list(SHAPES.values())[::3]]
    return await _answers(scaled, texts)


async def huge_answers(scaled: bool) -> dict[str, object]:
    return await _answers(scaled, [_ordinary(300_000)] * 8)


async def blocking_agents(scaled: bool) -> dict[str, object]:
    """Ten chats block each agent until their time is up, and one is stopped before that."""
    async with _with_others(scaled) as (hermit, others):
        telegram, gateway = hermit.fakes.telegram, hermit.gateway
        tokens = {name: f"{2000 + n}:{'token' * 7}" for n, name in enumerate(BLOCKS)}
        for name, token in tokens.items():
            agent = name.replace("_", "-")
            fields = {"backend": name, "config": {}, "timeoutSeconds": TIMEOUT_SECONDS}
            await hermit.add_agent(agentId=agent, **fields)
            await asyncio.to_thread(gateway.add_telegram, hermit.fakes, token=token, agent=agent)
            await telegram.answered(telegram.say(99, token=token))
        took: dict[str, float] = {}

        async def timed(title: str, chat: int, token: str, text: str) -> None:
            began = time.monotonic()
            # Without the marker that `say` adds, after which a command would be none.
            telegram.say(chat, token=token).update["message"]["text"] = text
            await until(partial(telegram.visible, chat, token), PATIENCE, title)
            took[title] = round(max(time.monotonic() - began, took.get(title, 0)), 3)

        async def block(name: str, token: str) -> None:
            telegram.say(1, "block", token)
            chats = range(2, BLOCKED_CHATS + 1)
            ended = asyncio.gather(*(timed("timeout", n, token, "block") for n in chats))
            await asyncio.sleep(1)
            if name == "sleeps":
                await timed("same_agent_other_chat", 50, token, "Hello")
            await timed("stop", 1, token, "/stop")
            await ended

        figures = await others.during(asyncio.gather(*itertools.starmap(block, tokens.items())))
        prompt = max(took["stop"], took["same_agent_other_chat"]) < 1
        figures["holds"] = figures["holds"] and prompt and took["timeout"] < TIMEOUT_SECONDS + 2
        return {f"seconds_for_{title}": value for title, value in took.items()} | figures


LOADS = [long_answers, awkward_markdown, huge_answers, blocking_agents]
