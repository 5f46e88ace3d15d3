import pytest

from channel_plugins.discord import inbox, manifest
from hermit.sdk.testing import Harness
from tests.fakes.discord import FakeDiscord


@pytest.fixture
async def discord(monkeypatch):
    monkeypatch.setattr(inbox, "RETRY_SECONDS", 0.02)
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture
async def channel(discord):
    """The plugin alone, not yet connected."""
    async with Harness(manifest, discord.config()) as harness:
        yield harness


@pytest.fixture
def connect(hermit, discord):
    """Adds an agent with a channel on the fake, and gives the channel's row."""

    async def add(access="public", status="connected", **config):
        await hermit.add_agent(access=access)
        return await hermit.add_channel("discord", discord.config(**config), status=status)

    return add
