"""Everything that Django serves: the API, the panel and its sockets."""

from importlib import import_module
from importlib.resources import files

from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from servestatic import ServeStaticASGI

from hermit.api.detach import with_detaching
from hermit.api.slot_messages import with_slot_messages
from hermit.errors import TooLarge
from hermit.handler import Handler
from hermit.panel.urls import sockets
from hermit.raw_asgi import Receive, Scope, Send, respond
from hermit.sdk import Response

import_module(settings.ROOT_URLCONF)  # here, in a thread, and not later on the event loop
_django = with_slot_messages(with_detaching(Handler()))


async def _http(scope: Scope, receive: Receive, send: Send) -> None:
    """Django reads a whole body before it checks anything, so the cap comes first."""
    size, limit = 0, settings.DATA_UPLOAD_MAX_MEMORY_SIZE

    async def capped() -> Scope:
        nonlocal size
        event = await receive()
        size += len(event.get("body", b""))
        if size > limit:
            raise TooLarge(f"The body is over {limit} bytes.")
        return event

    try:
        await _django(scope, capped, send)
    except TooLarge as problem:
        await respond(send, Response.json(problem.as_json(), problem.status))


_site = ServeStaticASGI(_http, settings.ASSETS / "static", settings.STATIC_URL)
_site.add_files(files("django_htmx") / "static", settings.STATIC_URL)

application = ProtocolTypeRouter({"http": _site, "websocket": URLRouter(sockets)})
