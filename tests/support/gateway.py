"""A running Hermit, in the test's own event loop or as a process, driven over real sockets."""

import asyncio
import os
import shutil
import signal
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import uvicorn
from django.conf import settings
from django.db import connection

from hermit import installation, runtime, server
from hermit.environment import SQLITE_FILE
from hermit.sdk.testing import until
from tests.support import migrated
from tests.support.ports import reserved_port

HERMIT = (sys.executable, "-m", "hermit")
ENDED = "SELECT count(*), count(finished_at) FROM agents_turn WHERE agent_id = %s"

STATUS = "SELECT runtime_status FROM agents_channel WHERE id = %s"


@dataclass
class Answer:
    status: int
    body: Any
    headers: Any


class Client:
    """The REST API. Helpers act on the agent `bot` unless told otherwise."""

    def __init__(self, port=None):
        self.port = port or reserved_port(self)
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = settings.HERMIT_ADMIN_TOKEN

    async def call(self, method, path, json=None, *, token=None, headers=None, **options):
        token = self.token if token is None else token
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        url = path if path.startswith("http") else self.url + path
        async with aiohttp.request(method, url, json=json, headers=headers, **options) as response:
            is_json = response.content_type == "application/json" and method != "HEAD"
            body = await (response.json() if is_json else response.text())
            return Answer(response.status, body, response.headers)

    async def ok(self, method, path, json=None, **options):
        answer = await self.call(method, path, json, **options)
        assert answer.status < 300, answer
        return answer.body

    async def add_agent(self, agent="bot", backend="scripted", access="public", **fields):
        """It answers each message, since timing decides what is joined. None is the default."""
        body = {"agentId": agent, "backend": backend, "access": access}
        body |= {"joinMessages": False, **fields}
        return await self.ok("POST", "/api/agents", body)

    async def add_channel(self, kind, config=None, *, agent="bot", status="connected"):
        body = {"channelType": kind, "config": config or {}}
        row = await self.ok("POST", f"/api/agents/{agent}/channels", body)
        return await self.channel_becomes(row, status) if status else row

    def path(self, channel):
        return f"/api/agents/{channel['agentId']}/channels/{channel['id']}"

    async def change_channel(self, channel, **fields):
        return await self.ok("PATCH", self.path(channel), fields)

    async def channel_becomes(self, channel, status):
        return await self._first(self.path(channel), lambda row: row["runtimeStatus"] == status)

    async def turns(self, agent="bot"):
        """Oldest first."""
        return (await self.ok("GET", f"/api/agents/{agent}/turns?limit=1000"))[::-1]

    async def finished(self, count=1, agent="bot"):
        """The turns, oldest first, once there are at least this many and all have ended."""
        turns = await self._first(
            f"/api/agents/{agent}/turns?limit=1000",
            lambda turns: len(turns) >= count and all(turn["finishedAt"] for turn in turns),
        )
        return turns[::-1]

    async def agent_is_down(self, agent="bot"):
        """Its outage, once it has one."""
        return (await self._first(f"/api/agents/{agent}", lambda row: row["outage"]))["outage"]

    async def senders(self, agent="bot"):
        return await self.ok("GET", f"/api/agents/{agent}/senders")

    async def set_sender(self, user_id, status="allowed", agent="bot"):
        [row] = [row for row in await self.senders(agent) if row["channelUserId"] == str(user_id)]
        return await self.ok(
            "PATCH", f"/api/agents/{agent}/senders/{row['id']}", {"status": status}
        )

    async def _first(self, path, wanted):
        """A request costs the server about 5 ms, so a long wait asks less and less often."""
        began = time.monotonic()
        while not wanted(last := await self.ok("GET", path)):
            waited = time.monotonic() - began
            assert waited < 20, f"Gave up waiting; {path} last gave {last}"
            await asyncio.sleep(min(0.01 + waited / 4, 0.2))
        return last


