"""GitHub: mentions in issues, pull requests and review threads."""

from functools import partial

from channel_plugins.github import checks, connection, threads, webhook
from channel_plugins.github.api import Api
from channel_plugins.github.catch_up import CatchUp
from channel_plugins.github.config import GitHubConfig
from channel_plugins.github.files import Files
from channel_plugins.github.inbound import Reader
from channel_plugins.github.markup import TEXT
from channel_plugins.github.outbound import Outbound
from channel_plugins.github.setup import TOKEN_STEPS, GitHubSetup
from hermit.sdk import ChannelContext, ChannelHandle, ChannelManifest, Pace, Rate, probe


async def start(config: GitHubConfig, ctx: ChannelContext) -> ChannelHandle:
    assert ctx.account
    api, url = Api(config, ctx.http), ctx.url(webhook.PATH)
    reader, files, outbound = Reader(ctx.account, api.is_app), Files(api), Outbound(api)
    catch_up = CatchUp(api, ctx)
    deliveries = webhook.Webhook(config.webhook_secret, reader, files, catch_up, ctx)
    return ChannelHandle(
        routes={f"POST {webhook.PATH}": deliveries.receive},
        max_body_bytes=webhook.MAX_BODY_BYTES,
        webhook_instructions=webhook.FOR_AN_APP if api.is_app else webhook.FOR_A_TOKEN,
        connect=partial(connection.connect, api, catch_up, ctx, url),
        send=outbound.send,
        typing=outbound.typing,
        download=files.download,
        thread_history=partial(threads.history, api, reader, files, ctx),
        resolve=outbound.resolve,
        check=lambda: probe(checks.UNCONFIRMED, checks.diagnose(api, catch_up, url)),
        text=TEXT,
        # Reactions count towards GitHub's 80 new pieces of content a minute.
        pace=Pace(bot=Rate(80, seconds=60)),
        previews_per_second=0.5,
    )


manifest = ChannelManifest(
    manifest_version=1,
    key="github",
    namespace="github",
    display_name="GitHub",
    description="Answers mentions in issues, pull requests and reviews. Needs a public address.",
    instructions=TOKEN_STEPS,
    icon="M6 8v8M6 3a2.5 2.5 0 1 0 0 5a2.5 2.5 0 1 0 0-5M6 16a2.5 2.5 0 1 0 0 5a2.5 2.5 0 1 0 0-5"
    "M18 16a2.5 2.5 0 1 0 0 5a2.5 2.5 0 1 0 0-5M18 16V9a3 3 0 0 0-3-3h-3M14 3.5 11.5 6 14 8.5",
    config_model=GitHubConfig,
    verify=checks.verify,
    setup=GitHubSetup(),
    start=start,
)
