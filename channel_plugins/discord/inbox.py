"""Stores messages in the order of each chat, reading its history first if there was a gap."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from channel_plugins.discord.api import Api, Json
from channel_plugins.discord.directory import Directory, channels_in
from channel_plugins.discord.inbound import Place, translate
from channel_plugins.discord.position import LONGEST_GAP, LONGEST_GAP_DAYS, Position, snowflake
from hermit.sdk import (
    ApiError,
    ChannelContext,
    Deleted,
    Edited,
    Message,
    RetryLater,
    catch_up_from,
    unix_time,
)

PAGE = 100
RETRY_SECONDS = 5.0
THROTTLED_TRIES = 3
_FORUMS = (15, 16)


class Inbox:
    def __init__(
        self, ctx: ChannelContext, api: Api, directory: Directory, bot_id: str, position: Position
    ) -> None:
        self._ctx = ctx
        self._api = api
        self._directory = directory
        self._bot_id = bot_id
        self._position = position
        self._reading = asyncio.Lock()
        self._fell_behind = asyncio.Event()
        self._history_failed = False

    def session_began(self) -> None:
        """Discord replays nothing in a new session, so every known chat may have a gap."""
        position = self._position
        if not position.alive:
            return
        since = catch_up_from(self._ctx.notice, position.alive, LONGEST_GAP_DAYS)
        oldest = position.horizon if since > position.alive else 0
        position.gap_ended = time.time()
        for channel, (newest, server) in reversed(position.chats.items()):
            position.behind.setdefault(channel, (max(newest, oldest), server))
        self._fell_behind.set()

    def server_arrived(self, server: Json) -> None:
        """It names each channel's newest message, which shows where there is more to read."""
        position, oldest = self._position, self._position.horizon
        if joined := server.get("joined_at"):
            oldest = max(oldest, snowflake(datetime.fromisoformat(joined).timestamp()))
        for channel in channels_in(server):
            id, newest = channel["id"], int(channel.get("last_message_id") or 0)
            read = position.chats[id][0] if id in position.chats else oldest
            if newest > read and channel.get("type") not in _FORUMS:
                position.behind.setdefault(id, (read, server["id"]))
        self._fell_behind.set()

    async def store(self, events: list[Json]) -> None:
        position, has_new_chat = self._position, False
        chats = {event["channel_id"]: event for event in reversed(events) if _has_ids(event)}
        for channel, first in chats.items():
            if channel not in position.chats:
                has_new_chat, server = True, first.get("guild_id")
                position.advance(channel, server, int(first["id"]) - 1)
                # Bots cannot list their DMs, so one that began in a gap shows up only now.
                if not server and time.time() - position.gap_ended < LONGEST_GAP:
                    position.behind[channel] = (position.horizon, None)
            if channel in position.behind:
                self._fell_behind.set()
                # While history cannot be read, order gives way to answering at all.
                if not self._history_failed:
                    with suppress(RetryLater):
                        await self._catch_up(channel)
        if has_new_chat:
            await position.save(self._ctx.state)
        await self._ingest(events)

    async def store_edits(self, events: list[Json]) -> None:
        """Pins and links' previews change a message too, but leave no time of editing."""

        async def read(event: Json) -> Edited | None:
            if not event.get("edited_timestamp") or event["author"]["id"] == self._bot_id:
                return None
            server = event.get("guild_id")
            place = await self._directory.place(server, event["channel_id"]) if server else None
            now = translate(event, self._bot_id, place)
            return Edited.of(now, unix_time(event["edited_timestamp"])) if now else None

        await self._ctx.ingest(events, read)

    async def store_deletions(self, events: list[Json]) -> None:
        ids: list[Any] = []
        for event in events:
            ids += event["ids"] if isinstance(event.get("ids"), list) else [event.get("id")]
        await self._ctx.ingest(ids, lambda id: Deleted(id=id))

    async def keep_catching_up(self) -> None:
        behind = self._position.behind
        while True:
            self._fell_behind.clear()
            for channel in list(behind):
                try:
                    await self._catch_up(channel)
                except RetryLater as error:
                    self._ctx.notice(f"Missed messages cannot be read yet: {error}")
                    await asyncio.sleep(error.retry_after or RETRY_SECONDS)
            if not behind:
                await self._fell_behind.wait()

    async def _catch_up(self, channel: str) -> None:
        throttled = 0
        while channel in self._position.behind:
            async with self._reading:
                try:
                    await self._read_page(channel)
                except RetryLater as error:
                    # The next call waits out a short 429 by itself.
                    throttled += 1
                    if error.retry_after is None or throttled > THROTTLED_TRIES:
                        self._history_failed = True
                        raise
                else:
                    self._history_failed = False

    async def _read_page(self, channel: str) -> None:
        behind = self._position.behind
        if channel not in behind:
            return
        after, server = behind[channel]
        query = {"after": after, "limit": PAGE}
        try:
            page = await self._api.call(
                "GET", "/channels/{}/messages", channel, params=query, timeout=10
            )
        except ApiError as error:
            # A server lists channels that the bot cannot see, too.
            if self._position.chats.pop(channel, None) and error.status != 404:
                self._ctx.notice(f"Missed messages in chat {channel} cannot be read: {error}")
            page = []
        page.sort(key=lambda event: int(event["id"]))
        await self._ingest([{**event, "guild_id": server} for event in page])
        if len(page) < PAGE:
            del behind[channel]
        else:
            behind[channel] = (int(page[-1]["id"]), server)

    async def _ingest(self, events: list[Json]) -> None:
        places: dict[str, Place] = {}
        readable = list(filter(_has_ids, events))
        for event in readable:
            if (server := event.get("guild_id")) and event["channel_id"] not in places:
                channel = event["channel_id"]
                places[channel] = await self._directory.place(server, channel)

        def read(event: Json) -> Message | None:
            if not _has_ids(event):
                raise ValueError("It names no message or channel.")
            return translate(event, self._bot_id, places.get(event["channel_id"]))

        await self._ctx.ingest(events, read)
        for event in readable:
            self._position.advance(event["channel_id"], event.get("guild_id"), int(event["id"]))


def _has_ids(event: Json) -> bool:
    id, places = event.get("id"), (event.get("channel_id"), event.get("guild_id") or "")
    is_snowflake = isinstance(id, str) and id.isdecimal() and len(id) < 20
    return is_snowflake and all(isinstance(place, str) for place in places)
