"""Linking the service to a Signal account by QR code."""

import time
from collections.abc import Mapping
from dataclasses import replace
from textwrap import indent

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    Done,
    Refused,
    RetryLater,
    SetupContext,
    SetupError,
    SetupField,
    SetupState,
    SetupSteps,
)
from hermit_channel_signal.api import MANUAL_MODE, RUN_COMMAND, Json, Service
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


class SignalSetup(SetupSteps):
    async def on_begin(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        session["given"] = {}
        if account := input.get("account"):
            try:
                session["account"] = phone_number(str(account))
            except ValueError as error:
                raise Refused(f"The account {error}.", field="account") from None
        return await self.on_submit(input, session, ctx)

    async def on_submit(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        session["given"] |= {name: input[key] for key, name in _INPUTS.items() if input.get(key)}
        # Hermit takes `account` from admins only, so no later input may replace it.
        if account := session.get("account"):
            session["given"]["account"] = account
        session["link"] = None
        return await self.on_poll(session, ctx)

    async def on_poll(self, session: Json, ctx: SetupContext) -> SetupState:
        given, link = session["given"], session["link"]
        try:
            config = SignalConfig.model_validate(given)
        except ValidationError as error:
            return _form(given, {str(p["loc"][0]): _wording(p) for p in error.errors()})
        service = Service(config, ctx.http)
        if link is None:
            try:
                await service.require_json_rpc()
            except Refused as error:
                return _form(given, {"http_url": str(error)})
            session["link"] = {"others": await service.accounts(), "uri": None, "at": 0}
            return await _advance(service, config, session["link"])
        try:
            return await _advance(service, config, link)
        except RetryLater as error:
            return AwaitingExternal(instructions=f"Waiting for the service. {error}")


async def _advance(service: Service, config: SignalConfig, link: Json) -> SetupState:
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
    return AwaitingExternal(instructions=_SCAN.format(account=config.account), qr_text=link["uri"])


def _wording(problem: ErrorDetails) -> str:
    return "" if problem["type"] == "missing" else problem["msg"].replace("Value error,", "This")


def _form(given: Json, errors: Mapping[str, str]) -> AwaitingUserInput:
    """Asks for what is missing or wrong."""
    fields = [
        replace(
            SetupField.of(SignalConfig, name, error=errors[name]),
            key=key,
            type="phone" if name == "account" else "text",
            default="" if name == "proxy" else str(given.get(name, "")),
        )
        for key, name in _INPUTS.items()
        if name in errors
    ]
    return AwaitingUserInput(fields=fields, instructions=INSTRUCTIONS)
