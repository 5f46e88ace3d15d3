"""Matrix for Hermit."""

from collections.abc import Sequence
from functools import partial

from hermit.sdk import (
    Address,
    ChannelContext,
    ChannelHandle,
    ChannelManifest,
    Finding,
    Pace,
    Rate,
    Ready,
    Remark,
)

from . import files, invitations
from .api import Api
from .config import Settings
from .markup import TEXT
from .outbound import Outbound
from .rooms import Rooms
from .setup import SignIn, verify


async def start(config: Settings, ctx: ChannelContext) -> ChannelHandle:
    assert ctx.account
    api = Api(config.base_url, ctx.http, config.access_token, ctx.account.id)
    outbound = Outbound(api, config)

    # These three load the encryption libraries, so they import on first use.
    async def connect(ready: Ready) -> None:
        from .connection import Connection

        await Connection(api, config, ctx).connect(outbound, ready)

    async def thread_history(address: Address) -> Sequence[Remark]:
        from .reader import Reader

        return await Reader(api, ctx, Rooms(api)).thread(address)

    async def check() -> Sequence[Finding]:
        from .checks import findings

        return await findings(api, ctx)

    return ChannelHandle(
        connect=connect,
        silence_limit=600,  # A backlog takes long to read, and each sync has its own timeout.
        send=outbound.send,
        edit=outbound.edit,
        delete=outbound.delete,
        typing=outbound.typing,
        send_file=outbound.send_file,
        download=partial(files.download, api),
        thread_history=thread_history,
        resolve=partial(invitations.resolve, api, ctx.state),
        check=check,
        command_prefix="!",
        text=TEXT,
        # Every edit is an event, and Synapse allows a burst of ten, then one in five seconds.
        pace=Pace(bot=Rate(1, seconds=5, burst=10), counts_typing=False),
        preview_interval=2,
        group_preview_interval=5,
        previews_per_second=1,
        idempotent_sends=True,
        sends_over_connection=True,
    )


manifest = ChannelManifest(
    manifest_version=1,
    key="matrix",
    namespace="matrix",
    display_name="Matrix",
    description="Direct chats, rooms and threads on any homeserver, encrypted or not.",
    instructions=(
        "1. Create an account for the bot, for example in [Element](https://app.element.io).\n"
        "2. Sign in here with its password, or with an access token that no other client uses.\n"
        "3. Start a chat with the bot, or invite it to a room."
    ),
    icon="M5 3H3v18h2M19 3h2v18h-2M7 16V9m0 2.5a2.5 2.5 0 0 1 5 0V16m0-4.5a2.5 2.5 0 0 1 5 0V16",
    config_model=Settings,
    verify=verify,
    setup=SignIn(),
    start=start,
)
