"""Reads room events with what they refer to: keys, quoted messages and threads."""

from contextlib import suppress

from hermit.sdk import (
    Address,
    ChannelContext,
    Deleted,
    Edited,
    Message,
    Refused,
    Remark,
    RetryLater,
)

from . import inbound
from .api import Api, Json
from .crypto.megolm import RoomKeys
from .rooms import Rooms

THREAD_EVENTS = 50


class Reader:
    def __init__(self, api: Api, ctx: ChannelContext, rooms: Rooms) -> None:
        self._api, self._rooms, self.keys = api, rooms, RoomKeys(ctx.state)

    async def message(self, event: Json) -> Message:
        room, quoted = await self._rooms.get(event["room_id"]), None
        if id := inbound.replied_to(event):
            # One message that cannot be fetched must not hold up the channel.
            with suppress(Refused, RetryLater):
                quoted = await self._latest(await self._api.get("rooms", room.id, "event", id))
        return inbound.translate(event, room, self._api.user, quoted)

    async def change(self, event: Json) -> Edited | Deleted | None:
        return inbound.read_change(event, await self._rooms.get(event["room_id"]), self._api.user)

    async def thread(self, address: Address) -> list[Remark]:
        """What was said before the message that is being answered."""
        room, root = await self._rooms.get(address["room"]), address["thread"]
        path = ("rooms", room.id, "relations", root, "m.thread")
        page = await self._api.call("GET", *path, area="client/v1", params={"limit": THREAD_EVENTS})
        remarks = []
        for event in [await self._api.get("rooms", room.id, "event", root), *page["chunk"][::-1]]:
            if event["event_id"] == address["answers"]:
                break
            if remark := inbound.read_remark(await self._latest(event), room):
                remarks.append(remark)
        return remarks

    async def _latest(self, event: Json) -> Json:
        """With the text of its last edit, since a streamed answer begins as a few words."""
        edit = event.get("unsigned", {}).get("m.relations", {}).get("m.replace", {})
        with suppress(ValueError, LookupError, TypeError):
            if "content" in edit and edit["sender"] == event["sender"]:
                edit = await self.keys.open(edit | {"room_id": event["room_id"]})
                return event | {"content": dict(edit["content"]["m.new_content"])}
            return await self.keys.open(event)
        return event
