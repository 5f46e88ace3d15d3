"""Keeps what runs in this process in step with the agent and channel rows."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agents import backends
from agents.models import Agent, Channel, Installation
from channel_plugins import configs
from hermit.gateway.bus import Payload
from hermit.gateway.line import Line
from hermit.gateway.live_secrets import LiveSecrets
from hermit.gateway.runtime import db
from hermit.logs import describe
from hermit.sdk import AgentBackend

if TYPE_CHECKING:
    from hermit.gateway.core import Gateway


@dataclass(frozen=True)
class LiveAgent:
    row: Agent
    backend: AgentBackend | None = None
    config: Any = None
    error: str = ""
    """Why there is no backend."""

    @classmethod
    def load(cls, row: Agent) -> "LiveAgent":
        try:
            backend = backends.get(row.backend)
            return cls(row, backend, configs.parse(backend.config_model, row.config))
        except Exception as error:
            return cls(row, error=describe(error))


@dataclass(frozen=True)
class _Changes:
    revision: int
    agent_ids: set[str]
    channel_ids: set[str]
    agents: list[LiveAgent]
    channels: list[Channel]


def _changes_since(known: int) -> _Changes | None:
    revision = Installation.objects.values_list("revision", flat=True).get()
    if revision == known:
        return None
    # Channels are read first, so that each one's agent is found.
    enabled = Channel.objects.filter(enabled=True)
    channels = list(enabled.filter(revision__gt=known))
    return _Changes(
        revision,
        channel_ids=set(enabled.values_list("id", flat=True)),
        channels=channels,
        agents=[LiveAgent.load(row) for row in Agent.objects.filter(revision__gt=known)],
        agent_ids=set(Agent.objects.values_list("id", flat=True)),
    )


class Pool:
    def __init__(self, gateway: "Gateway") -> None:
        self.agents: dict[str, LiveAgent] = {}
        self.lines: dict[str, Line] = {}
        """The enabled channels."""
        self._gateway = gateway
        self.revision = -1
        self._lock = asyncio.Lock()
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._secrets = LiveSecrets()
        gateway.bus.subscribe("config", lambda _: gateway.spawn(self.refresh()))
        gateway.bus.subscribe("signed_out", self._signed_out)

    async def refresh(self) -> None:
        async with self._lock:
            if changes := await db(_changes_since, self.revision):
                self._apply(changes)

    async def line(self, channel_id: str) -> Line | None:
        """The channel once its plugin has started, or failed to; None unless it is enabled."""
        if channel_id not in self.lines:
            await self.refresh()
        while (line := self.lines.get(channel_id)) and not line.started.is_set():
            await line.started.wait()
        if line:
            self._secrets.used_here(line.row.agent_id)
        return line

    async def settled(self, channel_id: str) -> None:
        """Wait until a change to this channel's row has taken effect here."""
        if closing := self._closing.get(channel_id):
            await asyncio.wait([closing])
        await self.line(channel_id)

    async def hang_up(self) -> None:
        await asyncio.gather(*(line.hang_up() for line in self.lines.values()))

    async def close(self) -> None:
        for channel_id in list(self.lines):
            self._retire(channel_id)
        await asyncio.gather(*self._closing.values())

    def _apply(self, changes: _Changes) -> None:
        self.revision = changes.revision
        for agent in changes.agents:
            before = self.agents.get(agent.row.id)
            self.agents[agent.row.id] = agent
            self._secrets.hold_agent(agent.row, agent.backend)
            if before and before.row.max_concurrent_turns != agent.row.max_concurrent_turns:
                self._gateway.scheduler.sweep_soon()
        for agent_id in self.agents.keys() - changes.agent_ids:
            del self.agents[agent_id]
            self._secrets.drop_agent(agent_id)
            self._gateway.scheduler.stop_agent(agent_id)
        for row in changes.channels:
            current = self.lines.get(row.id)
            if row.agent_id not in self.agents or (current and current.revision == row.revision):
                continue
            self._retire(row.id)
            self._secrets.hold_channel(row)
            self.lines[row.id] = Line(self._gateway, row, after=self._closing.get(row.id))
        for channel_id in self.lines.keys() - changes.channel_ids:
            self._retire(channel_id)

    def _retire(self, channel_id: str) -> None:
        if line := self.lines.pop(channel_id, None):
            task = self._closing[channel_id] = self._gateway.spawn(line.close())
            self._secrets.drop_channel(line.row, task)
            task.add_done_callback(
                lambda _: self._closing.get(channel_id) is task and self._closing.pop(channel_id)
            )

    def _signed_out(self, payload: Payload) -> None:
        line = self.lines.get(payload["id"])
        if line and line.revision == payload["revision"]:
            line.health.signed_out(payload["error"])
