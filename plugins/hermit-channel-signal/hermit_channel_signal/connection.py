"""The socket. In its manual mode the service fetches from Signal only while this is open.

It takes no acknowledgements, and drops what it cannot write at once. So reading never waits for
storage, and the only way to make messages wait is to hang up between two of them.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from aiohttp import ClientError, ClientWSTimeout, WSMsgType

from hermit.sdk import (
    Background,
    ChannelContext,
    Ready,
    Refused,
    RetryLater,
    Socket,
    SocketClosed,
    StorageError,
    open_socket,
)
from hermit_channel_signal.api import Service, can_wait
from hermit_channel_signal.gaps import Gaps
from hermit_channel_signal.inbox import Inbox

HEARTBEAT_SECONDS = 20.0
SILENCE_SECONDS = 65.0
RECONNECT_SECONDS = 0.5
LINK_CHECK_SECONDS = 300.0
STALL_SECONDS = 2.0
RENEW_SECONDS = 900.0
"""The service loses its subscription when signal-cli restarts, and leaves the socket open."""
QUIET_SECONDS = 0.2
# Together, these three fit the five seconds that Hermit gives a cancelled connection.
QUIET_WAIT_SECONDS = 2.0
CLOSE_SECONDS = 1.0
STORAGE_SECONDS = 1.5

_CANNOT_STORE = "Hermit cannot store messages, so it has stopped fetching them."


class Connection:
    def __init__(self, service: Service, ctx: ChannelContext) -> None:
        self._service = service
        self._ctx = ctx
        self._gaps = Gaps(ctx)
        self._inbox = Inbox(service, ctx, self._gaps)
        self._service_was_up = True
        self._event_at = 0.0
        self._opened_at = 0.0

    async def connect(self, ready: Ready) -> None:
        renewal = False
        try:
            while await self._listen(ready, renewal=renewal):
                renewal = True
                # The service must end its subscription before it is asked for a new one.
                await asyncio.sleep(QUIET_SECONDS)
        except (RetryLater, Refused) as error:
            self._service_was_up = False
            # No growing backoff: a service that does not wait loses messages every second.
            cause = f"Not listening to signal-cli-rest-api. {error}"
            raise RetryLater(cause, retry_after=RECONNECT_SECONDS) from None
        except StorageError:
            raise RetryLater(_CANNOT_STORE, retry_after=RECONNECT_SECONDS) from None

    async def stop(self) -> None:
        with suppress(StorageError, TimeoutError):
            async with asyncio.timeout(STORAGE_SECONDS):
                await self._inbox.store()
        if lost := len(self._inbox):
            self._ctx.log.error("Up to %d Signal messages are lost: storage was failing.", lost)

    async def _listen(self, ready: Ready, *, renewal: bool) -> bool:
        """True if the socket was closed only to be renewed."""
        await self._service.require_json_rpc()
        self._gaps.service_can_wait = can_wait(self._service.version)
        await self._require_storage()
        url = f"ws{self._service.url[4:]}/v1/receive/{self._service.account}"
        timeout = ClientWSTimeout(ws_close=QUIET_SECONDS)
        alive = partial(self._hear, ready)
        async with open_socket(
            self._ctx, url, ping_seconds=HEARTBEAT_SECONDS, alive=alive, timeout=timeout
        ) as socket:
            self._gaps.begin(service_was_up=self._service_was_up, renewal=renewal)
            self._service_was_up, self._opened_at = True, time.monotonic()
            try:
                return await self._run_until_closed(socket, ready)
            finally:
                with suppress(StorageError, TimeoutError):
                    async with asyncio.timeout(STORAGE_SECONDS):
                        await self._inbox.store()
                        await self._gaps.save()

    async def _require_storage(self) -> None:
        """Memory is a worse place for messages than Signal's server, but better than none."""
        try:
            async with asyncio.timeout(STORAGE_SECONDS):
                await self._gaps.load()
                await self._inbox.store()
        except (StorageError, TimeoutError):
            if self._gaps.messages_wait or self._inbox.is_full:
                raise StorageError from None

    async def _run_until_closed(self, socket: Socket, ready: Ready) -> bool:
        async with Background() as tasks:
            jobs = (
                reader := tasks.spawn(self._read(socket, ready)),
                tasks.spawn(self._inbox.keep_storing()),
                tasks.spawn(self._gaps.keep_saving()),
                tasks.spawn(self._watch_link()),
                tasks.spawn(self._watch_flow()),
            )
            try:
                done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
                self._service_was_up = reader not in done
                return self._service_was_up
            finally:
                if not reader.done():
                    await self._hang_up(socket, reader)

    async def _hang_up(self, socket: Socket, reader: asyncio.Task[None]) -> None:
        deadline = time.monotonic() + (QUIET_WAIT_SECONDS if self._gaps.service_can_wait else 0)
        while (wait := min(self._event_at + QUIET_SECONDS, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        was_quiet, last_event_at = self._is_quiet(), self._event_at
        with suppress(ClientError, ConnectionError):
            # Not `close`, which discards what arrives before the service's answer.
            await socket.raw.send_frame(b"", WSMsgType.CLOSE)
            answered, _ = await asyncio.wait([reader], timeout=CLOSE_SECONDS)
            if answered and was_quiet and self._event_at == last_event_at:
                self._gaps.hang_up()

    def _is_quiet(self) -> bool:
        return time.monotonic() - self._event_at >= QUIET_SECONDS

    async def _read(self, socket: Socket, ready: Ready) -> None:
        ready()
        with suppress(SocketClosed):
            while True:
                frame = await socket.receive()
                self._hear(ready)
                self._event_at = time.monotonic()
                self._inbox.add(frame)

    def _hear(self, ready: Ready) -> None:
        self._gaps.hear()
        ready()

    async def _watch_link(self) -> None:
        """An unlinked device just hears nothing. Hanging up for less could lose messages."""
        while True:
            try:
                await self._service.require_link()
            except (RetryLater, Refused) as error:
                self._ctx.notice(f"The service may not be receiving. {error}")
            await asyncio.sleep(LINK_CHECK_SECONDS)

    async def _watch_flow(self) -> None:
        """Raises when fetching should pause, and returns when the socket should be renewed."""
        while True:
            await asyncio.sleep(STALL_SECONDS / 2)
            may_leave = self._gaps.messages_wait and self._is_quiet()
            if self._inbox.is_full or (may_leave and self._inbox.stalled_seconds > STALL_SECONDS):
                raise StorageError
            if (
                may_leave
                and time.monotonic() > max(self._event_at, self._opened_at) + RENEW_SECONDS
            ):
                return
