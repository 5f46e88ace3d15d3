"""Keeps a config's secrets scrubbed while it is live, and until the work begun on it has ended."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from weakref import WeakSet

from agents.models import Agent, Channel
from channel_plugins import configs
from channel_plugins.registry import registry
from hermit import logs
from hermit.scrubber import Protection
from hermit.sdk import AgentBackend

Task = asyncio.Task[Any]


class LiveSecrets:
    def __init__(self) -> None:
        self._agents: dict[str, Protection] = {}
        self._channels: dict[str, Protection] = {}
        self._loop = asyncio.get_running_loop()
        self._users: defaultdict[str, WeakSet[Task]] = defaultdict(WeakSet)
        """By agent, the turns, webhooks and checks that have been handed one of its channels."""

    def used_here(self, agent_id: str) -> None:
        if task := asyncio.current_task(self._loop):
            self._users[agent_id].add(task)

    def hold_agent(self, row: Agent, backend: AgentBackend | None) -> None:
        secrets = configs.secrets_in(backend.config_model if backend else None, row.config)
        for settings in (row.transcription, row.speech):
            secrets |= configs.secrets_in(None, settings or {})
        protection = logs.protect(secrets)
        if replaced := self._agents.get(row.id):
            _release_after(replaced, self._users.get(row.id, ()))
        self._agents[row.id] = protection

    def drop_agent(self, agent_id: str) -> None:
        _release_after(self._agents.pop(agent_id), self._users.pop(agent_id, ()))

    def hold_channel(self, row: Channel) -> None:
        """Without a plugin, as for a slot, nothing reads the config."""
        if manifest := registry.get(row.channel_type):
            self._channels[row.id] = configs.protect(manifest.config_model, row.config)

    def drop_channel(self, row: Channel, closing: Task) -> None:
        if protection := self._channels.pop(row.id, None):
            _release_after(protection, [closing, *self._users.get(row.agent_id, ())])


def _release_after(protection: Protection, tasks: Iterable[Task]) -> None:
    running = [task for task in tasks if not task.done()]

    def wait_for_next(_: object = None) -> None:
        while running and running[-1].done():
            running.pop()
        if running:
            running[-1].add_done_callback(wait_for_next)
        else:
            protection.release()

    wait_for_next()
