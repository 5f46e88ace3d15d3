"""Tells the sender that their answer is delayed. It never holds the turn up for long."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from agents.progress import Delay
from hermit.gateway.claim import Claim
from hermit.gateway.outbound import calls
from hermit.sdk import ChannelHandle, Refused
from hermit.sdk.markup import render

SECONDS = 10.0


async def tell_of(claim: Claim, delay: Delay, text: str) -> None:
    """It stays untold if the platform's pace leaves no time to try."""

    @asynccontextmanager
    async def recorded_first() -> AsyncIterator[None]:
        """So that a crash does not repeat it."""
        delay.told = True
        await claim.save()
        yield

    async def call(handle: ChannelHandle) -> None:
        if handle.send:
            await handle.send(claim.outgoing(render(text, handle.text)[0], tag="d"))

    with suppress(Refused, calls.PluginFailed, TimeoutError):
        async with asyncio.timeout(SECONDS):
            await calls.make(claim, "The notice of the delay", call, recorded_first)
    claim.progress.failing_since = None
