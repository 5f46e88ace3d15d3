"""Signing in by QR code."""

import asyncio

from yarl import URL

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
    entered,
)
from hermit.sdk.config import parse
from hermit_channel_wechat.api import Json, call, is_official, require_platform
from hermit_channel_wechat.config import Hosts

STEP_SECONDS = 2.5
"""WeChat holds a status call for 35 s when nothing happens, which is too long for one step."""

_SCAN = "In WeChat on your phone, tap **+ → Scan** and scan this code."
_CONFIRM = "Scanned. Confirm on your phone."
_DEAD_ENDS = {
    "verify_code_blocked": "The number was wrong too many times. Wait a while, then start again.",
    "binded_redirect": "WeChat says that this bot is already connected, and gave no new token. "
    "Disconnect it in WeChat, then start again.",
}


class WeChatSetup(SetupSteps):
    async def on_begin(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        try:
            hosts = parse(Hosts, entered(Hosts, input))
        except Refused as error:
            return SetupError(f"{error.field}: {error}")
        if is_official(hosts.base_url):
            # An earlier sign-in's regional server is no place to start another.
            hosts = Hosts(proxy=hosts.proxy)
        session["hosts"] = hosts.model_dump(exclude_none=True)
        return await _new_code(session, ctx)

    async def on_poll(self, session: Json, ctx: SetupContext) -> SetupState:
        return _shown(session) if session["asking"] else await _advance(session, ctx)

    async def on_submit(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        code = "".join(str(input.get("verify_code") or "").split())
        if not (session["asking"] and code):
            return _shown(session)
        session |= {"asking": False, "code": code}
        return await _advance(session, ctx)


async def _new_code(login: Json, ctx: SetupContext) -> SetupState:
    at = login["hosts"]["base_url"]
    body: Json = {"local_token_list": []}
    fresh = await call(ctx.http, at, "get_bot_qrcode?bot_type=3", body, timeout=15)
    login |= {
        "at": at,
        "qrcode": fresh["qrcode"],
        "qr_text": fresh["qrcode_img_content"],
        "scanned": False,
        "asking": False,
        "code": "",
    }
    return _shown(login)


async def _advance(login: Json, ctx: SetupContext) -> SetupState:
    query = {"qrcode": login["qrcode"]} | ({"verify_code": login["code"]} if login["code"] else {})
    try:
        async with asyncio.timeout(STEP_SECONDS):
            answer = await call(ctx.http, login["at"], "get_qrcode_status", params=query)
    except TimeoutError:
        return _shown(login)
    except RetryLater as error:
        return AwaitingExternal(instructions=f"Still trying. {error}", qr_text=login["qr_text"])
    hosts = login["hosts"]
    match answer.get("status"):
        case "confirmed":
            base_url = require_platform(answer.get("baseurl") or login["at"], hosts["base_url"])
            person = answer.get("ilink_user_id") or answer["ilink_bot_id"]
            signed_in = {"bot_token": answer["bot_token"], "base_url": base_url, "user_id": person}
            return Done(hosts | signed_in)
        case "expired":
            return await _new_code(login, ctx)
        case "scaned":
            login |= {"scanned": True, "code": ""}
        case "scaned_but_redirect" if host := answer.get("redirect_host"):
            moved = f"{URL(login['at']).scheme}://{host}"
            login |= {"scanned": True, "at": require_platform(moved, hosts["base_url"])}
        case "need_verifycode":
            login["asking"] = True
        case status if status in _DEAD_ENDS:
            return SetupError(_DEAD_ENDS[status])
    return _shown(login)


def _shown(login: Json) -> SetupState:
    if login["asking"]:
        field = SetupField(
            key="verify_code",
            label="Number shown in WeChat",
            error="That is not the number on your phone." if login["code"] else "",
        )
        return AwaitingUserInput(fields=[field], instructions="Enter the number on your phone.")
    instructions = _CONFIRM if login["scanned"] else _SCAN
    return AwaitingExternal(instructions=instructions, qr_text=login["qr_text"])
