"""GitHub never repeats a failed delivery unasked, so Hermit reads its log and asks."""

import asyncio
import re
import time
from collections.abc import Mapping
from functools import partial

from channel_plugins.github.api import Api, Json, linked_page, moment
from channel_plugins.github.inbound import REPOSITORY, is_wanted
from hermit.sdk import ChannelContext, Refused, catch_up_from, pages

APP_HOOK = "/app/hook"
MAX_HOOKS = 100
PAGES = 20
KEPT_DAYS = 3
"""How long GitHub can repeat a delivery."""
OVERLAP_SECONDS = 120
"""Deliveries reach the log late, and clocks differ."""
PAUSE_SECONDS = 0.5
PERMISSION = (
    "To read a webhook's deliveries, the token's account must be an admin there, and the token "
    "needs admin:repo_hook, admin:org_hook or the Webhooks permission. A GitHub App needs none."
)

_HOOK = re.compile(rf"/(?:repos/{REPOSITORY}|orgs/[A-Za-z0-9_-]+)/hooks/[0-9]{{1,18}}")


class CatchUp:
    def __init__(self, api: Api, ctx: ChannelContext) -> None:
        self._api = api
        self._ctx = ctx
        self._learnt: set[str] = set()
        self._barred: set[str] = set()
        self._learning = asyncio.Lock()

    async def hooks(self) -> list[str]:
        """The REST paths of the webhooks that deliver here."""
        return [APP_HOOK] if self._api.is_app else list(await self._ctx.state.get("hooks", []))

    async def learn(self, headers: Mapping[str, str], payload: Json) -> None:
        """A token has no list of its webhooks, but each delivery names the one that sent it."""
        hook = None if self._api.is_app else _hook_of(headers, payload)
        if hook is None or hook in self._learnt:
            return
        async with self._learning:
            if hook not in (known := await self.hooks()):
                await self._ctx.state.set(f"since:{hook}", time.time())
                await self._ctx.state.set("hooks", [*known, hook][-MAX_HOOKS:])
            self._learnt.add(hook)

    async def run(self) -> None:
        for hook in await self.hooks():
            try:
                if hook not in self._barred:
                    await self._catch_up(hook)
            except Refused as error:
                self._barred.add(hook)
                self._ctx.notice(
                    f"Mentions made while Hermit is down cannot be fetched from {hook}. "
                    f"{error} {PERMISSION}"
                )

    async def _catch_up(self, hook: str) -> None:
        state, now = self._ctx.state, time.time()
        # On its first run a channel does not answer what was said before it existed.
        if since := await state.get(f"since:{hook}"):
            since = catch_up_from(self._ctx.notice, since - OVERLAP_SECONDS, KEPT_DAYS)
            failed = await self._failed(hook, since)
            for position, delivery in enumerate(failed):
                await asyncio.sleep(PAUSE_SECONDS if position else 0)
                try:
                    await self._api.call("POST", f"{hook}/deliveries/{delivery}/attempts")
                except Refused as error:
                    self._ctx.notice(f"A missed delivery cannot be had again. {error}")
            if failed:
                self._ctx.notice(f"Asked GitHub again for deliveries that failed: {len(failed)}.")
        # An attempt that fails again is logged anew, so the next round finds it.
        await state.set(f"since:{hook}", now)

    async def _failed(self, hook: str, since: float) -> list[int]:
        """One delivery for each event that never arrived, oldest first."""
        read = partial(self._api.call, "GET", f"{hook}/deliveries", params={"per_page": 100})
        warn = partial(self._ctx.notice, f"Only {PAGES} pages of {hook}'s deliveries were checked.")
        log: list[Json] = []
        async for page in pages(read, "params", partial(linked_page, relation="next"), PAGES, warn):
            entries = page.json()
            recent = [entry for entry in entries if moment(entry["delivered_at"]) >= since]
            log += recent
            if len(recent) < len(entries):
                break
        arrived = {entry["guid"] for entry in log if 200 <= entry["status_code"] < 300}
        failed = {
            entry["guid"]: entry["id"]
            for entry in reversed(log)
            if entry["guid"] not in arrived and is_wanted(entry["event"], entry["action"])
        }
        return list(failed.values())


def _hook_of(headers: Mapping[str, str], payload: Json) -> str | None:
    match headers.get("x-github-hook-installation-target-type"), payload:
        case "repository", {"repository": {"full_name": name}}:
            owner = f"/repos/{name}"
        case "organization", {"organization": {"login": name}}:
            owner = f"/orgs/{name}"
        case _:
            return None
    hook = f"{owner}/hooks/{headers.get('x-github-hook-id')}"
    return hook if _HOOK.fullmatch(hook) else None
