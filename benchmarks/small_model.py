"""A long chat with a real model that has a small window: `python -m benchmarks.small_model URL`.

Start the server first, for example `llama-server -m MODEL.gguf -c 2048 -n 24 -np 1`, and give its
base URL. Each backend holds one chat through a real Hermit and a fake Telegram, with a document
that fits the window and one that does not. It exits with 1 if a turn fails, or the model shows no
sign of having read a document.
"""

import argparse
import asyncio
import re
import sys
from typing import Any

from benchmarks.relay.gateway import Gateway
from benchmarks.wide.rig import rig
from tests.fakes.telegram import FakeTelegram

ROWS = "".join(f"Shelf {number},{number * 7} boxes of nails\n" for number in range(600))
DOCUMENTS = {
    3: ("note.txt", "text/plain", "The office cat is called Marzipan.", "What is the cat called?"),
    25: ("stock.csv", "text/csv", f"Place,Stock\n{ROWS}", "What is in the boxes?"),
}
"""By turn: the name, the media type, the content and the question."""
ANSWERS = {3: "marzipan", 25: "nails"}
FOLLOW_UPS = {4: "Say the cat's name again.", 26: "What did that list hold?"}
PASTE = ROWS[:1200]


def post(telegram: FakeTelegram, number: int) -> None:
    if number in DOCUMENTS:
        name, media_type, content, question = DOCUMENTS[number]
        file = telegram.file(content.encode(), file_name=name, mime_type=media_type)
        telegram.say(question, document=file)
    elif number % 10 == 0:
        telegram.say(f"{PASTE}\nWhat is this list about?")
    else:
        telegram.say(FOLLOW_UPS.get(number, f"Describe the number {number}."))


async def ended(gateway: Gateway, agent: str, count: int) -> list[Any]:
    """The turns, oldest first, once there are this many and the last has ended."""
    path = f"/api/agents/{agent}/turns?limit=1000"
    while True:
        _, turns = await asyncio.to_thread(gateway.call, "GET", path)
        if len(turns) >= count and turns[0]["finishedAt"]:
            return list(reversed(turns))
        await asyncio.sleep(0.3)


async def chat(gateway: Gateway, backend: str, url: str, count: int, bot_id: int) -> bool:
    config = {"base_url": url, "model": "any", "instructions": "Answer in one sentence."}
    agent = {"agentId": backend, "backend": backend, "config": config, "access": "public"}
    async with FakeTelegram(bot_id) as telegram:
        await asyncio.to_thread(gateway.create, "/api/agents", agent | {"senderRateLimit": 0})
        await asyncio.to_thread(gateway.add_channel, "telegram", backend, **telegram.config())
        for number in range(1, count + 1):
            post(telegram, number)
            turns = await ended(gateway, backend, number)
    return report(backend, turns)


def report(backend: str, turns: list[Any]) -> bool:
    failures = [turn["reason"] for turn in turns if turn["status"] != "answered"]
    steps = [step for turn in turns for step in turn["timeline"]]
    again = sum(step["step"] == "retrying" for step in steps)
    largest = max(map(int, re.findall(r"(\d+) tokens in", str(steps))), default=0)
    print(
        f"{backend}: {len(turns) - len(failures)} of {len(turns)} answered", *failures, sep="\n  "
    )
    print(f"  {again} calls made again; the largest prompt had {largest} tokens")
    replies = {number: turn["reply"] for number, turn in enumerate(turns, 1)}
    for number in sorted({*DOCUMENTS, *FOLLOW_UPS} & replies.keys()):
        print(f"  turn {number}: {replies[number]!r}", flush=True)
    read = all(word in replies.get(number, word).lower() for number, word in ANSWERS.items())
    return read and not failures


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--turns", type=int, default=50)
    parser.add_argument("--backends", nargs="+", default=["openai", "assistant"])
    given = parser.parse_args()
    async with rig() as running:
        held = [
            await chat(running.gateway, backend, given.url, given.turns, bot_id)
            for bot_id, backend in enumerate(given.backends, 7_000_001)
        ]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
