from base64 import b64encode

import orjson
import pytest
from ag_ui import core
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel as CallsEveryTool
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

from hermit.sdk import Sender
from tests.fakes.agents import AgUiAgent, AsgiServer


@pytest.fixture
async def remote(bot, attach, sent_files):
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


async def test_the_context_says_who_is_asking_and_when(bot, remote):
    await bot.ask(sender=Sender("ann", 'Ann"}', language="de"), sent_at=1_700_000_000)
    date, platform, sender = (each.value for each in remote.requests[0].context)
    assert (date, platform) == ("Tuesday, 2023-11-14 (UTC)", "chat")
    assert orjson.loads(sender) == {"id": "ann", "name": 'Ann"}', "language": "de"}


async def test_the_last_pictures_of_its_tools_are_sent(bot, remote, sent_files):
    def result(number):
        source = core.DataSource(value=f"{number:04}", mime_type="image/png")
        parts = [core.TextPart(text="Seen."), core.ImagePart(source=source)]
        return core.ToolCallResultEvent(message_id="r", tool_call_id="c", content=parts)

    remote.will(*map(result, range(25)), "Done.")
    assert (await bot.ask())["reply"] == "Done."
    assert [b64encode(data) for _, _, data in sent_files] == [b"%04d" % n for n in range(15, 25)]
