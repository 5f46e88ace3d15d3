"""This process's place among the others. Embedded, there are none; `cluster/` overrides this."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Protocol

from agents.store.commits import Store
from hermit.gateway.bus import Bus
from hermit.gateway.tasks import Tasks

Connect = Callable[[], Awaitable[None]]


class ClaimLost(Exception):
    """Another process may have this turn now. Stop without another word to the platform."""


class LocalChannels(Protocol):
    revision: int

    async def refresh(self) -> None: ...

    def sends_over_connection(self, channel_id: str) -> bool: ...


class LocalTurns(Protocol):
    def wake(self, agent_id: str, channel_id: str, conversation_id: int) -> None: ...

    async def sweep_lightly(self) -> None: ...

    async def abandon(self) -> None: ...


class Node:
    sweep_seconds: float = 120
    is_leader = True
    """Whether work that happens once per installation happens here."""
    has_lease = True
    """Whether a claim made here now would hold."""
    database_failure = ""
    """Why the lease cannot be renewed."""
    name = "Hermit"

    def __init__(self, tasks: Tasks, bus: Bus, store: Store) -> None:
        self.id = secrets.token_hex(8)
        self.started = self.stopping = False
        self._tasks, self._bus, self._store = tasks, bus, store

    async def join(self, channels: LocalChannels, turns: LocalTurns) -> None:
        pass

    async def leave(self) -> None:
        pass

    async def live_nodes(self) -> set[str]:
        """The ids of those whose claims still stand."""
        return {self.id}

    def check(self, holder: str) -> None:
        """Called before each send. Raises `ClaimLost` if this claim may have been given up on."""

    def fenced(self, write: Callable[..., None]) -> Callable[..., None]:
        """The same store function, but refused once this node has been given up on."""
        return write

    def runs_turns(self, channel_id: str) -> bool:
        return True

    def forward(self, agent_id: str, channel_id: str, conversation_id: int) -> None:
        """Tell the other processes of work that this one cannot take."""

    def should_connect(self, channel_id: str) -> bool:
        """Whether this channel's connection, and so its status, belongs here."""
        return True

    async def keep_connected(self, channel_id: str, connect: Connect) -> None:
        """Run `connect`, which ends only when cancelled, whenever the connection belongs here."""
        await connect()
