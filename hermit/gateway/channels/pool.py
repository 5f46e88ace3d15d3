"""Keeps what runs in this process in step with the agent and channel rows."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from agents import backends
from agents.models import Agent, Channel, Installation, Subscription
from agents.store.commits import Store
from agents.wording import Wording
from channel_plugins import configs
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.channels import menus
from hermit.gateway.channels.health import Health
from hermit.gateway.channels.live_secrets import LiveSecrets
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks
from hermit.logs import describe
from hermit.orm import run_orm
from hermit.sdk import AgentBackend, ChannelContext


@dataclass(frozen=True)
class RunningAgent:
    row: Agent
    backend: AgentBackend | None = None
    config: Any = None
    error: str = ""
    """Why there is no backend."""

    @classmethod
    def load(cls, row: Agent) -> "RunningAgent":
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
    agents: list[RunningAgent]
    channels: list[Channel]
    events: frozenset[str]
    file_mark: str


def _changes_since(known: int) -> _Changes | None:
    revision, file_mark = Installation.objects.values_list("revision", "file_mark").get()
    if revision == known:
        return None
    # Channels are read first, so that each one's agent is found.
    enabled = Channel.objects.filter(enabled=True)
    channels = list(enabled.filter(revision__gt=known))
    return _Changes(
        revision,
        channel_ids=set(enabled.values_list("id", flat=True)),
        channels=channels,
        agents=[RunningAgent.load(row) for row in Agent.objects.filter(revision__gt=known)],
        agent_ids=set(Agent.objects.values_list("id", flat=True)),
        events=frozenset(Subscription.objects.values_list("type", flat=True)),
        file_mark=file_mark,
    )


class Pool:
    def __init__(
        self,
        tasks: Tasks,
        bus: Bus,
        store: Store,
        node: Node,
        context: Callable[[RunningChannel], ChannelContext],
    ) -> None:
        self.agents: dict[str, RunningAgent] = {}
        self.channels: dict[str, RunningChannel] = {}
        """The enabled channels."""
        self._tasks, self._bus, self._store, self._node = tasks, bus, store, node
        self._context = context
        self.revision, self.file_mark = -1, ""
        self._lock = asyncio.Lock()
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._secrets = LiveSecrets()
        self._menus_at_once = asyncio.Semaphore(menus.AT_ONCE)
        bus.subscribe("config", lambda _: tasks.spawn(self.refresh()))
        bus.subscribe("signed_out", self._signed_out)

    async def refresh(self) -> None:
        async with self._lock:
            if changes := await run_orm(_changes_since, self.revision):
                self._apply(changes)

    async def channel(self, channel_id: str) -> RunningChannel | None:
        """The channel once its plugin has started, or failed to; None unless it is enabled."""
        if channel_id not in self.channels:
            await self.refresh()
        while (channel := self.channels.get(channel_id)) and not channel.started.is_set():
            await channel.started.wait()
        if channel:
            self._secrets.used_here(channel.row.agent_id)
        return channel

    def wording(self, agent_id: str, language: str = "") -> Wording:
        if agent := self.agents.get(agent_id):
            return agent.row.wording(language)
        return Wording(tag=language)

    def sends_over_connection(self, channel_id: str) -> bool:
        channel = self.channels.get(channel_id)
        return bool(channel and channel.handle and channel.handle.sends_over_connection)

    async def settled(self, channel_id: str) -> None:
        """Wait until a change to this channel's row has taken effect here."""
        if closing := self._closing.get(channel_id):
            await asyncio.wait([closing])
        await self.channel(channel_id)

    async def stop_receiving(self) -> None:
        await asyncio.gather(*(channel.stop_receiving() for channel in self.channels.values()))

    async def close(self) -> None:
        for channel_id in list(self.channels):
            self._retire(channel_id)
        await asyncio.gather(*self._closing.values())

    def _apply(self, changes: _Changes) -> None:
        self.revision, self.file_mark = changes.revision, changes.file_mark
        self._store.events = changes.events
        for agent in changes.agents:
            before, worded = self.agents.get(agent.row.id), self.wording(agent.row.id)
            self.agents[agent.row.id] = agent
            if before and worded != self.wording(agent.row.id):
                self._reworded(agent.row.id)
            self._secrets.hold_agent(agent.row, agent.backend)
            if before and before.row.max_concurrent_turns != agent.row.max_concurrent_turns:
                self._bus.deliver("runnable", {})
        for agent_id in self.agents.keys() - changes.agent_ids:
            del self.agents[agent_id]
            self._secrets.drop_agent(agent_id)
            self._bus.deliver("agent_deleted", {"id": agent_id})
        for row in changes.channels:
            current = self.channels.get(row.id)
            if row.agent_id not in self.agents or (
                current and current.row.revision == row.revision
            ):
                continue
            self._retire(row.id)
            self._secrets.hold_channel(row)
            health = Health(row, self._tasks, self._bus, self._store)
            wording = partial(self.wording, row.agent_id)
            menu = menus.Menu(row.revision, wording, self._menus_at_once)
            parts = (self._tasks, self._bus, self._node, self._context, wording, menu)
            self.channels[row.id] = RunningChannel(row, health, *parts, self._closing.get(row.id))
        for channel_id in self.channels.keys() - changes.channel_ids:
            self._retire(channel_id)

    def _reworded(self, agent_id: str) -> None:
        for channel in self.channels.values():
            if channel.row.agent_id == agent_id:
                channel.menu.reworded.set()

    def _retire(self, channel_id: str) -> None:
        if channel := self.channels.pop(channel_id, None):
            task = self._closing[channel_id] = self._tasks.spawn(channel.close())
            self._secrets.drop_channel(channel.row, task)
            task.add_done_callback(
                lambda _: self._closing.get(channel_id) is task and self._closing.pop(channel_id)
            )

    def _signed_out(self, payload: Payload) -> None:
        channel = self.channels.get(payload["id"])
        if channel and channel.row.revision == payload["revision"]:
            channel.health.signed_out(payload["error"])
