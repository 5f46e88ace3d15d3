"""The one path for calls to Discord: it keeps to the rate-limit buckets, and classes errors."""

import asyncio
import time
from typing import Any

from cachetools import LRUCache

from channel_plugins.discord.config import DiscordConfig
from hermit.sdk import (
    ErrorCodes,
    Http,
    HttpResponse,
    NeedsSetup,
    RateLimited,
    RetryLater,
    error_body,
    retry_after,
)

Json = dict[str, Any]

LONGEST_BUCKET_WAIT = 5.0
"""A longer wait is left to the caller, so that it shows in the turn's trace."""
USER_AGENT = "DiscordBot (https://hermit.invalid, 1)"
BAD_TOKEN = "Discord does not accept the bot token. Reset it on the application's Bot page."

_TOO_LARGE = "The file is over the server's upload limit, which is 10 MiB unless it is boosted."
_CODES = ErrorCodes(
    # Opening DMs too fast, sending paused, and its firewall. They come as 400 and 403.
    temporary={40003, 40004, 40333},
    advice={
        413: _TOO_LARGE,
        40005: _TOO_LARGE,
        50001: "The bot needs the View Channel permission there.",
        50007: "The person has blocked the bot, shares no server with it, or has turned off DMs.",
        50013: "The bot needs Send Messages, Send Messages in Threads and Attach Files there.",
        50278: "The person shares no server with the bot.",
        160005: "A moderator has locked the thread.",
    },
)


class Api:
    def __init__(self, config: DiscordConfig, http: Http) -> None:
        self._base = config.api_base
        self._http = http
        self._headers = {"Authorization": f"Bot {config.bot_token}", "User-Agent": USER_AGENT}
        self._buckets: dict[tuple[str, str], str] = {}
        self._spent_until = LRUCache[tuple[object, ...], float](10_000)
        self._all_spent_until = 0.0

    async def call(self, method: str, route: str, *ids: str, **options: Any) -> Any:
        """`route` has a `{}` for each of `ids`. The options are those of `Http.request`."""
        by_interaction = route.startswith(("/webhooks", "/interactions"))
        resource = ids[: 2 if by_interaction else 1]
        spent_until = self._spent_until.get(self._bucket(method, route, resource), 0)
        wait = max(spent_until, 0 if by_interaction else self._all_spent_until) - time.monotonic()
        if wait > LONGEST_BUCKET_WAIT:
            raise RateLimited("Discord's rate limit is used up.", retry_after=wait, scope="chat")
        if wait > 0:
            await asyncio.sleep(wait)

        url = self._base + route.format(*ids)
        response = await self._http.request(method, url, headers=self._headers, **options)
        headers = response.headers
        if name := headers.get("X-RateLimit-Bucket"):
            self._buckets[method, route] = name
        if response.status == 429:
            raise self._throttled(response, self._bucket(method, route, resource))
        if headers.get("X-RateLimit-Remaining") == "0":
            reset = time.monotonic() + float(headers.get("X-RateLimit-Reset-After", 0))
            self._spent_until[self._bucket(method, route, resource)] = reset
        if response.status < 300:
            return response.json() if response.body else None
        if response.status == 401 and not by_interaction:
            raise NeedsSetup(BAD_TOKEN, field="bot_token")
        response.raise_if_temporary()
        error = error_body(response)
        if response.status == 403 and not error:
            raise RetryLater("Something between Hermit and Discord blocked the request (403).")
        message, code = str(error.get("message", "with an error"))[:200], error.get("code", 0)
        said = f"Discord answered {message} ({code or response.status})."
        raise _CODES.error(said, code, response.status)

    def _bucket(self, method: str, route: str, resource: tuple[str, ...]) -> tuple[object, ...]:
        return (self._buckets.get((method, route), (method, route)), *resource)

    def _throttled(self, response: HttpResponse, bucket: tuple[object, ...]) -> RetryLater:
        error = error_body(response)
        wait = float(error.get("retry_after") or retry_after(response.headers) or 1)
        said = f"Discord asked Hermit to wait {wait:g} s (429)."
        if error.get("global") or "X-RateLimit-Global" in response.headers:
            self._all_spent_until = time.monotonic() + wait
            return RateLimited(said, retry_after=wait, scope="bot")
        self._spent_until[bucket] = time.monotonic() + wait
        return RateLimited(said, retry_after=wait, scope="chat")
