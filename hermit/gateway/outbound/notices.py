"""A word to the sender about a turn that has not ended. It never holds the turn up for long."""

import asyncio
from contextlib import suppress

from hermit.gateway.claim import Claim
from hermit.gateway.outbound import calls
from hermit.sdk import ChannelHandle, Refused
from hermit.sdk.markup import render

SECONDS = 10.0


async def send(claim: Claim, what: str, text: str, tag: str) -> bool:
    """False if the platform's pace left no time to try."""
    tried = False

    async def call(handle: ChannelHandle) -> None:
        nonlocal tried
        tried = True
        if handle.send:
            await handle.send(claim.outgoing(render(text, handle.text)[0], tag=tag))

    with suppress(Refused, calls.PluginFailed, TimeoutError):
        async with asyncio.timeout(SECONDS):
            await calls.make(claim, what, call)
    claim.progress.failing_since = None
    return tried
