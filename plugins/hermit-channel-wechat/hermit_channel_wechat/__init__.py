"""Personal WeChat, through Tencent's iLink bot API."""

from functools import partial

from hermit.sdk import ChannelContext, ChannelHandle, ChannelManifest, Pace, Rate
from hermit_channel_wechat.api import Bot
from hermit_channel_wechat.checks import check, verify
from hermit_channel_wechat.config import WeChatConfig
from hermit_channel_wechat.connection import Connection
from hermit_channel_wechat.files import download
from hermit_channel_wechat.markup import TEXT
from hermit_channel_wechat.outbound import Outbound
from hermit_channel_wechat.setup import WeChatSetup

__all__ = ["manifest"]

INSTRUCTIONS = """\
1. Update [WeChat](https://www.wechat.com/) on your phone.
2. Scan the QR code with WeChat, and confirm.
3. Write to the bot that appears among your chats.
"""


async def start(config: WeChatConfig, ctx: ChannelContext) -> ChannelHandle:
    bot = Bot(config, ctx.http)
    connection, outbound = Connection(bot, ctx), Outbound(bot, ctx.state)
    return ChannelHandle(
        connect=connection.connect,
        stop=connection.stop,
        send=outbound.send,
        send_file=outbound.send_file,
        typing=outbound.typing,
        resolve=outbound.resolve,
        download=partial(download, bot),
        check=partial(check, bot),
        text=TEXT,
        # Nothing is published. Others report that a third message within a second is refused.
        pace=Pace(bot=Rate(1, burst=2), counts_typing=False),
    )


manifest = ChannelManifest(
    manifest_version=1,
    key="wechat",
    namespace="wechat",
    display_name="WeChat",
    description="A bot in your personal WeChat. Scan a QR code; no developer account is needed.",
    instructions=INSTRUCTIONS,
    icon="M16 9c-.5-3-3.4-5-7-5-3.9 0-7 2.7-7 6 0 1.8 1 3.5 2.5 4.6L4 17l3-1.3 3 .3"
    "M16 9c3.3 0 6 2.2 6 5 0 1.5-.8 2.9-2 3.8l.5 2.2-2.7-1.2c-4 1-7.8-1.3-7.8-4.8"
    " 0-2.8 2.7-5 6-5M6.5 8.5h.1M11 8.5h.1M14 13h.1M18 13h.1",
    config_model=WeChatConfig,
    verify=verify,
    setup=WeChatSetup(),
    start=start,
)
