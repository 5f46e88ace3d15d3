"""The rounds that one server makes: are the credentials good, and did any delivery fail?"""

import asyncio

from channel_plugins.github.api import Api
from channel_plugins.github.catch_up import APP_HOOK, CatchUp
from channel_plugins.github.checks import identify
from hermit.sdk import ChannelContext, Ready, Refused

ROUND_SECONDS = 300.0
UNCLAIMED = "/hooks/not-yet-saved"
"""Ends the webhook URL of an App that the setup made, since its channel did not exist yet."""


async def connect(
    api: Api, catch_up: CatchUp, ctx: ChannelContext, url: str | None, ready: Ready
) -> None:
    await identify(api)
    if api.is_app and url:
        await _claim_webhook(api, ctx, url)
    while True:
        ready()
        await catch_up.run()
        await asyncio.sleep(ROUND_SECONDS)
        await identify(api)


async def _claim_webhook(api: Api, ctx: ChannelContext, url: str) -> None:
    """An address that somebody chose is left alone: it may be a relay."""
    try:
        current = (await api.call("GET", f"{APP_HOOK}/config")).json().get("url") or ""
        if current.endswith(UNCLAIMED):
            await api.call("PATCH", f"{APP_HOOK}/config", json={"url": url})
        elif current != url:
            ctx.notice(f"The App's webhook URL is not this channel's, which is {url}.")
    except Refused as error:
        ctx.notice(f"Check that the App's webhook is active and goes to {url}. {error}")
