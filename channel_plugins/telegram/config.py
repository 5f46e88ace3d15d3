import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hermit.sdk import BaseUrl, ChannelConfig, Secret, advanced

_TOKEN = re.compile(r"(?:bot\s*)?(\d+:[\w-]+)", re.ASCII | re.IGNORECASE)


def _bare_token(pasted: str) -> str:
    if match := _TOKEN.fullmatch(pasted):
        return match[1]
    raise ValueError("must be the token from BotFather: digits, a colon and a key, with no spaces")


class TelegramConfig(ChannelConfig):
    bot_token: Annotated[Secret, AfterValidator(_bare_token)] = Field(
        title="Bot token", description="From BotFather. It looks like 123456789:AAH4f…"
    )
    mode: Literal["polling", "webhook"] = advanced(
        "polling",
        title="Receive by",
        description="Polling works anywhere. A webhook needs an HTTPS HERMIT_PUBLIC_URL.",
    )
    streaming: Literal["edits", "drafts"] = advanced(
        "edits",
        title="Stream by",
        description="Edits work in every app. Drafts are smoother, in direct chats in newer apps.",
    )
    link_previews: bool = advanced(
        False,
        title="Link previews",
        description="Let Telegram fetch the first link in an answer, and show a card for it.",
    )
    command_menu: bool = advanced(
        True, title="Command menu", description="Add /new, /stop and /help to the bot's menu."
    )
    api_base: BaseUrl = advanced(
        "https://api.telegram.org",
        title="Bot API address",
        description="Change it only if you run your own Bot API server.",
    )
