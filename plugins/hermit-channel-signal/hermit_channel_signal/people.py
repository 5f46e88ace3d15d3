"""The names of people who are mentioned or quoted. Events give only their number or UUID."""

import math
import time
from contextlib import suppress

from hermit.sdk import ChannelError, reading
from hermit_channel_signal.api import Json, Service

LOOKUP_SECONDS = 1.0
"""Storing waits for it, and the socket is closed when that stalls for two."""
NAME_SECONDS = 3600
RETRY_SECONDS = 60


class People:
    """The service lists everyone at once, so one call serves all mentions for a while."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.names: dict[str, str] = {}
        """By UUID."""
        self._asked_at = -math.inf

    async def learn(self, uuids: list[str]) -> None:
        known = all(uuid in self.names for uuid in uuids)
        if time.monotonic() - self._asked_at < (NAME_SECONDS if known else RETRY_SECONDS):
            return
        self._asked_at = time.monotonic()
        # A name is never worth a message.
        with suppress(ChannelError, LookupError, TypeError, AttributeError):
            path = f"/v1/contacts/{self._service.account}?all_recipients=true"
            contacts = await self._service.call("GET", path, timeout=LOOKUP_SECONDS)
            self.names = {each["uuid"]: name for each in contacts if (name := _name(each))}


def _name(contact: Json) -> str:
    """The owner's nickname and note for a person are private, and are left out."""
    profile = contact.get("profile") or {}
    in_profile = reading.joined([profile.get("given_name"), profile.get("lastname")], " ")
    return contact.get("name") or in_profile or contact.get("username") or ""
