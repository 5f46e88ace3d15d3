"""What runs in the background. The work is imported when first due, so that start-up is quick."""

import asyncio
from typing import TYPE_CHECKING

from hermit.gateway.runtime import db
from hermit.operations.models import Alert, AlertSettings

if TYPE_CHECKING:
    from hermit.gateway.core import Gateway

WATCH_SECONDS = 15.0
RETENTION_SECONDS = 300.0
REST_SECONDS = 0.05


class Alerts:
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway
        gateway.every(WATCH_SECONDS, self._watch)
        # One each, so that a destination that hangs holds up nothing else.
        gateway.every(WATCH_SECONDS / 3, lambda: self._send(Alert.Destination.CHAT))
        gateway.every(WATCH_SECONDS / 3, lambda: self._send(Alert.Destination.WEBHOOK))
        gateway.bus.subscribe_to_own("sender", lambda _: gateway.spawn(self._withdraw()))
        self._wanted = False

    async def _watch(self) -> None:
        def look() -> bool:
            from hermit.operations.alerts import watch

            return watch.look()

        self._wanted = self._gateway.node.leads and await db(AlertSettings.objects.exists)
        if self._wanted and await db(look):
            self._gateway.bus.publish("alerts")
        if self._wanted:
            await self._withdraw()

    async def _withdraw(self) -> None:
        def withdraw() -> bool:
            from hermit.operations.alerts import outbox

            return outbox.withdraw()

        if await db(withdraw):
            self._gateway.scheduler.sweep_soon()
            self._gateway.bus.publish("alerts")

    async def _send(self, destination: str) -> None:
        def send_next() -> bool:
            from hermit.operations.alerts import outbox

            return outbox.send_next(destination)

        while self._wanted and self._gateway.node.leads and await db(send_next):
            self._gateway.bus.publish("alerts")


class Housekeeping:
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway
        gateway.every(RETENTION_SECONDS, self._sweep)

    async def _sweep(self) -> None:
        from hermit.operations import retention

        steps = retention.sweep()
        while self._gateway.node.leads and await db(lambda: next(steps, None)) is not None:
            await asyncio.sleep(REST_SECONDS)
