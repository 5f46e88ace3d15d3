import pytest
from ag_ui import core
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel as CallsEveryTool
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

from tests.fakes.agents import AgUiAgent, AsgiServer


@pytest.fixture
async def remote(bot, attach):
    async with AgUiAgent() as server:
        await bot.start("ag-ui", server.config)
        yield server


async def test_pydantic_ai_s_own_server(bot, attach):
    def weather() -> str:
        return "sunny"

    agent = Agent(CallsEveryTool(), tools=[weather])

    class Server(AsgiServer):
        def build(self):
            async def run(request):
                return await AGUIAdapter.dispatch_request(request, agent=agent)

            return Starlette(routes=[Route("/", run, methods=["POST"])])

    async with Server() as server:
        await bot.start("ag-ui", server.config)
        turn = await bot.ask(attachments=attach("a.png", "image/png"))
        assert "sunny" in turn["reply"], turn["reason"]
        assert {"tool_started", "tool_ended"} <= {step["step"] for step in turn["timeline"]}
        assert (await bot.ask())["status"] == "answered"


async def test_only_the_agent_s_own_words_reach_the_chat(bot, remote):
    remote.will(
        core.ReasoningMessageContentEvent(message_id="r", delta="plan"),
        core.CustomEvent(name="x", value=1),
        "One",
        core.TextMessageChunkEvent(message_id="s", delta="aside", subagent_run_id="sub"),
        core.TextMessageChunkEvent(message_id="n", delta="Tw"),
        core.TextMessageChunkEvent(delta="o"),
    )
    assert (await bot.ask())["reply"] == "One\n\nTwo"


async def test_an_answer_that_comes_only_as_a_snapshot(bot, remote):
    remote.will(core.MessagesSnapshotEvent(messages=[core.AssistantMessage(id="a", content="Hi")]))
    assert (await bot.ask())["reply"] == "Hi"


async def test_state_thread_and_message_ids_carry_over(bot, remote):
    remote.will(
        core.StateSnapshotEvent(snapshot={"cart": []}),
        core.StateDeltaEvent(delta=[{"op": "add", "path": "/cart/-", "value": "tea"}]),
        core.StateDeltaEvent(delta=[{"op": "remove", "path": "/no/such"}]),
        "Added",
    )
    await bot.ask("Tea")
    await bot.ask("Tea")
    first, second = remote.requests
    assert second.state == {"cart": ["tea"]} and first.thread_id == second.thread_id
    assert first.messages[0].id == second.messages[0].id != second.messages[2].id
    assert second.messages[1].id == "m"


async def test_a_run_error(bot, remote):
    remote.will("Half", core.RunErrorEvent(message="No credit"))
    assert (await bot.ask())["reason"] == "The agent's run failed: No credit"
