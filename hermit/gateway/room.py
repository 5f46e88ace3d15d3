"""A turn's room in the memory that this process has for files. Without room, the turn waits."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Self

from agents.progress import StoredFile
from hermit.gateway import files, rests
from hermit.gateway.budget import Budget, Share
from hermit.gateway.claim import Claim
from hermit.sdk import ReceivedFile

COPIES = 6
"""Of a file that is read whole: its bytes, then its base64 as text, in JSON and as a request."""
WAITING = "Waiting for memory, which other turns' files are using."

budget = Budget(total=240 << 20, reserve=40 << 20, largest_small=8 << 20)


class Room:
    """Within its `with`. The deadline's clock stops while the turn waits."""

    def __init__(self, claim: Claim, deadline: asyncio.Timeout | None = None) -> None:
        self._claim, self._deadline = claim, deadline
        self._offered = 0
        self._agents_share: Share | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._agents_share:
            budget.give_back(self._agents_share)
        self._offered, self._agents_share, self._deadline = 0, None, None

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """For one step, before the agent is called or after."""
        share = budget.ask(size)
        try:
            await self._wait_for(share)
            yield
        finally:
            budget.give_back(share)

    def offer(self, stored: StoredFile, earlier: bool = False) -> ReceivedFile:
        """An agent that reads one file whole takes room for all, so that it waits only once."""
        self._offered += stored["size"]
        return files.received(stored, partial(self._read, stored["path"]), earlier)

    async def _read(self, path: str) -> bytes:
        if self._offered and not self._agents_share:
            self._agents_share = budget.ask(COPIES * self._offered)
        if self._agents_share:
            await self._wait_for(self._agents_share)
        data = await files.read(path)
        await rests.before_handing_over(len(data))
        return data

    async def _wait_for(self, share: Share) -> None:
        claim, turn = self._claim, self._claim.turn
        if share.granted.is_set() or turn.reason == WAITING:
            await share.granted.wait()
            return
        reason, turn.reason = turn.reason, WAITING
        with self._clock_stopped():
            try:
                claim.note("waiting", WAITING)
                await claim.save()
                await share.granted.wait()
            finally:
                if turn.reason == WAITING:
                    turn.reason = reason
            await claim.save()

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        deadline, now = self._deadline, asyncio.get_running_loop().time
        if not deadline or deadline.expired() or (left := (deadline.when() or 0) - now()) <= 0:
            yield
            return
        deadline.reschedule(None)
        try:
            yield
        finally:
            if self._deadline and deadline.when() is None:  # unless the turn was stopped, or ended
                deadline.reschedule(now() + left)


class Content:
    """Of an answer's file. It is in memory only for an attempt at sending it."""

    def __init__(self, claim: Claim, stored: StoredFile) -> None:
        self.data = b""
        self._claim, self._stored = claim, stored

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        claim, stored = self._claim, self._stored
        async with Room(claim).holding(COPIES * stored["size"]):
            self.data = await files.with_retries(claim, partial(files.read, stored["path"]))
            try:
                yield
            finally:
                self.data = b""
