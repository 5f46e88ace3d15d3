"""The long poll. The cursor moves only once what came with it is stored."""

import asyncio
import time
from contextlib import suppress

from hermit.sdk import ChannelContext, ChannelError, Message, Ready, Refused, RetryLater
from hermit_channel_wechat.api import Bot, Json
from hermit_channel_wechat.inbound import translate
from hermit_channel_wechat.outbound import context_key

POLL_SECONDS = 35.0
GRACE_SECONDS = 15.0
SHORTEST_EMPTY_POLL = 0.2
_LONGEST_POLL = 120.0


class Connection:
    def __init__(self, bot: Bot, ctx: ChannelContext) -> None:
        self._bot = bot
        self._ctx = ctx
        self._greeted = False

    async def connect(self, ready: Ready) -> None:
        try:
            await self._poll(ready)
        except Refused as error:
            # The codes are undocumented, and giving up on one would leave the channel deaf.
            raise RetryLater(str(error)) from None

    async def stop(self) -> None:
        if self._greeted:
            with suppress(ChannelError):
                await self._bot.call("msg/notifystop", {}, timeout=1)

    async def _poll(self, ready: Ready) -> None:
        bot, state = self._bot, self._ctx.state
        login, cursor = await state.get("cursor", ("", ""))
        if login != bot.login:
            cursor = ""
        if not self._greeted:
            self._greeted = True
            # A quiet first poll takes half a minute. After a failure, only a poll shows health.
            with suppress(Refused, RetryLater):
                await bot.greet()
                ready()
        seconds = POLL_SECONDS
        while True:
            began = time.monotonic()
            batch = await bot.call(
                "getupdates", {"get_updates_buf": cursor}, seconds + GRACE_SECONDS
            )
            if events := batch.get("msgs"):
                await self._store(events)
            if (moved := batch.get("get_updates_buf")) and moved != cursor:
                await state.set("cursor", (bot.login, moved))
                cursor = moved
            ready()
            seconds = (
                min((batch.get("longpolling_timeout_ms") or 0) / 1000, _LONGEST_POLL) or seconds
            )
            if not events:
                await asyncio.sleep(began + SHORTEST_EMPTY_POLL - time.monotonic())

    async def _store(self, events: list[Json]) -> None:
        latest = {}

        def read(event: Json) -> Message | None:
            message = translate(event)
            if message and not message.group and (token := message.address["context_token"]):
                latest[context_key(message.address["to"])] = token
            return message

        await self._ctx.ingest(events, read)
        await asyncio.gather(*(self._ctx.state.set(key, token) for key, token in latest.items()))
