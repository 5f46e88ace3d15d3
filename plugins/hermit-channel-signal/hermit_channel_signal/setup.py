"""Linking the service to a Signal account by QR code."""

import time
from collections.abc import Mapping
from textwrap import indent
from typing import Any

from pydantic import ValidationError

from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    Begun,
    Done,
    Refused,
    RetryLater,
    SetupContext,
    SetupError,
    SetupField,
    SetupState,
)
from hermit_channel_signal.api import MANUAL_MODE, RUN_COMMAND, Service
from hermit_channel_signal.config import SignalConfig, phone_number

QR_SECONDS = 55.0
"""Signal gives up on a link request after about a minute, and the service does not say so."""

INSTRUCTIONS = f"""\
1. Start [signal-cli-rest-api](https://github.com/bbernhard/signal-cli-rest-api) beside Hermit:

   ```
{indent(RUN_COMMAND, "   ")}
   ```

   Without `{MANUAL_MODE}`, messages are lost while Hermit is down.
2. Enter its address and the number of a Signal account. Use a number kept for the agent: \
everyone who writes to it gets an answer or a pairing code.
3. Scan the QR code with that account's phone.
"""
_SCAN = (
    "On the phone that has {account}, open Signal, go to **Settings → Linked devices → "
    "Link a new device**, and scan this code."
)
_RESTART = (
    "{account} was unlinked, and the service cannot link it again until it is restarted. "
    "Run `docker restart signal`. The QR code will then appear here."
)
_INPUTS = {"http_url": "http_url", "phone_number": "account", "proxy": "proxy"}
"""Config keys by input key."""


class SignalSetup:
    async def begin(self, input: Mapping[str, Any], ctx: SetupContext) -> Begun:
        if account := input.get("account"):
            try:
                await ctx.store.set("account", phone_number(str(account)))
            except ValueError as error:
                raise Refused(f"The account {error}.", field="account") from None
        return Begun("link", await self.submit("link", input, ctx))

    async def submit(
        self, session_id: str, input: Mapping[str, Any], ctx: SetupContext
    ) -> SetupState:
        given = await ctx.store.get("given", {})
        given |= {name: input[key] for key, name in _INPUTS.items() if input.get(key)}
        # Hermit takes `account` from admins only, so no later input may replace it.
        if account := await ctx.store.get("account"):
            given["account"] = account
        await ctx.store.set("given", given)
        await ctx.store.delete("link")
        return await self.poll(session_id, ctx)

    async def poll(self, session_id: str, ctx: SetupContext) -> SetupState:
        given = await ctx.store.get("given", {})
        try:
            config = SignalConfig.model_validate(given)
        except ValidationError as error:
            return _form(given, {str(p["loc"][0]): _wording(p) for p in error.errors()})
        service = Service(config, ctx.http)
        link = await ctx.store.get("link")
        if link is None:
            try:
                await service.require_json_rpc()
            except Refused as error:
                return _form(given, {"http_url": str(error)})
            link = {"others": await service.accounts(), "uri": None, "at": 0}
            await ctx.store.set("link", link)
            return await _advance(service, config, link, ctx)
        try:
            return await _advance(service, config, link, ctx)
        except RetryLater as error:
            return AwaitingExternal(instructions=f"Waiting for the service. {error}")


async def _advance(
    service: Service, config: SignalConfig, link: dict[str, Any], ctx: SetupContext
) -> SetupState:
    accounts = await service.accounts()
    if config.account in accounts:
        if await service.is_revoked():
            wait = _RESTART.format(account=config.account)
            return AwaitingExternal(instructions=wait, poll_interval_ms=3000)
        return Done(config.model_dump(exclude_none=True))
    if link["uri"] and (scanned := sorted(set(accounts) - set(link["others"]))):
        return SetupError(
            f"The code was scanned by {scanned[0]}, not {config.account}. Start again with "
            f"{scanned[0]} to use it, or remove Hermit from that phone's linked devices."
        )
    if time.time() - link["at"] > QR_SECONDS:
        try:
            fresh = await service.call("GET", "/v1/qrcodelink/raw?device_name=Hermit", timeout=25)
        except Refused as error:
            return SetupError(f"The service gave no QR code; it may need updating. {error}")
        link |= {"uri": fresh["device_link_uri"], "at": time.time()}
        await ctx.store.set("link", link)
    return AwaitingExternal(instructions=_SCAN.format(account=config.account), qr_text=link["uri"])


def _wording(problem: Mapping[str, Any]) -> str:
    return "" if problem["type"] == "missing" else problem["msg"].replace("Value error,", "This")


def _form(given: Mapping[str, Any], errors: Mapping[str, str]) -> AwaitingUserInput:
    """Asks for what is missing or wrong."""
    fields = []
    for key, name in _INPUTS.items():
        if name in errors:
            declared = SignalConfig.model_fields[name]
            fields.append(
                SetupField(
                    key=key,
                    label=declared.title or key,
                    type="phone" if name == "account" else "text",
                    help=declared.description or "",
                    placeholder=next(iter(declared.examples or ()), ""),
                    default="" if name == "proxy" else str(given.get(name, "")),
                    error=errors[name],
                )
            )
    return AwaitingUserInput(fields=fields, instructions=INSTRUCTIONS)
