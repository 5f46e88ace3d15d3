"""Signal, through signal-cli-rest-api."""

from functools import partial

from hermit.sdk import ChannelContext, ChannelHandle, ChannelManifest, Pace, Rate
from hermit_channel_signal.api import Service
from hermit_channel_signal.checks import check, verify
from hermit_channel_signal.config import SignalConfig
from hermit_channel_signal.connection import SILENCE_SECONDS, Connection
from hermit_channel_signal.markup import TEXT
from hermit_channel_signal.outbound import MAX_EDITS, Outbound
from hermit_channel_signal.setup import INSTRUCTIONS, SignalSetup

__all__ = ["manifest"]


async def start(config: SignalConfig, ctx: ChannelContext) -> ChannelHandle:
    service = Service(config, ctx.http)
    connection, outbound = Connection(service, ctx), Outbound(service, ctx)
    return ChannelHandle(
        connect=connection.connect,
        silence_limit=SILENCE_SECONDS,
        stop=connection.stop,
        send=outbound.send,
        edit=outbound.edit,
        delete=outbound.delete,
        typing=outbound.typing,
        send_file=outbound.send_file,
        resolve=outbound.resolve,
        download=service.download,
        check=partial(check, service, ctx.state),
        text=TEXT,
        # The server's default, for each recipient.
        pace=Pace(chat=Rate(1, burst=60), group=Rate(1, burst=60)),
        preview_interval=2.5,
        group_preview_interval=5.0,
        previews_per_second=2.0,
        # The first preview is a send, which leaves one edit for the final text.
        max_previews=MAX_EDITS,
    )


manifest = ChannelManifest(
    manifest_version=1,
    key="signal",
    namespace="signal",
    display_name="Signal",
    description="Direct chats and groups, as a linked device of a Signal account.",
    instructions=INSTRUCTIONS,
    icon="M14 3.2a9 9 0 0 1 6.8 6.8M20.8 14a9 9 0 0 1-6.8 6.8M10 20.8l-2.5-1L3 21"
    "l1.2-4.5-1-2.5M3.2 10A9 9 0 0 1 10 3.2M12 7a5 5 0 1 0 0 10 5 5 0 0 0 0-10",
    config_model=SignalConfig,
    verify=verify,
    setup=SignalSetup(),
    start=start,
)
