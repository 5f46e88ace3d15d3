import pytest

from channel_plugins.feishu import inbox, manifest
from hermit.sdk.testing import Harness, until
from tests.fakes.feishu import FakeFeishu


@pytest.fixture
async def feishu(monkeypatch):
    # A loaded machine must not cost a test its names.
    monkeypatch.setattr(inbox, "LOOKUP_SECONDS", 20)
    async with FakeFeishu() as fake:
        yield fake


@pytest.fixture
async def channel(feishu):
    """The plugin alone, not yet connected."""
    async with Harness(manifest, feishu.config()) as harness:
        yield harness


@pytest.fixture
def connect(hermit, feishu):
    """Adds an agent with a channel on the fake, and gives the channel's row."""

    async def add(mode="websocket", kind="feishu", **config):
        await hermit.add_agent()
        row = await hermit.add_channel(kind, feishu.config(mode, **config))
        await until(lambda: mode == "webhook" or feishu.sockets)
        return row

    return add
