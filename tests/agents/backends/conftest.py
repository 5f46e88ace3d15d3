import sys
from types import SimpleNamespace

import pytest

from agents.backends.lazy import imported
from tests.fakes.agents import KEY
from tests.fakes.model import FakeModel


@pytest.fixture
async def model():
    async with FakeModel(KEY) as server:
        yield server


@pytest.fixture
def folder(settings, tmp_path):
    """The data folder's `agents/`."""
    settings.HERMIT_HOME = tmp_path
    (tmp_path / "agents").mkdir()
    yield tmp_path / "agents"
    for name in [name for name in sys.modules if name.startswith("hermit_agent_")]:
        del sys.modules[name]


@pytest.fixture
def bot(hermit, chat):
    """`start` adds an agent on the in-memory chat; `ask` gives the finished turn."""

    async def start(backend, config=None, **fields):
        if backend == "assistant":
            # On a busy machine these imports outlast a test's wait for its turn.
            await imported("agents.backends.assistant.client")
            models = await imported("agents.backends.assistant.models")
            await imported(models.MODULES[config.get("provider", "openai")])
        await hermit.add_agent(backend=backend, config=config, joinMessages=None, **fields)
        return await hermit.add_channel("chat")

    async def ask(text="Hello", **fields):
        count = len(await hermit.turns()) + 1
        await chat.say(text, **fields)
        return (await hermit.finished(count))[-1]

    return SimpleNamespace(start=start, ask=ask)
