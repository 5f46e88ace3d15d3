"""Real servers and workers, each with a data folder of its own, behind a load balancer."""

import asyncio
import itertools
import os
import signal

import aiohttp
from aiohttp import web

from hermit.sdk.testing import FakeServer
from tests.support.gateway import Process

SECRET_KEY = "the cluster's secret key"


class Server(Process):
    def freeze(self):
        os.kill(self.child.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.child.pid, signal.SIGCONT)


class Worker(Server):
    _READY = "worker is running"
    _starts = 0

    async def start(self):
        self._starts = self.output.count(self._READY) if self.child else 0
        await super().start("worker")

    async def _is_up(self):
        assert self.child.returncode is None, self.output
        return self.output.count(self._READY) > self._starts


class Cluster(FakeServer):
    """`async with Cluster(...)`. Its `url` passes each request to the next server in turn."""

    PATIENCE = aiohttp.ClientTimeout(total=3)

    def __init__(self, folder, database_url="", redis_url=""):
        """Without the URLs, its one server is embedded."""
        self.folder = folder
        self.env = {
            "HERMIT_DATABASE_URL": database_url,
            "HERMIT_REDIS_URL": redis_url,
            "HERMIT_SECRET_KEY": SECRET_KEY,
        }
        self.files = {}
        """What each data folder is given: text by path."""
        self.servers, self.workers = [], []
        self._numbers, self._requests = itertools.count(1), itertools.count()

    @property
    def nodes(self):
        return self.servers + self.workers

    def add(self, kind, **env):
        """Not yet started."""
        home = self.folder / f"{kind.__name__.lower()}{next(self._numbers)}"
        node = kind(home, **self.env | {"HERMIT_PUBLIC_URL": self.url} | env)
        for name, text in self.files.items():
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(text)
        (self.workers if kind is Worker else self.servers).append(node)
        return node

    async def start(self, servers=1, workers=1):
        """All at once. Gives the new servers, then the new workers."""
        nodes = [self.add(kind) for kind in [Server] * servers + [Worker] * workers]
        await asyncio.gather(*(node.start() for node in nodes))
        return nodes

    async def __aenter__(self):
        self._client = aiohttp.ClientSession(timeout=self.PATIENCE)
        return await super().__aenter__()

    async def __aexit__(self, *exc):
        await asyncio.gather(*(node.kill() for node in self.nodes))
        await super().__aexit__(*exc)
        await self._client.close()

    async def handle(self, request):
        server = self.servers[next(self._requests) % len(self.servers)]
        call = {"headers": request.headers, "data": await request.read()}
        try:
            url = server.url + request.path_qs
            async with self._client.request(request.method, url, **call) as response:
                return web.Response(status=response.status, body=await response.read())
        except (aiohttp.ClientError, TimeoutError):
            return web.Response(status=502)
