from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from hermit.sdk import Address, ChannelError, Outgoing, OutgoingFile, RetryLater, preparing

from . import files
from .api import Api, Json
from .config import Settings
from .rooms import Room, Rooms

TYPING_MILLISECONDS = 8000
EDIT_FALLBACK_CHARACTERS = 500


@dataclass
class Link:
    """What only a running sync can know: who is in a room, and how to encrypt for them."""

    rooms: Rooms
    seal: Callable[[Room, Json], Awaitable[Json]]


class Outbound:
    def __init__(self, api: Api, config: Settings) -> None:
        self._api, self._msgtype = api, f"m.{config.send_as}"
        self._typing: set[str] = set()
        self.link: Link | None = None

    async def send(self, message: Outgoing) -> str:
        content = self._content(message) | _relation(message.address, quote=message.index == 0)
        return await self._post(message.address, content, message.key)

    async def edit(self, ref: str, message: Outgoing) -> None:
        content = {
            "msgtype": self._msgtype,
            "body": f"* {message.source[:EDIT_FALLBACK_CHARACTERS]}",
            "m.new_content": self._content(message),
            "m.relates_to": {"rel_type": "m.replace", "event_id": ref},
        }
        # All edits of a message share its key, and a repeated edit does no harm.
        await self._post(message.address, content, uuid4().hex)

    async def delete(self, address: Address, ref: str) -> None:
        await self._api.put("rooms", address["room"], "redact", ref, uuid4().hex, json={})

    async def typing(self, address: Address) -> None:
        self._typing.add(address["room"])
        await self._set_typing(address["room"], {"typing": True, "timeout": TYPING_MILLISECONDS})

    async def send_file(self, file: OutgoingFile) -> None:
        room = await self._linked().rooms.get(file.address["room"])
        with preparing():
            content = await files.upload(self._api, file, encrypt=room.encryption is not None)
        await self._post(file.address, content | _relation(file.address, quote=False), file.key)

    def _content(self, message: Outgoing) -> Json:
        content = {"msgtype": self._msgtype, "body": message.source, "m.mentions": {}}
        if message.formatted:
            content |= {"format": "org.matrix.custom.html", "formatted_body": message.text}
        return content

    async def _post(self, address: Address, content: Json, transaction: str) -> str:
        link = self._linked()
        room = await link.rooms.get(address["room"])
        # With this key present, neither a name nor @room in the text pings anyone.
        kind, content = "m.room.message", content | {"m.mentions": {}}
        if room.encryption is not None:
            with preparing():
                kind, content = "m.room.encrypted", await link.seal(room, content)
        sent = await self._api.put("rooms", room.id, "send", kind, transaction, json=content)
        if room.id in self._typing:
            self._typing.remove(room.id)
            with suppress(ChannelError):  # The message has gone, and typing ends by itself.
                await self._set_typing(room.id, {"typing": False})
        return str(sent["event_id"])

    async def _set_typing(self, room: str, state: Json) -> None:
        await self._api.call("PUT", "rooms", room, "typing", self._api.user, json=state, timeout=5)

    def _linked(self) -> Link:
        if not self.link:
            raise RetryLater("Not connected to the homeserver.")
        return self.link


def _relation(address: Address, *, quote: bool) -> Json:
    thread, reply = address["thread"], {"m.in_reply_to": {"event_id": address["answers"]}}
    if thread:
        threaded = {"rel_type": "m.thread", "event_id": thread, "is_falling_back": True}
        return {"m.relates_to": threaded | reply}
    return {"m.relates_to": reply} if quote and address["answers"] else {}
