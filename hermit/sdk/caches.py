"""What a channel asks its platform for once, and then keeps for a while."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable

from cachetools import LRUCache

from hermit.sdk.acceptance import preparing
from hermit.sdk.errors import ChannelError

RENEWED_EARLY_SECONDS = 300
NAMES_KEPT = 10_000
NAME_SECONDS = 3600
NAME_RETRY_SECONDS = 300


class ExpiringToken:
    """`issue` gives a token and the seconds that it lasts. Callers share one renewal."""

    def __init__(self, issue: Callable[[], Awaitable[tuple[str, float]]]) -> None:
        self._issue = issue
        self._token = ""
        self._renew_at = 0.0
        self._renewing = asyncio.Lock()

    async def get(self, refused: str = "") -> str:
        """Pass a token that the platform has just refused, to get another."""
        async with self._renewing:
            if self._token == refused or time.time() >= self._renew_at:
                self._renew_at = 0
                with preparing():
                    self._token, seconds = await self._issue()
                self._renew_at = time.time() + seconds - RENEWED_EARLY_SECONDS
            return self._token


class Names:
    """The names of people and chats, for platforms whose events carry only ids."""

    def __init__(self, fetch: Callable[[str], Awaitable[str]]) -> None:
        self._fetch = fetch
        self._known = LRUCache[str, tuple[str, float]](NAMES_KEPT)
        self._asking: dict[str, asyncio.Task[None]] = {}

    def of(self, id: str) -> str:
        """Empty while it is unknown."""
        return self._known.get(id, ("", 0))[0]

    async def learn(self, ids: Iterable[str], seconds: float) -> None:
        """Waits this long at most, and only for new ids. Slower look-ups go on."""
        awaited = []
        for id in ids:
            known = self._known.get(id)
            if (known is None or known[1] < time.monotonic()) and id not in self._asking:
                self._asking[id] = asyncio.create_task(self._ask(id))
            if known is None:
                awaited.append(self._asking[id])
        if awaited and seconds > 0:
            await asyncio.wait(awaited, timeout=seconds)

    async def stop(self) -> None:
        for task in self._asking.values():
            task.cancel()

    async def _ask(self, id: str) -> None:
        try:
            name, seconds = await self._fetch(id), NAME_SECONDS
        except (ChannelError, LookupError, TypeError, AttributeError):
            name, seconds = self.of(id), NAME_RETRY_SECONDS
        finally:
            del self._asking[id]
        self._known[id] = (name, time.monotonic() + seconds)
