"""What is wrong with this process itself. It is in memory, since the database may be the cause."""

import time
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from agents.store.commits import Store
from hermit import disk, environment, stores
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks
from hermit.threads import run_file_io

LOOK_SECONDS = 2.0
REMEMBERED_LOOKS = 3
"""For how many looks another process's troubles are shown after it last told of them."""
FULL_BYTES = 1 << 20
DATABASE = "database"
NOT_STORING = "New messages are refused until that is fixed; no restart is needed."


class Trouble(NamedTuple):
    name: str
    """Short, fixed and fit for anyone to read."""
    text: str
    is_fatal: bool = False
    """Whether it keeps this process from taking or answering messages."""


class Vitals:
    def __init__(self, tasks: Tasks, bus: Bus, store: Store, node: Node) -> None:
        self._tasks, self._bus, self._store, self._node = tasks, bus, store, node
        self._told: list[Trouble] = []
        self._disk: Trouble | None = None
        self._others: dict[str, list[str]] = {}
        self._heard_at: dict[str, float] = {}
        self.shown: list[str] = []
        """For pages: the troubles of every process, as of the last look."""
        bus.subscribe("troubles", self._heard)

    def troubles(self) -> list[Trouble]:
        """It may be called from any thread."""
        found = [self._storage(), self._lease()]
        for service in list(self._tasks.services.values()):
            if service.failures:
                text = (
                    f"The {service.name} task has stopped, and is being restarted. "
                    "The log has the cause."
                )
                found.append(Trouble(f"task:{service.name}", text, service.essential))
        return [trouble for trouble in found if trouble]

    def others(self) -> list[str]:
        """What the cluster's other processes say of themselves."""
        return [f"{name}: {text}" for name, texts in list(self._others.items()) for text in texts]

    @property
    def why_not_storing(self) -> str:
        """As of the last look, so that asking costs nothing."""
        return next((trouble.text for trouble in self._told if trouble.name == DATABASE), "")

    async def look(self) -> None:
        """Finds out whether the database is back, and tells pages and processes of any change."""
        self._store.probe()
        before, self._told = self._told, self.troubles()
        texts = [trouble.text for trouble in self._told]
        if self._told or before:
            self._bus.publish("troubles", process=self._node.name, texts=texts)
        for name, at in list(self._heard_at.items()):
            if time.monotonic() - at > REMEMBERED_LOOKS * LOOK_SECONDS:
                del self._heard_at[name], self._others[name]
        if self.shown != (shown := texts + self.others()):
            self.shown = shown
            self._bus.deliver("vitals", {})
            self._bus.deliver("channel", {})  # What their statuses show rests on it.

    async def measure_disk(self) -> None:
        """Apart from `look`, since a network file system may never answer."""
        self._disk = await run_file_io(_disk_trouble)

    def _heard(self, payload: Payload) -> None:
        if (name := payload["process"]) != self._node.name:
            self._others[name], self._heard_at[name] = payload["texts"], time.monotonic()

    def _storage(self) -> Trouble | None:
        failure = self._store.failure or self._node.database_failure
        if failure and not (self._disk and self._disk.is_fatal):
            cause = failure.partition("\n")[0].rstrip(".")
            return Trouble(DATABASE, f"The database fails: {cause}. {NOT_STORING}", True)
        return self._disk

    def _lease(self) -> Trouble | None:
        text = (
            "This process has lost its place in the cluster, and answers nothing until it rejoins."
        )
        return None if self._node.has_lease else Trouble("lease", text, True)


def _disk_trouble() -> Trouble | None:
    if not settings.HERMIT_SCALED_OUT and disk.space(settings.HERMIT_HOME)[0] < FULL_BYTES:
        return Trouble(DATABASE, f"The disk is full. {NOT_STORING}", True)
    free, reserve = disk.space(Path(settings.MEDIA_ROOT))
    if free >= reserve or environment.text(stores.STORAGE):
        return None
    text = (
        f"The disk has under {reserve >> 20} MiB free, which are kept for messages. "
        "Files that people send are not read, and answers with files wait."
    )
    return Trouble("disk", text)
