"""A channel of each shape. `flaw` breaks it in one way, for the contract suite to find."""

import asyncio
import hashlib
import hmac
import itertools
import time
from contextlib import suppress

import pytest
from aiohttp import web

from hermit.sdk import (
    AgentFailure,
    ChannelHandle,
    ChannelManifest,
    HttpError,
    Message,
    NeedsSetup,
    Refused,
    Response,
    RetryLater,
    Sender,
    StorageError,
    collect,
    require_match,
)
from hermit.sdk.testing import FakeServer, until

_counter = itertools.count()


class Platform(FakeServer):
    def __init__(self):
        self.events, self.shown = [], []

    async def handle(self, request):
        if request.path == "/send":
            self.shown.append(await request.text())
            return web.json_response({})
        if request.path in ("/edit", "/append"):
            kept = self.shown[-1] if request.path == "/append" else ""
            self.shown[-1] = kept + await request.text()
            return web.json_response({})
        if "after" not in request.query:
            return web.json_response([])
        after = int(request.query["after"])
        return web.json_response(await until(lambda: self.events[after:]))


def signature(secret, body):
    return hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


class Sample:
    def __init__(self, flaw, config, ctx):
        self.flaw, self.ctx, self.url = flaw, ctx, config["url"]
        self.secret = config.get("secret", "")
        self.counter = itertools.count()

    def read(self, request):
        expected = signature(self.secret, request.body)
        if self.flaw == "checks only if signed":
            require_match(request.headers.get("x-signature", expected), expected)
        elif self.flaw != "checks nothing":
            require_match(request.headers.get("x-signature"), expected)
        if self.flaw == "takes any body":
            with suppress(HttpError):
                return request.json()
            return {"type": "noise"}
        return request.json()

    def translate(self, event):
        if event["type"] != "message" and self.flaw != "ignores nothing":
            return None
        ids = {
            "fresh ids": str(next(_counter)),
            "one id": "1",
            "counts from zero": str(next(self.counter)),
        }
        return Message(
            id=ids.get(self.flaw) or str(event["id"]),
            session="other" if self.flaw == "wrong session" else event["chat"],
            text=event["text"],
            address={"chat": event["chat"]},
            sender=Sender("ann"),
            sent_at=time.time() * (1000 if self.flaw == "milliseconds" else 1),
        )

    async def store(self, events):
        if self.flaw == "trusts the shape":
            await self.ctx.receive(*filter(None, map(self.translate, events)))
            return
        with suppress(*[StorageError] if self.flaw == "acknowledges first" else []):
            await self.ctx.ingest(events, self.translate)

    async def webhook(self, request):
        await self.store([self.read(request)])
        return Response(204)

    async def ask(self, request):
        try:
            message = self.translate(self.read(request))
        except (KeyError, TypeError):
            raise HttpError(400, "Not a message.") from None
        if not message:
            return Response(204)
        events = self.ctx.agent.invoke(message.session, message.text, id=message.id)
        if self.flaw == "shows thinking":
            return Response.text("".join([getattr(e, "delta", "") async for e in events]))
        try:
            return Response.text((await collect(events)).text)
        except AgentFailure:
            return Response(200 if self.flaw == "hides failure" else 502)

    async def connect(self, ready):
        try:
            await self.ctx.http.request("GET", f"{self.url}/hello")
        except asyncio.CancelledError:
            if self.flaw == "hangs":
                await asyncio.Future()
            raise
        while True:
            ready()
            after = await self.ctx.state.get("after", 0)
            events = (await self.ctx.http.request("GET", f"{self.url}/?after={after}")).json()
            await self.store(events)
            await self.ctx.state.set("after", after + len(events))

    async def send(self, message):
        if self.flaw == "drops plain text" and not message.formatted:
            return "ref"
        if self.flaw != "sends nothing":
            answer = await self.ctx.http.request("POST", f"{self.url}/send", data=message.text)
            if self.flaw == "retries the unreadable" and answer.body != b"{}":
                raise RetryLater("That is not the platform's answer.")
        return "ref"

    async def edit(self, ref, message):
        if self.flaw != "edits nothing":
            await self.ctx.http.request("POST", f"{self.url}/edit", data=message.text)

    start = send

    async def finish(self, ref, message, shown):
        if not message.source.startswith(shown) and self.flaw != "always appends":
            raise Refused("It is not a continuation.")
        await self.ctx.http.request("POST", f"{self.url}/append", data=message.source[len(shown) :])


def manifest_for(shape, flaw=""):
    def parse_config(values):
        if flaw == "crashes without its secret":
            return values | {"secret": values["secret"].strip()}
        return values

    async def start(config, ctx):
        sample = Sample(flaw, config, ctx)
        if not sample.secret and flaw == "waits without its secret":
            raise RetryLater("The platform is busy.")
        if not sample.secret and flaw != "fails open":
            raise NeedsSetup("There is no secret.")
        if flaw == "calls on start":
            await ctx.http.request("GET", sample.url)
        if flaw == "dials on start":
            with suppress(OSError):
                _, writer = await asyncio.open_connection("127.0.0.1", sample.url.split(":")[2])
                writer.close()
        if shape in ("connect", "no ids"):
            return ChannelHandle(connect=sample.connect, send=sample.send)
        return ChannelHandle(
            routes={"/events" if flaw == "any method" else "POST /events": getattr(sample, shape)},
            max_body_bytes=1 << 40 if flaw == "no cap" else 200_000,
            send=sample.send if shape == "webhook" else None,
            edit=sample.edit,
            stream=sample,
        )

    key = "Sample" if flaw == "bad key" else "sample"
    return ChannelManifest(
        manifest_version=1,
        key=key,
        namespace="sample",
        display_name="Sample",
        start=start,
        parse_config=parse_config,
    )


class Hooks:
    session = "room"
    secret = "secret"
    has_times = True

    @pytest.fixture
    async def platform(self):
        async with Platform() as platform:
            yield platform

    def config(self):
        return {"secret": "hush", "url": self.fake.url}

    def event(self, number, text):
        return {"type": "message", "id": number, "chat": "room", "text": text}

    def ignored_event(self):
        return {**self.event(9, "Ann is typing"), "type": "typing"}

    def unreadable_event(self):
        return {"type": "message"}

    def sign(self, body):
        return {"X-Signature": signature(self.values["secret"], body)}

    async def emit(self, event):
        self.fake.events.append(event)

    def sent(self):
        return self.fake.shown
