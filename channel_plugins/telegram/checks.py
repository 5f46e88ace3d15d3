"""Trying the token before it is saved, and diagnostics afterwards."""

import asyncio

from hermit.sdk import Account, ChannelContext, Finding, Http, Refused

from .api import BotApi, Json
from .config import TelegramConfig
from .webhook import NO_PUBLIC_URL, PATH, delivery_problem, host_of

_RESTART = "Switch this channel off and on."


async def verify(config: TelegramConfig, http: Http) -> Account:
    try:
        bot = await BotApi(config, http).call("getMe")
    except Refused as error:
        advice = "Check the bot token, and the Bot API address if you changed it."
        raise Refused(f"{error}. {advice}", field="bot_token") from None
    username = bot["username"]
    return Account(str(bot["id"]), f"@{username}", f"https://t.me/{username}?start={{code}}")


async def diagnose(config: TelegramConfig, api: BotApi, ctx: ChannelContext) -> list[Finding]:
    bot, info = await asyncio.gather(api.call("getMe"), api.call("getWebhookInfo"))
    return [
        _identity(bot, ctx),
        _webhook(info, ctx.url(PATH)) if config.mode == "webhook" else _polling(info),
        _groups(bot),
    ]


def _identity(bot: Json, ctx: ChannelContext) -> Finding:
    name = f"@{bot['username']}"
    if ctx.account and ctx.account.name != name:
        advice = "Save this channel's settings again, so that mentions of it are recognised."
        return Finding(False, f"The bot has been renamed to {name}", advice)
    return Finding(True, f"The token belongs to {name}")


def _polling(info: Json) -> Finding:
    return _foreign(info) if info["url"] else Finding(True, "No webhook is in the way of polling")


def _webhook(info: Json, url: str | None) -> Finding:
    if url is None:
        return Finding(False, "Hermit has no public address", NO_PUBLIC_URL)
    if not info["url"]:
        return Finding(False, "The webhook is not set", _RESTART)
    if info["url"] != url:
        return _foreign(info)
    if problem := delivery_problem(info):
        return Finding(False, "Telegram cannot reach the webhook", problem)
    return Finding(True, "The webhook points here")


def _foreign(info: Json) -> Finding:
    title = f"Messages go to another program's webhook at {host_of(info['url'])}"
    return Finding(False, title, f"Stop that program. {_RESTART}")


def _groups(bot: Json) -> Finding:
    if not bot.get("can_join_groups"):
        advice = "To allow it, send BotFather /setjoingroups."
        return Finding(True, "Direct chats only: the bot cannot be added to groups", advice)
    if not bot.get("can_read_all_group_messages"):
        return Finding(
            False,
            "Privacy mode is on: in groups, the bot may miss mentions",
            "Direct chats are not affected. Make the bot a group admin; or send BotFather "
            "/setprivacy, choose Disable, and add the bot to the group again.",
        )
    return Finding(True, "Privacy mode is off: the bot hears its groups")
