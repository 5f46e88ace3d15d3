"""The ASGI application. Webhooks go straight to their channel; the rest loads when first used."""

import asyncio
import os
from typing import Any

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hermit.settings")
django.setup(set_prefix=False)

from django.conf import settings  # noqa: E402
from django.utils.module_loading import import_string  # noqa: E402

from hermit import lifecycle, runtime  # noqa: E402
from hermit.environment import BadSetting  # noqa: E402
from hermit.gateway.channels import webhooks  # noqa: E402
from hermit.raw_asgi import Receive, Scope, Send, respond  # noqa: E402
from hermit.sdk import Response  # noqa: E402

_web: Any = None


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    global _web
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
    elif scope["type"] == "http" and scope["path"].startswith(webhooks.HOOKS):
        if runtime.running:
            await webhooks.serve(runtime.running.pool, scope, receive, send)
        else:
            await respond(send, Response.text("Hermit is stopping.", 503))
    elif scope["type"] == "http" and scope["path"] == "/health":
        await respond(send, _health())
    else:
        _web = _web or await asyncio.to_thread(import_string, "hermit.web.application")
        await _web(scope, receive, send)


def _health() -> Response:
    """Anyone may ask, so problems are only named."""
    gateway = runtime.running
    if gateway is None or gateway.node.stopping:
        return Response.json({"status": "stopping"}, 503)
    troubles = gateway.vitals.troubles()
    problems = [trouble.name for trouble in troubles]
    if any(channel.is_restarting for channel in gateway.pool.channels.values()):
        problems.append("channel-start")
    if gateway.vitals.others():
        problems.append("another-process")
    if any(trouble.is_fatal for trouble in troubles):
        return Response.json({"status": "failing", "problems": problems}, 503)
    if problems:
        return Response.json({"status": "degraded", "problems": problems})
    return Response.json({"status": "ok"})


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    try:
        async with lifecycle.running(import_string(settings.HERMIT_NODE)):
            await send({"type": "lifespan.startup.complete"})
            await receive()
    except BadSetting as refusal:
        await send({"type": "lifespan.startup.failed", "message": str(refusal)})
    else:
        await send({"type": "lifespan.shutdown.complete"})
