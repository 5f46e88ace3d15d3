"""What a Discord channel is given."""

import re

from pydantic import Field, field_validator

from hermit.sdk import BaseUrl, ChannelConfig, HeaderToken, Token, advanced

PORTAL = "https://discord.com/developers/applications"

_PUBLIC_KEY = re.compile(r"[0-9a-fA-F]{64}")


class DiscordConfig(ChannelConfig):
    bot_token: HeaderToken = Field(
        title="Bot token",
        description="From the Developer Portal: your application, then Bot, then Reset Token.",
    )
    message_content: bool = advanced(
        True,
        title="Read whole conversations",
        description="Needs the Message Content Intent. When off, the bot reads only direct "
        "messages and messages that mention it.",
    )
    slash_commands: bool = advanced(
        True, title="Slash commands", description="Register /ask, /new, /stop and /help."
    )
    public_key: Token | None = advanced(
        None,
        title="Public key",
        description="Checks slash commands that arrive over HTTP. If empty, Hermit asks Discord.",
    )
    api_base: BaseUrl = advanced(
        "https://discord.com/api/v10",
        title="API address",
        description="Replaces Discord's own, version included.",
    )

    @field_validator("bot_token")
    @classmethod
    def _is_a_token(cls, value: str) -> str:
        if value.isdecimal() or _PUBLIC_KEY.fullmatch(value):
            what = "application ID" if value.isdecimal() else "public key"
            raise ValueError(f"This is the {what}. The token is on the application's Bot page.")
        return value

    @field_validator("public_key")
    @classmethod
    def _is_a_key(cls, value: str | None) -> str | None:
        if value and not _PUBLIC_KEY.fullmatch(value):
            raise ValueError("A public key is 64 hexadecimal digits, under General Information.")
        return value or None
