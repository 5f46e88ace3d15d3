"""WebSockets: who may open one, and the one that tells a page to refresh."""

import asyncio
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.http.cookie import parse_cookie

from hermit import runtime
from hermit.accounts import signin
from hermit.accounts.actors import Actor
from hermit.gateway.bus import Payload
from hermit.orm import run_orm
from hermit.raw_asgi import Receive, Scope, Send
from hermit.sdk import wait_for

RECHECK_SECONDS = 15.0
PAUSE_SECONDS = 0.5
BUSY_SIGNALS, BUSY_PAUSE_SECONDS = 200, 5.0
"""This many signals in one pause mean that the server needs its time for replies."""
TOPICS = (
    *("config", "outage", "channel", "turn", "sender"),
    *("conversation", "records", "alerts", "audit", "erased", "vitals"),
    *("usage", "scheduled", "webhooks", "feedback", "self_test"),
)


class Refused(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


class OperatorSocket(AsyncWebsocketConsumer):
    """Open to a signed-in operator on one of our own pages, for as long as they are signed in."""

    actor: Actor

    def allows(self, actor: Actor) -> bool:
        return True

    async def opened(self) -> None:
        raise NotImplementedError

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        closed = False

        async def send_while_open(event: Scope) -> None:
            """A browser can leave at any moment, also just before something is sent."""
            nonlocal closed
            if not closed:
                closed = event["type"] == "websocket.close"
                with suppress(OSError):
                    await send(event)

        with ExitStack() as self.cleanup:
            await super().__call__(scope, receive, send_while_open)

    async def connect(self) -> None:
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        host = headers.get(b"host")
        ours = (f"http://{host}", f"https://{host}", *settings.CSRF_TRUSTED_ORIGINS)
        cookies = parse_cookie(headers.get(b"cookie", ""))
        self._session_key = cookies.get(settings.SESSION_COOKIE_NAME)
        if headers.get(b"origin") not in ours:
            await self.close()
        elif await self.still_allowed():
            await self.accept()
            self.spawn(self._recheck())
            await self.opened()

    async def still_allowed(self) -> bool:
        """Closes the socket if not."""
        actor = await run_orm(signin.actor_in, SessionStore(self._session_key))
        if actor is None or not self.allows(actor):
            await self.close()
            self.cleanup.close()
            return False
        self.actor = actor
        return True

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """A task that ends with the socket."""
        self.cleanup.callback(runtime.gateway().tasks.spawn(work).cancel)

    async def _recheck(self) -> None:
        changed = asyncio.Event()
        self.cleanup.callback(runtime.gateway().bus.subscribe("accounts", lambda _: changed.set()))
        while True:
            await wait_for(changed, RECHECK_SECONDS)
            changed.clear()
            await self.still_allowed()


class Live(OperatorSocket):
    """Sends the names of the topics that have had news, and nothing of the news itself."""

    async def opened(self) -> None:
        self._topics: set[str] = set()
        self._news = asyncio.Event()
        self._signals = 0
        bus = runtime.gateway().bus
        for topic in TOPICS:
            self.cleanup.callback(bus.subscribe(topic, partial(self._heard, topic)))
        if runtime.gateway().vitals.shown:  # It may have begun since the page was made.
            self._heard("vitals", {})
        self.spawn(self._tell())

    async def still_allowed(self) -> bool:
        before = getattr(self, "actor", None)
        allowed = await super().still_allowed()
        if allowed and before and before != self.actor:
            await self.send("role")
        return allowed

    def _heard(self, topic: str, payload: Payload) -> None:
        self._signals += 1
        if topic in self._topics or (
            topic in ("alerts", "audit", "webhooks") and not self.actor.is_admin
        ):
            return
        if "agent" not in payload or self.actor.can_see(payload["agent"]):
            self._topics.add(topic)
            if topic == "conversation":  # a name that pages do not ask about on opening
                self._topics.add("waiting")
            self._news.set()

    async def _tell(self) -> None:
        while await self._news.wait():
            topics, self._topics = self._topics, set()
            self._news.clear()
            await self.send(" ".join(topics))
            self._signals = 0
            await asyncio.sleep(PAUSE_SECONDS)
            if self._signals > BUSY_SIGNALS:
                await asyncio.sleep(BUSY_PAUSE_SECONDS)
