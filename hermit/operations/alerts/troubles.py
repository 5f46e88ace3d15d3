"""Alerts about this process itself. While the database cannot store one, it is sent from memory."""

import asyncio
import logging
from contextlib import suppress

from django.db import DatabaseError

from hermit import runtime
from hermit.actions import turns
from hermit.gateway.app import Gateway
from hermit.gateway.node import Node
from hermit.gateway.vitals import DATABASE, Trouble
from hermit.logs import describe
from hermit.operations.alerts import chats, destinations, outbox
from hermit.operations.models import Alert, AlertSettings
from hermit.sdk import Outgoing, Refused

log = logging.getLogger("hermit.alerts")

CHAT_SECONDS = 15


class TroubleWatch:
    def __init__(self, process: str) -> None:
        self._process = process
        self._before: set[str] = set()
        self._told: set[str] = set()
        self._unstored: list[Alert] = []

    def look(self, troubles: list[Trouble], settings: AlertSettings) -> bool:
        """Whether an alert was stored. What one look alone finds, or misses, is not news."""
        now = {trouble.name for trouble in troubles}
        lasting, before, self._before = now & self._before, self._before, now
        if news := [trouble.text for trouble in troubles if trouble.name in lasting - self._told]:
            self._told |= lasting
            self._raise(settings, "hermit.failing", news)
        elif self._told and not (now or before):
            self._told.clear()
            self._raise(settings, "hermit.recovered", ["All is working again."])
        if DATABASE in now:
            for alert in self._unstored:
                if alert.status == Alert.Status.PENDING:
                    _send_unstored(alert, settings)
            return False
        waiting = len(self._unstored)
        with suppress(DatabaseError):
            while self._unstored:
                self._unstored[0].save()
                del self._unstored[0]
        return len(self._unstored) < waiting

    def _raise(self, settings: AlertSettings, kind: str, texts: list[str]) -> None:
        name = self._process
        if name != Node.name:
            texts = [f"{name}: {text}" for text in texts]
        items = [{"agentId": None, "channelId": None, "name": name, "text": it} for it in texts]
        log.warning("Alert %s: %s", kind, " ".join(texts))
        self._unstored += [
            Alert(type=kind, text="\n".join(texts), items=items, destination=destination)
            for destination in destinations.in_use(settings)
        ]


def _send_unstored(alert: Alert, settings: AlertSettings) -> None:
    alert.attempts += 1
    try:
        if alert.destination == Alert.Destination.WEBHOOK:
            outbox.to_webhook(alert, settings)
        elif chats.is_blocked(settings.channel_id, settings.to, ask_platform=True):
            raise Refused(chats.BLOCKED)
        else:
            runtime.call(lambda gateway: _to_chat(gateway, alert, settings))
    except Exception as error:
        alert.error = describe(error)
    else:
        alert.status, alert.error = Alert.Status.SENT, ""


async def _to_chat(gateway: Gateway, alert: Alert, settings: AlertSettings) -> None:
    async with asyncio.timeout(CHAT_SECONDS):
        channel = await gateway.pool.channel(settings.channel_id)
        if not (channel and channel.handle and channel.handle.send):
            raise Refused("The channel cannot send it now.")
        to = await turns.find_destination(gateway, channel, settings.to)
        text, key = f"Hermit: {alert.text}", alert.key.removeprefix("alert_")
        await channel.handle.send(
            Outgoing(address=to.address, text=text, source=text, key=key, formatted=False)
        )
