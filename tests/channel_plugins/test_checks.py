import pytest

from channel_plugins import discord, feishu, github, slack
from hermit.sdk.testing import Harness
from tests.fakes.discord import FakeDiscord
from tests.fakes.feishu import FakeFeishu
from tests.fakes.github import FakeGitHub
from tests.fakes.slack import FakeSlack


@pytest.mark.parametrize(
    ("channel", "platform", "title", "cause"),
    [
        (discord, FakeDiscord, "Discord could not be asked about the bot", "does not accept"),
        (feishu, FakeFeishu, "Feishu could not be asked about the bot", "App Secret"),
        (github, FakeGitHub, "The credentials could not be confirmed.", "Bad credentials"),
        (slack, FakeSlack, "The bot token could not be confirmed.", "invalid_auth"),
    ],
)
async def test_revoked_credentials_are_the_only_finding(channel, platform, title, cause):
    async with platform() as fake, Harness(channel.manifest, fake.config()) as plugin:
        fake.revoke()
        [finding] = await plugin.handle.check()
    assert (finding.ok, finding.title) == (False, title) and cause in finding.advice
