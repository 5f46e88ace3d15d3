"""What previews are left in the chats when the database is killed under them."""

import asyncio
import tempfile
import time
from pathlib import Path

from benchmarks.chaos import platforms
from tests.support.cluster import Cluster
from tests.support.services import Postgres, Redis

KILLS, AT_ONCE = 3, 30
DOWN_SECONDS = 11
"""Longer than a lease, so the turns pass to other holders."""


async def stale_previews(scaled: bool) -> dict[str, object]:
    """Always scaled out. PostgreSQL dies while answers are about to be previewed, three times."""
    bot = platforms.Telegram(71, "polling")
    with Postgres(durable=True) as postgres, Redis() as redis, tempfile.TemporaryDirectory() as tmp:
        cluster = Cluster(Path(tmp), postgres.url, redis.url)
        async with platforms.Model() as model, bot.fake, cluster:
            api, *_ = await cluster.start(1, 2)
            await api.add_agent(backend="openai", config=model.config, senderRateLimit=0)
            await api.add_channel(bot.key, bot.config())
            for kill in range(KILLS):
                for chat in range(kill * AT_ONCE, (kill + 1) * AT_ONCE):
                    bot.say(chat, f"c{chat}m0 slow")
                    await asyncio.sleep(1 / AT_ONCE)
                await asyncio.to_thread(postgres.stop)
                await asyncio.sleep(DOWN_SECONDS)
                await asyncio.to_thread(postgres.start)
                await _until_answered(bot, chat + 1)
            await asyncio.sleep(3)
    texts = [post.text for post in bot.fake.posts.values()]
    answers = {text for text in texts if text.endswith("p1")}
    stale = sum(not text.endswith("p1") for text in texts)
    return {
        "answered": len(answers),
        "stale_previews": stale,
        "holds": len(answers) == KILLS * AT_ONCE and not stale,
    }


async def _until_answered(bot, chats):
    deadline = time.monotonic() + 40
    while time.monotonic() < deadline:
        if all(any(text.endswith("p1") for text in bot.shown(chat)) for chat in range(chats)):
            return
        await asyncio.sleep(0.2)


LOADS = (stale_previews,)
