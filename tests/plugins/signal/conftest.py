import pytest
from hermit_channel_signal import manifest

from hermit.sdk.testing import Harness
from tests.fakes.signal import FakeSignal


@pytest.fixture
async def signal(register):
    register(manifest)
    async with FakeSignal() as fake:
        yield fake


@pytest.fixture
async def row(hermit, signal):
    await hermit.add_agent()
    return await hermit.add_channel("signal", signal.config)


@pytest.fixture
async def channel(signal):
    """The plugin alone, not yet connected."""
    async with Harness(manifest, signal.config) as harness:
        yield harness
