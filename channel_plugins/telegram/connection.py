"""Receiving by long polls."""

import asyncio
import time

from hermit.sdk import ChannelContext, Ready, RetryLater

from .api import UPDATE_KINDS, BotApi, Conflict, Json
from .inbox import Inbox
from .webhook import host_of, taken_over

POLL_SECONDS = 25
CONTESTED_POLL_SECONDS = 10
GRACE_SECONDS = 10.0
SHORTEST_IDLE_POLL = 0.25


class Connection:
    def __init__(self, api: BotApi, inbox: Inbox, ctx: ChannelContext) -> None:
        self._api = api
        self._inbox = inbox
        self._ctx = ctx
        self._claimed = False
        self._contested = False

    async def connect(self, ready: Ready) -> None:
        # A poll that returns at once shows the channel as connected, but cannot reveal a rival.
        seconds, offset = CONTESTED_POLL_SECONDS if self._contested else 0, 0
        while True:
            began = time.monotonic()
            updates = await self._poll(offset, seconds)
            await self._inbox.store(updates)
            ready()
            self._claimed, self._contested = True, False
            # Telegram remembers what an offset confirmed. Keeping one would skip updates,
            # since their ids start again from a random number after an idle week.
            offset = _offset_after(updates)
            if seconds and not offset:  # some servers do not hold a poll open
                await asyncio.sleep(began + SHORTEST_IDLE_POLL - time.monotonic())
            seconds = POLL_SECONDS

    async def _poll(self, offset: int, seconds: int) -> list[Json]:
        params = {"offset": offset, "timeout": seconds, "allowed_updates": UPDATE_KINDS}
        try:
            updates: list[Json] = await self._api.watch(
                "getUpdates", params, seconds + GRACE_SECONDS
            )
        except Conflict:
            await self._remove_old_webhook()
            return await self._poll(offset, seconds)
        return updates

    async def _remove_old_webhook(self) -> None:
        """Starting the channel claims the bot, once. Any other conflict is shown, not fought."""
        url = (await self._api.watch("getWebhookInfo"))["url"]
        if not url:
            self._contested = True
            raise RetryLater(
                "Conflict: another program is polling with this bot's token, and takes some of "
                "its messages. Stop that program, or revoke the token in BotFather."
            )
        if self._claimed:
            raise taken_over(url)
        await self._api.watch("deleteWebhook")
        self._claimed = True
        self._ctx.notice(f"Removed the bot's webhook at {host_of(url)}, in order to poll.")


def _offset_after(updates: list[Json]) -> int:
    for update in reversed(updates):
        match update:
            case {"update_id": int(last)}:
                return last + 1
    return 0
