"""What runs in the background. The work is imported when first due, so that start-up is quick."""

import asyncio

from hermit.gateway.bus import Bus
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks
from hermit.operations.models import Alert, AlertSettings
from hermit.orm import run_orm

WATCH_SECONDS = 15.0
RETENTION_SECONDS = 300.0
REST_SECONDS = 0.05


class Alerts:
    def __init__(self, tasks: Tasks, bus: Bus, node: Node) -> None:
        self._bus, self._node = bus, node
        tasks.every(WATCH_SECONDS, self._watch)
        # One each, so that a destination that hangs holds up nothing else.
        tasks.every(WATCH_SECONDS / 3, lambda: self._send(Alert.Destination.CHAT))
        tasks.every(WATCH_SECONDS / 3, lambda: self._send(Alert.Destination.WEBHOOK))
        bus.subscribe_to_own("sender", lambda _: tasks.spawn(self._withdraw()))
        self._wanted = False

    async def _watch(self) -> None:
        def look() -> bool:
            from hermit.operations.alerts import watch

            return watch.look()

        self._wanted = self._node.is_leader and await run_orm(AlertSettings.objects.exists)
        if self._wanted and await run_orm(look):
            self._bus.publish("alerts")
        if self._wanted:
            await self._withdraw()

    async def _withdraw(self) -> None:
        def withdraw() -> bool:
            from hermit.operations.alerts import outbox

            return outbox.withdraw()

        if await run_orm(withdraw):
            self._bus.deliver("runnable", {})
            self._bus.publish("alerts")

    async def _send(self, destination: str) -> None:
        def send_next() -> bool:
            from hermit.operations.alerts import outbox

            return outbox.send_next(destination)

        while self._wanted and self._node.is_leader and await run_orm(send_next):
            self._bus.publish("alerts")


class RetentionSweep:
    def __init__(self, tasks: Tasks, node: Node) -> None:
        self._node = node
        tasks.every(RETENTION_SECONDS, self._sweep)

    async def _sweep(self) -> None:
        from hermit.operations import retention

        steps = retention.sweep()
        while self._node.is_leader and await run_orm(lambda: next(steps, None)) is not None:
            await asyncio.sleep(REST_SECONDS)
