"""What servers and workers share: a lease that backs all their claims, and the fence around it."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.db import connection

from agents.store.commits import Store
from hermit.environment import BadSetting
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.cluster import admission, members
from hermit.gateway.cluster.signals import EVERYONE, SignalRelay
from hermit.gateway.cluster.wakeups import WakeUps
from hermit.gateway.node import ClaimLost, LocalChannels, LocalTurns, Node
from hermit.gateway.tasks import Tasks
from hermit.sdk import StorageError, wait_for
from hermit.vault import check_key

log = logging.getLogger("hermit.cluster")

BEAT_SECONDS = 1.0
LEASE_SECONDS = 10.0
TRUSTED_SECONDS = 8.0
"""From the moment that a renewal was sent. The rest of the lease is for stopping."""


class ClusterNode(Node):
    role: str
    audiences: tuple[str, ...] = (EVERYONE,)
    sweep_seconds = 2.0

    def __init__(self, tasks: Tasks, bus: Bus, store: Store) -> None:
        super().__init__(tasks, bus, store)
        self.name = f"{self.role} {os.getpid()} on {socket.gethostname()}"
        self.peers: list[members.Peer] = []
        self._lease_store = Store()
        """Its own, so that no flood of messages and no locked row can hold up a renewal."""
        self._trusted_until = 0.0
        self._fence: asyncio.TimerHandle | None = None
        self._lapse: asyncio.Task[None] | None = None
        self._woken = asyncio.Event()

    @property
    def has_lease(self) -> bool:  # type: ignore[override]
        return time.monotonic() < self._trusted_until

    @property
    def is_leader(self) -> bool:  # type: ignore[override]
        return self.has_lease and bool(self.peers) and self.peers[0].id == self.id

    async def join(self, channels: LocalChannels, turns: LocalTurns) -> None:
        self._channels, self._turns = channels, turns
        self._wake_ups = WakeUps(self._tasks, channels)
        self._relay = SignalRelay(self._tasks, self._bus, *self.audiences)
        await self._relay.start()
        await self._register()
        await self._renew()
        self._bus.subscribe("cluster", lambda _: self.beat_now())
        self._bus.subscribe("wake", self._wake_if_ours)
        self._tasks.keep("heartbeat", self._beat, essential=True)

    async def leave(self) -> None:
        self._distrust()
        with suppress(StorageError):
            await self._lease_store.submit("", members.remove, self.id)
        self._bus.publish("cluster")
        self._wake_ups.close()
        await self._relay.close()
        await self._lease_store.close()

    async def live_nodes(self) -> set[str]:
        return await self._store.submit("", members.ids)

    def check(self, holder: str) -> None:
        if not (self.has_lease and holder.startswith(self.id)):
            raise ClaimLost

    def fenced(self, write: Callable[..., None]) -> Callable[..., None]:
        return partial(members.as_member, self.id, write)

    def forward(self, agent_id: str, channel_id: str, conversation_id: int) -> None:
        wake_up = (agent_id, channel_id, conversation_id)
        if self._channels.sends_over_connection(channel_id):
            self._bus.publish("wake", where=wake_up)
        else:
            self._wake_ups.send(wake_up)

    def beat_now(self) -> None:
        self._woken.set()

    def takes_channels(self) -> bool:
        return False

    async def renewed(self) -> None:
        """Called after each renewal."""

    async def lease_lost(self) -> None:
        """The lease is lost: end all that rests on it."""
        await self._turns.abandon()

    def _wake_if_ours(self, payload: Payload) -> None:
        if self.runs_turns(payload["where"][1]) and self.has_lease and not self.stopping:
            self._turns.wake(*payload["where"])

    async def _beat(self) -> None:
        while True:
            await wait_for(self._woken, BEAT_SECONDS)
            self._woken.clear()
            try:
                if not self.has_lease:
                    await self._rejoin()
                await self._renew()
                if self.database_failure:
                    log.info("PostgreSQL is back")
                    # Or each request would find another dead connection, and wait.
                    self._tasks.spawn(asyncio.to_thread(connection.pool.check))  # type: ignore[attr-defined]
                self.database_failure = ""
                await self.renewed()
            except StorageError as error:
                if not self.database_failure:
                    log.warning("PostgreSQL is down, so messages are not taken: %s", error)
                self.database_failure = str(error)
            except BadSetting as refusal:
                log.error("Stopping, since the cluster has changed. %s", refusal)
                signal.raise_signal(signal.SIGTERM)
                await asyncio.Future()

    async def _register(self) -> None:
        self.id, asked = secrets.token_hex(8), time.monotonic()
        fingerprint, unlike = await self._lease_store.submit(
            "", members.add, self.id, self.name, admission.plugins(), LEASE_SECONDS
        )
        check_key(fingerprint)
        admission.refuse_unlike(unlike)
        self._lapse = None
        self._trust(asked)

    async def _renew(self) -> None:
        asked, before = time.monotonic(), self.peers
        self.peers = await self._lease_store.submit(
            "", members.renew, self.id, self.takes_channels(), LEASE_SECONDS
        )
        ids = {peer.id for peer in self.peers}
        if not (self.has_lease and self.id in ids):
            self._lose()
            self.beat_now()
            return
        self._trust(asked)
        if self.peers != before:
            self._bus.publish("cluster")
        if any(peer.id not in ids for peer in before):
            self._tasks.spawn(self._take_over())

    async def _take_over(self) -> None:
        with suppress(StorageError):
            await self._turns.sweep_lightly()

    async def _rejoin(self) -> None:
        await asyncio.wait([self._lose()])
        await self._lease_store.submit("", members.remove, self.id)
        await self._register()
        log.info("Joined the cluster again")

    def _trust(self, since: float) -> None:
        self._distrust()
        self._trusted_until = since + TRUSTED_SECONDS
        left = self._trusted_until - time.monotonic()
        self._fence = asyncio.get_running_loop().call_later(left, self._lose)

    def _distrust(self) -> None:
        self._trusted_until = 0
        if self._fence:
            self._fence.cancel()

    def _lose(self) -> asyncio.Task[None]:
        self._distrust()
        if self._lapse is None:
            log.warning("This process lost its lease, and gives up its turns and connections")
            self._lapse = self._tasks.spawn(self.lease_lost())
        return self._lapse
