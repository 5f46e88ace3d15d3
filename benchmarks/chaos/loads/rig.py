"""What loads share: real processes with default settings, and waiting with a clock."""

import asyncio
import inspect
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.services import Postgres, Redis


@asynccontextmanager
async def installation(scaled, *fakes, workers=2):
    """A started `Cluster`, with the fakes running. Its first server takes REST calls."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hermit-load-")))
        services = (Postgres(durable=True), Redis()) if scaled else ()
        urls = [stack.enter_context(service).url for service in services]
        for fake in fakes:
            await stack.enter_async_context(fake)
        cluster = await stack.enter_async_context(Cluster(folder, *urls))
        await cluster.start(1, workers if scaled else 0)
        yield cluster


async def seconds_until(condition, most, every=0.02):
    """`condition` may be a coroutine function."""
    began = time.monotonic()
    while time.monotonic() < began + most:
        if await met if inspect.isawaitable(met := condition()) else met:
            break
        await asyncio.sleep(every)
    return round(time.monotonic() - began, 2)
