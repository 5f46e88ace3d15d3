import pytest

from channel_plugins.github import catch_up
from tests.fakes.github import FakeGitHub


@pytest.fixture
async def github(monkeypatch):
    monkeypatch.setattr(catch_up, "PAUSE_SECONDS", 0)
    async with FakeGitHub() as fake:
        yield fake


@pytest.fixture
def connect(github, hermit):
    async def add(app=False, access="public", **config):
        await hermit.add_agent(access=access)
        row = await hermit.add_channel("github", {**github.config(app), **config})
        github.webhook_url = row["webhookUrl"]
        return row

    return add
