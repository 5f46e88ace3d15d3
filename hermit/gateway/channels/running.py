"""One enabled channel at one revision of its row: its plugin's handle and its connection."""

import asyncio
import itertools
import logging
from collections.abc import Callable

from agents.models import Channel
from agents.store import channels
from agents.wording import Wording
from channel_plugins import configs
from channel_plugins.registry import registry
from hermit.gateway.backoff import backoff
from hermit.gateway.bus import Bus
from hermit.gateway.channels.containment import contained_handle, isolated
from hermit.gateway.channels.health import Health
from hermit.gateway.channels.menus import Menu
from hermit.gateway.channels.pacing import Pacer
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks, cancel
from hermit.logs import describe
from hermit.sdk import (
    Background,
    ChannelContext,
    ChannelHandle,
    NeedsSetup,
    Refused,
    RetryLater,
    StorageError,
)
from hermit.sdk.routes import Router
from hermit.text import as_key

log = logging.getLogger("hermit.channels")

START_SECONDS = 15.0
STOP_SECONDS = 5.0
LONGEST_RECONNECT_WAIT = 60.0
STABLE_SECONDS = 30.0

Status = Channel.Status


class RunningChannel:
    def __init__(
        self,
        row: Channel,
        health: Health,
        tasks: Tasks,
        bus: Bus,
        node: Node,
        context: Callable[["RunningChannel"], ChannelContext],
        wording: Callable[..., Wording],
        menu: Menu,
        after: asyncio.Task[None] | None,
    ) -> None:
        """`after` closes the revision before this one."""
        self.row, self.id, self.menu = row, row.id, menu
        self.wording = wording
        """Its agent's as it is now, given the reader's language if that is known."""
        self.health, self.tasks, self.pacer = health, tasks, Pacer(row.id, bus)
        self.handle: ChannelHandle | None = None
        """None until `started`, and after that if the plugin could not start."""
        self.router = Router({})
        self.started = asyncio.Event()
        self.interrupted = asyncio.Event()
        """Set when waiting on it is pointless: it was replaced, or Hermit is stopping."""
        self.followers = 0
        """Open requests that follow one of its sessions."""
        self._bus, self._node, self._context, self._after = bus, node, context, after
        self._failure: Exception | None = None
        self._task = tasks.spawn(self._run())

    @property
    def has_failed(self) -> bool:
        return self.handle is None and self.started.is_set()

    @property
    def is_restarting(self) -> bool:
        """Its plugin's start failed, and is tried again."""
        return isinstance(self._failure, RetryLater | StorageError)

    def session_id(self, session: str) -> str:
        return f"{self.row.namespace}:{as_key(session)}"

    async def stop_receiving(self) -> None:
        """Stop receiving, unless the replies that are under way need the connection."""
        self.interrupted.set()
        self.pacer.close()
        if not (self.handle and self.handle.sends_over_connection):
            await cancel(self._task)

    async def close(self) -> None:
        self.interrupted.set()
        self.pacer.close()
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
            if not (self._failure and self.is_restarting):
                break
            if self._node.should_connect(self.id):
                self.health.set(Status.RETRYING, describe(self._failure))
            await asyncio.sleep(backoff(failures, LONGEST_RECONNECT_WAIT))
        self._bus.deliver("runnable", {})
        await self._node.keep_connected(self.id, self._connect)

    async def _start(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                handle = contained_handle(await isolated(self._start_plugin))
            self.router = Router(handle.routes, handle.max_body_bytes)
            self.pacer.keep_to(handle)
        except Exception as error:
            late = RetryLater(f"The plugin did not start within {START_SECONDS:g} s.")
            self._failure = late if isinstance(error, TimeoutError) else error
            return
        self.handle, self._failure = handle, None
        path = next(iter(self.router.paths), "")
        if path != self.row.webhook_path:
            await self.health.write(channels.set_webhook_path, self.row.revision, path)

    async def _start_plugin(self) -> ChannelHandle:
        if self.row.channel_type in (Channel.EXTERNAL, Channel.PANEL):
            return ChannelHandle()
        manifest = registry.get(self.row.channel_type)
        if manifest is None:
            raise Refused(registry.why_missing(self.row.channel_type))
        config = configs.parse_channel(manifest, self.row.config)
        return await manifest.start(config, self._context(self)) or ChannelHandle()

    async def _connect(self) -> None:
        with self.health.reporting():
            try:
                if self._failure:
                    raise self._failure
                async with Background() as beside:
                    if self.handle and (set_commands := self.handle.set_commands):
                        beside.spawn(self.menu.keep(set_commands, self._context(self)))
                    if self.handle and self.handle.connect:
                        await self._stay_connected(self.handle)
                    self._connected()
                    await asyncio.Future()
            except Exception as error:
                status = Status.NEEDS_SETUP if isinstance(error, NeedsSetup) else Status.ERROR
                self.health.set(status, describe(error))
            await asyncio.Future()

    def _connected(self) -> None:
        self.health.set(Status.CONNECTED)
        self.menu.connected.set()

    async def _stay_connected(self, handle: ChannelHandle) -> None:
        self.health.set(Status.STARTING)
        loop, failures = asyncio.get_running_loop(), 0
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
        loop, limit, watching = asyncio.get_running_loop(), handle.silence_limit, True

        def ready() -> None:
            if watching and not watchdog.expired():
                self._connected()
                if limit:
                    watchdog.reschedule(loop.time() + limit)

        try:
            async with asyncio.timeout(limit) as watchdog:
                await handle.connect(ready)
        except TimeoutError:
            if watchdog.expired():
                raise RetryLater(f"The platform has been silent for {limit:g} s.") from None
            raise
        finally:
            watching = False
