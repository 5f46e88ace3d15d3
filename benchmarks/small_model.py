"""A long chat with a real model that has a small window: `python -m benchmarks.small_model URL`.

Start the server first, for example `llama-server -m MODEL.gguf -c 2048 -n 24 -np 1`, and give its
base URL. Each backend holds one chat through a real Hermit. It exits with 1 if a turn fails.
"""

import argparse
import asyncio
import sys
from typing import Any

from benchmarks.relay.gateway import Gateway
from benchmarks.wide.rig import rig

SHELVES = " ".join(f"Shelf {number} holds {number * 7} boxes of nails." for number in range(120))
PASTE = SHELVES[:1500]
TOO_LONG = SHELVES * 3


def chat(gateway: Gateway, backend: str, url: str, turns: int) -> bool:
    config = {"base_url": url, "model": "any", "instructions": "Answer in one sentence."}
    agent = {"agentId": backend, "backend": backend, "config": config, "senderRateLimit": 0}
    gateway.create("/api/agents", agent)
    gateway.create(f"/api/agents/{backend}/channels", {"namespace": "bench"})

    def say(text: str) -> Any:
        path = f"/api/agents/{backend}/sessions/bench:one/messages?wait=true"
        return gateway.call("POST", path, {"text": text})[1]

    outcomes = [
        say(
            f"{PASTE}\nWhat is this list about?"
            if number % 10 == 3
            else f"Describe the number {number}."
        )
        for number in range(turns)
    ]
    _, stored = gateway.call("GET", f"/api/agents/{backend}/turns?limit=1000")
    again = [turn for turn in stored if "retrying" in [step["step"] for step in turn["timeline"]]]
    failures = [outcome["reason"] for outcome in outcomes if outcome["status"] != "answered"]
    print(f"{backend}: {turns - len(failures)} of {turns} answered; {len(again)} asked again")
    print(f"  the last: {outcomes[-1]['text']!r}", *failures, sep="\n  ")
    refused = say(TOO_LONG)
    print(f"  a message over the window: {refused['text']!r}\n  {refused['reason']}", flush=True)
    return not failures


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--turns", type=int, default=50)
    parser.add_argument("--backends", nargs="+", default=["openai", "assistant"])
    given = parser.parse_args()
    async with rig() as running:
        held = [
            await asyncio.to_thread(chat, running.gateway, backend, given.url, given.turns)
            for backend in given.backends
        ]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
