"""Signed deliveries, as JSON or as a form with the JSON in `payload`."""

import asyncio
import hmac
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from channel_plugins.github.api import Json
from channel_plugins.github.catch_up import CatchUp
from channel_plugins.github.files import Files
from channel_plugins.github.inbound import EVENTS, Reader, ids_of, is_authors_edit, is_wanted
from hermit.sdk import (
    ChannelContext,
    Deleted,
    Edited,
    HttpError,
    Incoming,
    Message,
    Request,
    Response,
    require_match,
    skipping,
)

PATH = "/events"
MAX_BODY_BYTES = 25 << 20
READ_ON_LOOP = 256 << 10
PARSED_ON_LOOP = 4000
FOR_A_TOKEN = (
    "In the repository or organisation, open **Settings → Webhooks**. Add this URL with your "
    "webhook secret, and choose **Issues**, **Issue comments**, **Pull requests**, "
    "**Pull request reviews** and **Pull request review comments**."
)
FOR_AN_APP = "An App that the setup made has this URL already. Give it to one that you made."
_FORM = b"payload="


def authenticate(request: Request, secret: str) -> None:
    if not (signature := request.headers.get("x-hub-signature-256")):
        raise HttpError(401, "The delivery is not signed. Give the webhook its secret in GitHub.")
    require_match(signature, "sha256=" + hmac.digest(secret.encode(), request.body, "sha256").hex())


class Webhook:
    def __init__(
        self, secret: str, reader: Reader, files: Files, catch_up: CatchUp, ctx: ChannelContext
    ) -> None:
        self._secret = secret
        self._reader = reader
        self._files = files
        self._catch_up = catch_up
        self._ctx = ctx

    async def receive(self, request: Request) -> Response:
        large = len(request.body) > READ_ON_LOOP
        payload = await asyncio.to_thread(self._open, request) if large else self._open(request)
        await self._catch_up.learn(request.headers, payload)
        event = request.headers.get("x-github-event", "")
        if is_wanted(event, payload.get("action")):
            with skipping(self._ctx.notice, f"an event ({event})"):
                await self._ctx.receive(*await self._incoming(event, payload))
        return Response.text("OK")

    async def _incoming(self, event: str, payload: Json) -> list[Incoming]:
        action = payload["action"]
        if action == "deleted":
            return [Deleted(id=id) for id in ids_of(event, payload)]
        if action == "edited" and not is_authors_edit(event, payload):
            return []
        if not (message := await self._read(event, payload)):
            return []
        message = await self._files.attach(message)
        if action != "edited" or await asyncio.to_thread(
            self._reader.adds_mention, message, payload
        ):
            return [message]
        return [
            replace(Edited.of(message, message.sent_at), id=id) for id in ids_of(event, payload)
        ]

    def _open(self, request: Request) -> Json:
        authenticate(request, self._secret)
        if request.body.startswith(_FORM):
            body = unquote_to_bytes(request.body.removeprefix(_FORM).replace(b"+", b" "))
            request = replace(request, body=body)
        return request.json()

    async def _read(self, event: str, payload: Json) -> Message | None:
        read, written = self._reader.translate, payload[EVENTS[event][0]]
        long = len(written.get("body") or "") > PARSED_ON_LOOP
        message = await asyncio.to_thread(read, event, payload) if long else read(event, payload)
        bot = self._ctx.account
        if message and message.sender and bot and message.sender.id == bot.id:
            self._ctx.notice(
                f"{bot.name} mentioned itself, and the bot's own comments are never answered. "
                "If that account is yours, give the bot an account of its own, or a GitHub App."
            )
        return message
