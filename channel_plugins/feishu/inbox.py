"""Adds the names and quotations that events lack, within the 3 s allowed for storing one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from weakref import WeakValueDictionary

from channel_plugins.feishu.api import Api, Json, path
from channel_plugins.feishu.inbound import quoted_id, read_remark, translate
from hermit.sdk import (
    Address,
    ApiError,
    ChannelContext,
    ChannelError,
    Group,
    Message,
    Names,
    Remark,
    skipping,
)

LOOKUP_SECONDS = 1.2
_AS_SENT = {"card_msg_content_type": "user_card_content", "with_sender_name": "true"}
_UNREADABLE = (LookupError, TypeError, ValueError, AttributeError)


class Inbox:
    def __init__(self, ctx: ChannelContext, api: Api, app_id: str, bot_id: str) -> None:
        self._ctx = ctx
        self._api = api
        self._app_id = app_id
        self._bot_id = bot_id
        self.names = Names(self._name_of)
        self._chats = WeakValueDictionary[str, asyncio.Lock]()

    async def store(self, payload: Json) -> None:
        message = None
        with skipping(self._ctx.notice):
            message = translate(payload, self._bot_id)
        if message is None:
            return
        deadline = asyncio.get_running_loop().time() + LOOKUP_SECONDS
        # Without the lock, a message that needs no look-up would overtake one that does.
        async with self._chats.setdefault(message.session, asyncio.Lock()):
            await self._ctx.receive(await self._completed(message, quoted_id(payload), deadline))

    async def thread_history(self, address: Address) -> Sequence[Remark]:
        query = {
            "container_id_type": "thread",
            "container_id": address["thread"],
            "sort_type": "ByCreateTimeDesc",
            "page_size": 50,
        }
        items = await self._items(path("/im/v1/messages/{}", address["root"]))
        # Listing a group's messages takes a permission that many apps lack.
        with suppress(ApiError):
            items += reversed(await self._items("/im/v1/messages", query))
        unique = {item["message_id"]: item for item in items}
        earlier = takewhile(lambda item: item["message_id"] != address["reply_to"], unique.values())
        remarks = (read_remark(item, self._app_id, self._bot_id) for item in earlier)
        return [remark for remark in remarks if remark and remark.text]

    async def _completed(self, message: Message, parent: str | None, deadline: float) -> Message:
        sender, group, names = message.sender, message.group, self.names
        assert sender
        ids = [party.id for party in (sender, group) if party]
        learning = names.learn(ids, deadline - asyncio.get_running_loop().time())
        if parent:
            quoted, _ = await asyncio.gather(self._quotation(parent, deadline), learning)
        else:
            quoted = None
            await learning
        return replace(
            message,
            sender=replace(sender, name=names.of(sender.id)),
            group=group and Group(group.id, names.of(group.id)),
            quoted=quoted,
            mentioned=message.mentioned or bool(quoted and quoted.sender.id == self._bot_id),
        )

    async def _name_of(self, id: str) -> str:
        if id.startswith("oc_"):
            return (await self._api.call("GET", path("/im/v1/chats/{}", id))).get("name") or ""
        found = await self._api.call(
            "POST", "/contact/v3/users/basic_batch", json={"user_ids": [id]}
        )
        return "".join(user.get("name", "") for user in found.get("users") or ())

    async def _quotation(self, message_id: str, deadline: float) -> Remark | None:
        with suppress(ChannelError, TimeoutError, *_UNREADABLE):
            async with asyncio.timeout_at(deadline):
                items = await self._items(path("/im/v1/messages/{}", message_id))
            return read_remark(items[0], self._app_id, self._bot_id)
        return None

    async def _items(self, where: str, query: Json | None = None) -> list[Json]:
        found = await self._api.call("GET", where, params={**_AS_SENT, **(query or {})})
        return found.get("items") or []
