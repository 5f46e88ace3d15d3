"""What surrounds a recorded installation: its platforms, its model and its database."""

import asyncio
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from hermit.sdk.testing import FakeServer
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.plugins.matrix.people import Person
from tests.plugins.matrix.synapse import Relay, run_synapse
from tests.support import services
from tests.support.cluster import Server, Worker
from tests.support.programs import program

HERE = Path(__file__).parent
RELEASES = sorted(path.name for path in HERE.iterdir() if path.name.isdigit())
"""The folders of the released format versions."""
DATABASES = ("sqlite", "postgresql")
MODEL_KEY = "sk-released-0123456789"
OPERATOR = {"username": "operator", "password": "correct horse battery"}
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))

# Telegram's users, by what became of their message.
ANSWERED, FAILED, STOPPED, EXPIRED, WAITING, BLOCKED, HALF_SENT, TAKEN_OVER = range(101, 109)


class World(FakeServer):
    """It is also the HTTP proxy by which Hermit reaches the fakes under names that never change."""

    def __init__(self, folder, database):
        self.folder = folder
        self.home = folder / "home"
        self.database_url = ""
        self._database = database
        self._nodes = []

    async def __aenter__(self):
        await super().__aenter__()
        async with AsyncExitStack() as stack:
            stack.push_async_exit(super().__aexit__)
            self.env = {"http_proxy": self.url, "no_proxy": ""}
            if self._database == "postgresql":
                try:
                    self.database_url = services.shared(services.Postgres).new_database()
                    redis = stack.enter_context(services.Redis())
                except services.NotInstalled as missing:
                    pytest.skip(str(missing))
                self.env["HERMIT_DATABASE_URL"] = self.database_url
                self.env["HERMIT_REDIS_URL"] = redis.url
                self.env["HERMIT_SECRET_KEY"] = "the released cluster's secret key"
            matrix = self.folder / "matrix"
            matrix.mkdir(parents=True, exist_ok=True)
            self.synapse = await stack.enter_async_context(run_synapse(matrix, "synapse.db"))
            self.ann = Person(self.synapse, matrix)
            stack.push_async_callback(self.ann.client.close)
            self.telegram = await stack.enter_async_context(FakeTelegram())
            self.model = FakeModel(MODEL_KEY)
            self._hosts = {
                "telegram.test": self.telegram,
                "model.test": self.model,
                "matrix.test": Relay(self.synapse),
            }
            stack.push_async_callback(self.kill)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exc):
        await self._stack.aclose()

    async def handle(self, request):
        return await self._hosts[request.host].handle(request.clone(rel_url=request.rel_url))

    def hermit(self, kind=Server, **options):
        """Not started."""
        return kind(self.home, **self.env | options)

    async def start(self, **options):
        """Gives the server."""
        kinds = [Server, Worker] if self.database_url else [Server]
        self._nodes = [self.hermit(kind, **options) for kind in kinds]
        await asyncio.gather(*(node.start() for node in self._nodes))
        return self._nodes[0]

    async def kill(self):
        await asyncio.gather(*(node.kill() for node in self._nodes))

    def postgresql(self, tool, *arguments):
        command = [program(tool), "--no-owner", "--dbname", self.database_url, *arguments]
        subprocess.run(command, check=True)
