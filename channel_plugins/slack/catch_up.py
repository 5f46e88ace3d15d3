"""Slack gives up on an event after a few minutes, so a gap is filled from its history."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial

from channel_plugins.slack.api import Api, Json, next_cursor
from channel_plugins.slack.inbox import Inbox
from hermit.sdk import ChannelContext, Refused, RetryLater, catch_up_from, pages

MARK_SECONDS = 60.0
OVERLAP_SECONDS = 120
"""A socket can be dead for a while before that shows, and clocks differ."""
LONGEST_GAP_DAYS = 1
PAGE = 200
PAGES = 10
ATTEMPTS = 5


class CatchUp:
    def __init__(self, api: Api, inbox: Inbox, ctx: ChannelContext) -> None:
        self._api = api
        self._inbox = inbox
        self._ctx = ctx

    async def run(self) -> None:
        """While connected: fill the gap, then keep a mark of how far everything was heard."""
        state, now = self._ctx.state, time.time()
        if since := await state.get("heard_until"):
            since = catch_up_from(self._ctx.notice, since, LONGEST_GAP_DAYS)
            while not await self._filled(since):
                await asyncio.sleep(MARK_SECONDS)
        while True:
            since = max(since or now, time.time() - OVERLAP_SECONDS)
            await state.set("heard_until", since)
            await asyncio.sleep(MARK_SECONDS)

    async def _filled(self, since: float) -> bool:
        """False if it is worth another try."""
        try:
            await self._fill(since)
        except RetryLater as error:
            self._ctx.notice(f"Missed messages cannot be read yet. {error}")
            return False
        except (Refused, KeyError) as error:
            self._ctx.notice(f"Messages sent while the channel was off may be missing. {error}")
        return True

    async def _fill(self, since: float) -> None:
        kinds = {"types": "im,mpim,public_channel,private_channel", "exclude_archived": "true"}
        async for listed in self._pages("users.conversations", "the bot's chats", **kinds):
            for chat in listed["channels"]:
                try:
                    events = await self._missed(chat["id"], since)
                except Refused as error:
                    self._ctx.notice(f"Missed messages in {chat['id']} could not be read. {error}")
                    continue
                for event in events:
                    placed = {**event, "channel": chat["id"]}
                    await self._inbox.store(
                        {"team_id": chat.get("context_team_id"), "event": placed}
                    )

    async def _missed(self, channel: str, since: float) -> list[Json]:
        """Older messages are read too, since a new reply shows only on its thread's root."""
        events: list[Json] = []
        async for page in self._pages("conversations.history", channel, channel=channel):
            events += page["messages"]
            if events and float(events[-1]["ts"]) <= since:
                break
        for root in [event for event in events if float(event.get("latest_reply", 0)) > since]:
            where = {"channel": channel, "ts": root["ts"], "oldest": f"{since:.6f}"}
            async for page in self._pages(
                "conversations.replies", f"a thread in {channel}", **where
            ):
                events += page["messages"]
        new = {event["ts"]: event for event in events if float(event["ts"]) > since}
        return [new[ts] for ts in sorted(new, key=float)]

    def _pages(self, method: str, what: str, **arguments: str) -> AsyncIterator[Json]:
        warning = f"Only {PAGES} pages of {what} were read, so messages may be missing."
        read = partial(self._read, method, limit=PAGE, **arguments)
        return pages(read, "cursor", next_cursor, PAGES, partial(self._ctx.notice, warning))

    async def _read(self, method: str, **arguments: str | int) -> Json:
        for attempt in range(1, ATTEMPTS):
            try:
                return await self._api.call(method, (), **arguments)
            except RetryLater as error:
                await asyncio.sleep(error.retry_after or 2**attempt)
        return await self._api.call(method, (), **arguments)
