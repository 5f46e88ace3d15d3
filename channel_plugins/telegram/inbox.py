"""Stores updates. A group keeps its first id here, and so its approval and its history."""

import re
from collections.abc import Sequence

from hermit.sdk import ChannelContext, Destination, Refused

from .api import BotApi, Json
from .inbound import destination, translate
from .rich import Bot

_TARGET = re.compile(r"(-?\d{1,20}|@\w+)(?::(\d{1,20}))?", re.ASCII)


class Inbox:
    def __init__(self, ctx: ChannelContext) -> None:
        assert ctx.account
        self._ctx = ctx
        self._bot = Bot(ctx.account.id, ctx.account.name.lower())
        self._first_ids: dict[int, int] = {}

    async def store(self, updates: Sequence[Json]) -> None:
        for update in updates:
            match update:
                case {"message": {"migrate_to_chat_id": int(new), "chat": {"id": int(old)}}} | {
                    "message": {"migrate_from_chat_id": int(old), "chat": {"id": int(new)}}
                }:
                    await self._ctx.state.set(f"first_id:{new}", old)
                    self._first_ids[new] = old
                case {"message": {"chat": {"type": "supergroup", "id": int(chat_id)}}} | {
                    "edited_message": {"chat": {"type": "supergroup", "id": int(chat_id)}}
                }:
                    await self._first_id(chat_id)
        await self._ctx.ingest(updates, lambda it: translate(it, self._bot, self._first_ids))

    async def resolve(self, api: BotApi, to: str) -> Destination:
        match = _TARGET.fullmatch(to.strip())
        if not match:
            raise Refused("Give a Telegram chat id, chat id:topic id, or a public group's @name.")
        chat_id = (await api.call("getChat", {"chat_id": match[1]}))["id"]
        return destination(chat_id, await self._first_id(chat_id), int(match[2] or 0))

    async def _first_id(self, chat_id: int) -> int:
        if chat_id not in self._first_ids:
            stored = await self._ctx.state.get(f"first_id:{chat_id}", chat_id)
            self._first_ids.setdefault(chat_id, stored)
        return self._first_ids[chat_id]
