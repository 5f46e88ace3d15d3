import asyncio

from hermit.sdk import collect
from hermit.sdk.testing import until


async def test_a_running_turn_outlasts_its_channel_being_switched_off(hermit, chat, agent, channel):
    gate = agent.will_pause("One", " two")
    answer = asyncio.create_task(collect(chat.contexts[-1].agent.invoke("room", "Hi")))
    await until(lambda: agent.running)
    await hermit.change_channel(channel, enabled=False)
    gate.set()
    assert (await answer).text == "One two"
