"""The event loop: uvloop, with two delays in making connections taken out, and no stray exit."""

import asyncio
import logging
import resource
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import uvloop

log = logging.getLogger("hermit.gateway")

ACCEPTS_PER_PASS = 256


class Loop(uvloop.Loop):
    def run_until_complete(self, future: Awaitable[Any]) -> Any:  # type: ignore[override]
        """asyncio ends the process when any task calls `sys.exit()`, even one of a plugin's."""
        main = asyncio.ensure_future(future, loop=self)
        while True:
            try:
                return super().run_until_complete(main)
            except SystemExit:
                if main.done():
                    raise
                log.exception("Something tried to end the process. Hermit goes on")

    async def getaddrinfo(self, *address: Any, type: int = 0, **options: Any) -> Any:
        """Given no socket type, uvloop asks a thread about an IP address before each connection."""
        return await super().getaddrinfo(*address, type=type or socket.SOCK_STREAM, **options)

    async def create_server(  # type: ignore[override]
        self, protocol_factory: Callable[[], asyncio.Protocol], *address: Any, **options: Any
    ) -> asyncio.AbstractServer:
        """uvloop accepts one connection in each pass of the loop, and under load a pass is long."""
        listener: socket.socket | None = options.get("sock")
        # A flood must not take the descriptors before anything has counted its connections.
        at_once = min(ACCEPTS_PER_PASS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 32)

        def with_those_waiting() -> asyncio.Protocol:
            if listener and not options.get("ssl"):
                with suppress(OSError):
                    for _ in range(at_once):
                        accepted, _ = listener.accept()
                        self.create_task(self.connect_accepted_socket(protocol_factory, accepted))
            return protocol_factory()

        return await super().create_server(with_those_waiting, *address, **options)
