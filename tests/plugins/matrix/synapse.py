"""A real homeserver on loopback, and a relay in front of it that can interfere."""

import asyncio
import base64
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from hermit.sdk.testing import FakeServer, until
from tests.support.ports import reserved_port
from tests.support.programs import program

PROGRAMS = Path(__file__).parents[3] / ".venv/synapse/bin"
SERVER = "hermit.test"
UPLOAD_LIMIT = 1024 * 1024


@asynccontextmanager
async def run_synapse(folder, database=":memory:"):
    """Gives the homeserver's address."""
    command = [program("synapse_homeserver", path=str(PROGRAMS)), "-c", "config.yaml"]
    port, free = reserved_port(), {"per_second": 10_000, "burst_count": 10_000}
    seed = base64.b64encode(os.urandom(32)).decode().rstrip("=")
    config = {
        "server_name": SERVER,
        "public_baseurl": f"http://127.0.0.1:{port}/",
        "listeners": [
            {
                "port": port,
                "bind_addresses": ["127.0.0.1"],
                "type": "http",
                "resources": [{"names": ["client"]}],
            }
        ],
        "database": {"name": "sqlite3", "args": {"database": database}},
        "signing_key": f"ed25519 a_1 {seed}",
        "macaroon_secret_key": "macaroon",
        "media_store_path": str(folder / "media"),
        "max_upload_size": UPLOAD_LIMIT,
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "presence": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "caches": {"sync_response_cache_duration": "0s"},
        **dict.fromkeys(("rc_message", "rc_registration", "rc_joins_per_room"), free),
        **dict.fromkeys(("rc_room_creation", "rc_media_create"), free),
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), free),
        "rc_joins": dict.fromkeys(("local", "remote"), free),
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), free),
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    with (folder / "log").open("wb") as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{port}"

    async def is_up():
        assert child.poll() is None, (folder / "log").read_text()
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"{url}/health") as response:
                return response.ok

    try:
        await until(is_up, 120, "Synapse to start")
        yield url
    finally:
        child.kill()
        child.wait()


@dataclass
class Trap:
    pattern: str
    forward: bool
    containing: bytes
    answer: web.Response | None
    sprung: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)


class Relay(FakeServer):
    def __init__(self, upstream):
        self.upstream, self.traps, self.requests = upstream, [], []
        self.rewrite_sync = None

    def trap(self, pattern, *, forward=False, containing=b"", answer=None):
        """The next request that matches gets `answer`, or else hangs until it is released.

        With `forward`, the homeserver has handled it by then, and answered with `containing`.
        """
        self.traps.append(trap := Trap(pattern, forward, containing, answer))
        return trap

    async def handle(self, request):
        line, body = f"{request.method} {request.path}", await request.read()
        self.requests.append(line)
        if trap := self._trapped(line, False, body):
            return await self._spring(trap, request)
        if request.path.startswith("/.well-known"):
            return web.Response(status=404)
        kept = ("Authorization", "Content-Type")
        headers = {name: request.headers[name] for name in kept if name in request.headers}
        url = URL(self.upstream + request.raw_path, encoded=True)
        async with aiohttp.request(request.method, url, data=body, headers=headers) as answer:
            body = await answer.read()
        if trap := self._trapped(line, True, body):
            return await self._spring(trap, request)
        if self.rewrite_sync and request.path.endswith("/sync"):
            self.rewrite_sync(batch := json.loads(body))
            body = json.dumps(batch).encode()
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)

    def _trapped(self, line, forwarded, body):
        for trap in self.traps:
            is_due = trap.forward == forwarded and trap.containing in body
            if is_due and re.search(trap.pattern, line):
                self.traps.remove(trap)
                return trap
        return None

    async def _spring(self, trap, request):
        trap.sprung.set()
        if trap.answer is not None:
            return trap.answer
        await trap.release.wait()
        if request.transport:
            request.transport.close()
        return web.Response()
