"""One enabled channel at one revision of its row: its plugin's handle and its connection."""

import asyncio
import itertools
import logging
from typing import TYPE_CHECKING

from agents.ledger import channels as ledger
from agents.models import Channel
from channel_plugins import configs
from channel_plugins.registry import registry
from hermit.gateway.backoff import backoff
from hermit.gateway.containment import contained_handle, isolated
from hermit.gateway.context import Context
from hermit.gateway.health import Health
from hermit.gateway.tasks import cancel
from hermit.logs import describe
from hermit.sdk import ChannelHandle, NeedsSetup, Refused, RetryLater, StorageError
from hermit.sdk.routes import Router

if TYPE_CHECKING:
    from hermit.gateway.core import Gateway

log = logging.getLogger("hermit.channels")

START_SECONDS = 15.0
STOP_SECONDS = 5.0
LONGEST_RECONNECT_WAIT = 60.0
STABLE_SECONDS = 30.0

Status = Channel.Status


class Line:
    def __init__(self, gateway: "Gateway", row: Channel, after: asyncio.Task[None] | None) -> None:
        self.gateway = gateway
        self.row = row
        self.id = row.id
        self.revision = row.revision
        self.handle: ChannelHandle | None = None
        """None until `started`, and after that if the plugin could not start."""
        self.router = Router({})
        self.health = Health(self)
        self.started = asyncio.Event()
        self.interrupted = asyncio.Event()
        """Set when waiting on this line is pointless: it was replaced, or Hermit is stopping."""
        self.listeners = 0
        """Open requests that follow one of its sessions."""
        self._after = after
        self._previews_from = 0.0
        self._task = gateway.spawn(self._run())

    def may_preview(self, handle: ChannelHandle) -> bool:
        """Take one from the channel's budget of previews, which saves up for a second at most."""
        now = self.gateway.loop.time()
        if self._previews_from > now:
            return False
        self._previews_from = max(self._previews_from, now - 1) + 1 / handle.previews_per_second
        return True

    def pause_previews(self, seconds: float) -> None:
        self._previews_from = max(self._previews_from, self.gateway.loop.time() + seconds)

    async def hang_up(self) -> None:
        """Stop receiving, unless the replies that are under way need the connection."""
        self.interrupted.set()
        if not (self.handle and self.handle.sends_over_connection):
            await cancel(self._task)

    async def close(self) -> None:
        self.interrupted.set()
        await cancel(self._task)
        self.started.set()
        if self._after:
            await asyncio.wait([self._after])
        self.health.flush()
        if self.handle and self.handle.stop:
            try:
                async with asyncio.timeout(STOP_SECONDS):
                    await self.handle.stop()
            except Exception as error:
                log.warning("Channel %s did not stop cleanly: %s", self.id, describe(error))

    async def _run(self) -> None:
        if self._after:
            await asyncio.wait([self._after])
            self._after = None
        for failures in itertools.count(1):
            await self._start()
            self.started.set()
            if not isinstance(self._failure, RetryLater | StorageError):
                break
            if self.gateway.node.should_own(self.id):
                self.health.set(Status.RETRYING, describe(self._failure))
            await asyncio.sleep(backoff(failures, LONGEST_RECONNECT_WAIT))
        self.gateway.scheduler.sweep_soon()
        await self.gateway.node.own(self, self._own)

    async def _start(self) -> None:
        self._failure: Exception | None = None
        try:
            async with asyncio.timeout(START_SECONDS):
                handle = contained_handle(await isolated(self._start_plugin))
            self.router = Router(handle.routes, handle.max_body_bytes)
        except Exception as error:
            late = Refused(f"The plugin did not start within {START_SECONDS:g} s.")
            self._failure = late if isinstance(error, TimeoutError) else error
            return
        self.handle = handle
        path = next(iter(self.router.paths), "")
        if path != self.row.webhook_path:
            await self.health.write(ledger.set_webhook_path, self.revision, path)

    async def _start_plugin(self) -> ChannelHandle:
        if self.row.channel_type in (Channel.EXTERNAL, Channel.PANEL):
            return ChannelHandle()
        manifest = registry.get(self.row.channel_type)
        if manifest is None:
            raise Refused(registry.why_missing(self.row.channel_type))
        config = configs.parse_channel(manifest, self.row.config)
        return await manifest.start(config, Context(self)) or ChannelHandle()

    async def _own(self) -> None:
        with self.health.reporting():
            try:
                if self._failure:
                    raise self._failure
                if self.handle and self.handle.connect:
                    await self._stay_connected(self.handle)
                self.health.set(Status.CONNECTED)
            except Exception as error:
                status = Status.NEEDS_SETUP if isinstance(error, NeedsSetup) else Status.ERROR
                self.health.set(status, describe(error))
            await asyncio.Future()

    async def _stay_connected(self, handle: ChannelHandle) -> None:
        self.health.set(Status.STARTING)
        loop, failures = self.gateway.loop, 0
        while True:
            began, wait = loop.time(), None
            try:
                await self._connect_once(handle)
                cause = "The connection ended."
            except (NeedsSetup, Refused):
                raise
            except Exception as error:
                cause = describe(error)
                wait = error.retry_after if isinstance(error, RetryLater) else None
            stable = self.health.status == Status.CONNECTED and loop.time() > began + STABLE_SECONDS
            failures = 1 if stable else failures + 1
            self.health.set(Status.RETRYING, cause)
            await asyncio.sleep(backoff(failures, LONGEST_RECONNECT_WAIT, wait))

    async def _connect_once(self, handle: ChannelHandle) -> None:
        assert handle.connect
        limit, watching = handle.silence_limit, True

        def ready() -> None:
            if watching and not watchdog.expired():
                self.health.set(Status.CONNECTED)
                if limit:
                    watchdog.reschedule(self.gateway.loop.time() + limit)

        try:
            async with asyncio.timeout(limit) as watchdog:
                await handle.connect(ready)
        except TimeoutError:
            if watchdog.expired():
                raise RetryLater(f"The platform has been silent for {limit:g} s.") from None
            raise
        finally:
            watching = False
