"""A server: it takes requests, and holds its share of the long connections."""

import asyncio
import hashlib
import logging
from functools import partial

from agents.store.commits import Store
from hermit.gateway.bus import Bus
from hermit.gateway.cluster import members
from hermit.gateway.cluster.node import ClusterNode
from hermit.gateway.cluster.signals import EVERYONE, SERVERS
from hermit.gateway.node import Connect
from hermit.gateway.tasks import Tasks, cancel

log = logging.getLogger("hermit.cluster")

BEATS_WITHOUT_WORKER = 30
CONNECTS_PER_BEAT = 100
"""Thousands at once would hold the event loop until the lease ran out."""


def preferred(channel_id: str, servers: tuple[str, ...]) -> str:
    """Rendezvous hashing: all agree, and a change of servers moves the fewest channels."""
    return max(
        servers,
        key=lambda server: hashlib.blake2s(f"{server}{channel_id}".encode()).digest(),
        default="",
    )


class ServerNode(ClusterNode):
    role = "server"
    audiences = (EVERYONE, SERVERS)

    def __init__(self, tasks: Tasks, bus: Bus, store: Store) -> None:
        super().__init__(tasks, bus, store)
        self._offered: dict[str, Connect] = {}
        """The channels that could connect here."""
        self._leased: set[str] = set()
        self._unconnected: set[str] = set()
        self._connections: dict[str, asyncio.Task[None]] = {}
        self._servers: tuple[str, ...] = ()
        self._ours: dict[str, bool] = {}
        self._settled = True
        self._beats_alone = 0

    def runs_turns(self, channel_id: str) -> bool:
        connection = self._connections.get(channel_id)
        return bool(
            connection
            and self._channels.sends_over_connection(channel_id)
            and not connection.cancelling()
        )

    def takes_channels(self) -> bool:
        return self.started and not self.stopping

    def should_connect(self, channel_id: str) -> bool:
        if channel_id not in self._ours:
            self._ours[channel_id] = preferred(channel_id, self._servers) == self.id
        return self._ours[channel_id]

    async def keep_connected(self, channel_id: str, connect: Connect) -> None:
        self._offered[channel_id] = connect
        self._unsettle()
        try:
            await asyncio.Future()
        finally:
            del self._offered[channel_id]
            self._ours.pop(channel_id, None)
            self._unsettle()
            if connection := self._connections.get(channel_id):
                await cancel(connection)

    async def lease_lost(self) -> None:
        self._leased, self._unconnected, self._settled = set(), set(), False
        await asyncio.gather(super().lease_lost(), cancel(*self._connections.values()))

    async def renewed(self) -> None:
        """Costs nothing unless servers or channels have changed."""
        servers = tuple(peer.id for peer in self.peers if peer.takes_channels)
        self._beats_alone = self._beats_alone + 1 if len(servers) == len(self.peers) else 0
        if self._beats_alone == BEATS_WITHOUT_WORKER:
            log.warning("No worker is running, so messages wait. Start `hermit worker`.")
        if servers != self._servers:
            self._servers, self._ours, self._settled = servers, {}, False
        if not self._settled and self.has_lease:
            await self._rebalance()
        for _ in range(min(len(self._unconnected), CONNECTS_PER_BEAT) if self.has_lease else 0):
            if (channel_id := self._unconnected.pop()) in self._offered:
                self._connect(channel_id)
        if self._unconnected:
            self.beat_now()

    async def _rebalance(self) -> None:
        self._unconnected = set()
        wanted = set(filter(self._wants, self._offered))
        for channel_id, connection in self._connections.items():
            if channel_id not in wanted and not connection.cancelling():
                connection.cancel()
        # A lease is given up only after its connection has ended.
        release = self._leased - wanted - self._connections.keys()
        self._leased -= release
        self._settled = True
        try:
            leased = await self._lease_store.submit(
                "", members.exchange_leases, self.id, wanted - self._leased, release
            )
        except BaseException:
            self._settled = False
            raise
        if not self.has_lease:
            return
        self._leased = leased
        self._settled = self._settled and leased == wanted
        self._unconnected = (leased & wanted) - self._connections.keys()
        if release:
            self._bus.publish("cluster")

    def _wants(self, channel_id: str) -> bool:
        # Moving a channel whose turns run here would interrupt them.
        return self.should_connect(channel_id) or self.runs_turns(channel_id)

    def _connect(self, channel_id: str) -> None:
        async def hold(connect: Connect) -> None:
            await connect()

        task = self._connections[channel_id] = self._tasks.spawn(hold(self._offered[channel_id]))
        task.add_done_callback(partial(self._disconnected, channel_id))
        if self._channels.sends_over_connection(channel_id):
            self._bus.deliver("runnable", {})

    def _disconnected(self, channel_id: str, _: asyncio.Task[None]) -> None:
        del self._connections[channel_id]
        self._unsettle()

    def _unsettle(self) -> None:
        self._settled = False
        self.beat_now()