async def _watch(query, key, wanted):
    """Waits on the table, at a fiftieth of the cost of asking the server."""

    def is_there():
        with connection.cursor() as cursor:
            cursor.execute(query, [key])
            return wanted(cursor.fetchone())

    with suppress(AssertionError):  # asking says more of what went wrong
        await until(is_there, 5)


class InProcess(Client):
    @property
    def gateway(self):
        return runtime.gateway()

    async def start(self):
        installation.prepare()
        config = server.configuration(host="127.0.0.1", port=self.port)
        config.load()
        self._server = uvicorn.Server(config)
        self._server.lifespan = config.lifespan_class(config)
        # Listening first, as `hermit serve` does: a channel may cause a webhook as it connects.
        await self._server.startup([socket.create_server(("127.0.0.1", self.port), backlog=4096)])

    async def stop(self, grace=server.CLOSE_SECONDS):
        """No request outlives the gateway: its thread would hang, or meet the next test's data."""
        await self.gateway.drain()
        for listener in self._server.servers:
            listener.close()
        state, deadline = self._server.server_state, time.monotonic() + grace

        def all_ended():
            for client in list(state.connections):
                if not client.transport.is_closing():
                    client.shutdown()
                if time.monotonic() >= deadline:
                    client.transport.abort()
            return not (state.connections or state.tasks)

        await until(all_ended, 60, "the requests in flight to end")
        await self._server.lifespan.shutdown()

    async def channel_becomes(self, channel, status):
        await _watch(STATUS, channel["id"], lambda row: row == (status,))
        return await super().channel_becomes(channel, status)

    async def finished(self, count=1, agent="bot"):
        await _watch(ENDED, agent, lambda row: row[0] == row[1] >= count)
        return await super().finished(count, agent)

    async def restart(self):
        await self.stop()
        await self.start()


class Process(Client):
    """The real command, on its own data folder."""

    def __init__(self, home, command=HERMIT, **env):
        super().__init__()
        self.home, self.command, self.child = home, command, None
        self.env = {
            **os.environ,
            "HERMIT_HOME": str(home),
            "HERMIT_PUBLIC_URL": self.url,
            "HERMIT_ADMIN_TOKEN": self.token,
            **env,
        }
        for name in ("DJANGO_SETTINGS_MODULE", "DJANGO_ALLOW_ASYNC_UNSAFE"):
            self.env.pop(name, None)
        home.mkdir(parents=True, exist_ok=True)
        self._log = home.with_name(f"{home.name}-{self.port}.log")

    @property
    def output(self):
        return self._log.read_text()

    async def run(self, *arguments):
        """Another `hermit` command on the same data: its exit code and output."""
        child = await self._spawn(arguments, asyncio.subprocess.PIPE)
        output, _ = await child.communicate()
        return child.returncode, output.decode()

    async def start(self, *arguments, from_nothing=False):
        """A first start finds its tables made, unless `from_nothing` or by another command."""
        database = self.home / SQLITE_FILE
        embedded = not self.env.get("HERMIT_DATABASE_URL")
        if embedded and self.command == HERMIT and not (from_nothing or database.exists()):
            shutil.copy(await asyncio.to_thread(migrated.sqlite_file), database)
        with self._log.open("ab") as log:
            self.child = await self._spawn(arguments or ("serve", "--port", str(self.port)), log)
        await until(self._is_up, 90, "the server to start")

    async def stop(self, how=signal.SIGTERM):
        if self.child and self.child.returncode is None:
            os.killpg(self.child.pid, how)
            await self.child.wait()

    async def kill(self):
        await self.stop(signal.SIGKILL)

    def _spawn(self, arguments, output):
        return asyncio.create_subprocess_exec(
            *self.command,
            *arguments,
            env=self.env,
            cwd=self.home.parent,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )

    async def _is_up(self):
        assert self.child.returncode is None, self.output
        try:
            return (await self.call("GET", "/health")).status == 200
        except (aiohttp.ClientError, OSError):
            return False
