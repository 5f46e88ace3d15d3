import pytest


@pytest.fixture
async def channel(hermit, chat):
    """A public agent, connected to the in-memory platform."""
    await hermit.add_agent()
    return await hermit.add_channel("chat")


@pytest.fixture
def ask(hermit, chat, agent):
    """Says something, and gives the agent's latest request once the turn has ended."""

    async def ask(text, *user, **fields):
        count = len(await hermit.turns()) + 1
        await chat.say(text, *user, **fields)
        await hermit.finished(count)
        return agent.requests[-1] if agent.requests else None

    return ask
