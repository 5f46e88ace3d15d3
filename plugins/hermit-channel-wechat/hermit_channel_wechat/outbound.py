"""Sending, which WeChat ties to a context token from the person's messages."""

import asyncio
from contextlib import suppress

from hermit.sdk import (
    Address,
    ChannelError,
    Destination,
    NeedsSetup,
    Outgoing,
    OutgoingFile,
    RateLimited,
    Refused,
    RetryLater,
    State,
    StorageError,
    preparing,
    unpasted,
)
from hermit_channel_wechat.api import Bot, Json, Throttled
from hermit_channel_wechat.files import upload
from hermit_channel_wechat.inbound import FROM_BOT, Item, reference_to

PART_GAP_SECONDS = 1.0
"""A few messages within a second get the whole bot throttled."""
_FINISHED = 2
_TYPING, _NOT_TYPING = 1, 2


def context_key(person: str) -> str:
    """Where the token from a person's latest message is kept."""
    return f"context:{person}"


class Outbound:
    def __init__(self, bot: Bot, state: State) -> None:
        self._bot = bot
        self._state = state
        self._tickets: dict[str, str] = {}
        """For the people who are being shown that the bot is typing."""

    async def send(self, message: Outgoing) -> str:
        if message.index:
            await asyncio.sleep(PART_GAP_SECONDS)
        item = {"type": Item.TEXT, "text_item": {"text": message.text}}
        sent = await self._deliver(message.address, message.key, item)
        return reference_to(message.address["to"], sent.get("message_id") or message.key)

    async def send_file(self, file: OutgoingFile) -> None:
        with preparing():
            item = await upload(self._bot, file)
        await self._deliver(file.address, file.key, item)

    async def typing(self, address: Address) -> None:
        person = address["to"]
        ticket = self._tickets.get(person)
        if not ticket:
            asked = {"ilink_user_id": person, "context_token": address.get("context_token") or ""}
            ticket = (await self._bot.call("getconfig", asked)).get("typing_ticket")
        if not ticket:
            raise Refused("WeChat gave no typing ticket.")
        self._tickets[person] = ticket
        await self._show(person, ticket, _TYPING)

    async def resolve(self, chat: str) -> Destination:
        person = unpasted(chat)
        if person != self._bot.config.user_id and not await self._state.get(context_key(person)):
            raise Refused("WeChat lets a bot write only to someone who has written to it.")
        return Destination(person, {"to": person})

    async def _deliver(self, address: Address, key: str, item: Json) -> Json:
        person = address["to"]
        message = {
            "from_user_id": "",
            "to_user_id": person,
            "client_id": key,
            "message_type": FROM_BOT,
            "message_state": _FINISHED,
            "item_list": [item],
        }
        try:
            sent = await self._post(message, address.get("context_token"))
        except Throttled as error:
            raise RateLimited(
                f"{error} It is limiting the rate, or waiting for this person to write again."
            ) from None
        if ticket := self._tickets.pop(person, None):
            with suppress(ChannelError):
                await self._show(person, ticket, _NOT_TYPING)
        return sent

    async def _post(self, message: Json, own: str | None) -> Json:
        """With its own token, then the latest, then none."""
        if own and (sent := await self._try(message, own)) is not None:
            return sent
        try:
            latest = await self._state.get(context_key(message["to_user_id"]))
        except StorageError as error:  # The refusal came as a 200, which would count as sent.
            raise RetryLater(str(error)) from None
        if latest and latest != own and (sent := await self._try(message, latest)) is not None:
            return sent
        return await self._bot.call("sendmessage", {"msg": message})

    async def _try(self, message: Json, token: str) -> Json | None:
        """None for a stale token, which is reported as a rate limit or as an expired session."""
        try:
            return await self._bot.call("sendmessage", {"msg": {**message, "context_token": token}})
        except (Throttled, NeedsSetup):
            return None

    async def _show(self, person: str, ticket: str, status: int) -> None:
        body = {"ilink_user_id": person, "typing_ticket": ticket, "status": status}
        await self._bot.call("sendtyping", body, timeout=5)
