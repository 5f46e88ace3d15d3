"""The wizard: a token, then the intent and the invitation, each awaited until it is done."""

from channel_plugins.discord import checks
from channel_plugins.discord.api import Api, Json
from channel_plugins.discord.config import PORTAL, DiscordConfig
from hermit.sdk import (
    AwaitingExternal,
    AwaitingUserInput,
    ChannelError,
    Done,
    SetupContext,
    SetupField,
    SetupState,
    SetupSteps,
    entered,
)
from hermit.sdk.config import parse

POLL_MS = 3000
_FIRST_STEPS = f"""\
1. Open the [Developer Portal]({PORTAL}) and choose **New Application**.
2. On its **Bot** page, turn on **Message Content Intent** and save.
3. On the same page, choose **Reset Token**, and paste the token below.
"""
INSTRUCTIONS = f"""{_FIRST_STEPS}\
4. Invite the bot to a server. The channel's diagnostics give the link.
"""


class DiscordSetup(SetupSteps):
    async def on_submit(self, input: Json, session: Json, ctx: SetupContext) -> SetupState:
        session |= entered(DiscordConfig, input)
        return await self.on_poll(session, ctx)

    async def on_poll(self, session: Json, ctx: SetupContext) -> SetupState:
        if not session.get("bot_token"):
            return _ask()
        try:
            config = parse(DiscordConfig, session)
            api = Api(config, ctx.http)
            application = await api.call("GET", "/applications/@me", timeout=10)
        except ChannelError as error:
            if error.field != "bot_token":
                raise
            return _ask(str(error))
        if config.message_content and not checks.has_content_intent(application):
            return AwaitingExternal(
                instructions=f"The bot may not read messages yet. {checks.INTENT_ADVICE}",
                redirect_url=f"{PORTAL}/{application['id']}/bot",
                poll_interval_ms=POLL_MS,
            )
        if not await checks.is_in_a_server(api):
            return AwaitingExternal(
                instructions="Invite the bot to a server. People can write to a bot, even "
                "directly, only if they share a server with it.",
                redirect_url=checks.invite_link(application),
                poll_interval_ms=POLL_MS,
            )
        return Done(config.model_dump(exclude_unset=True))


def _ask(error: str = "") -> AwaitingUserInput:
    token = SetupField.of(DiscordConfig, "bot_token", error=error)
    return AwaitingUserInput(fields=[token], instructions=_FIRST_STEPS)
