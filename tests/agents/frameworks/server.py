"""Agents on each framework's own adapter, with one scripted model and one tool.

"delete a b" calls the tool for both at once, "delete a then b" for one after the other, and "ask"
asks for a city. The tool raises for the path "broken", and never returns for "slow".
"recall" lists the messages that a LangGraph model was given, and "draw" calls a tool for a picture.
`GET /ran` lists the tool's runs. `POST /reset` forgets them, and `POST /forget` every thread.
"""

import asyncio
import base64
import json
import socket
import sys
import uuid
from contextlib import AsyncExitStack

import pydantic_ai
import uvicorn
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fasta2a.pydantic_ai import agent_to_a2a
from fastapi import FastAPI
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import FunctionTool, request_input
from google.genai import types as genai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.responses import JSONResponse
from starlette.routing import Mount, Router, request_response

ran = []
PICTURE = b"\x89PNG\xfb\xff\xfe"


async def delete_file(path: str) -> str:
    """Deletes a file."""
    ran.append(path)
    if path == "broken":
        raise OSError("The disk failed.")
    if path == "slow":
        await asyncio.Future()
    return f"deleted {path}"


def next_step(said, results):
    """Text, or calls as (name, arguments, id), given the last message and the results since."""
    line = said.splitlines()[-1].split(": ", 1)[-1]
    calls = []
    if line == "ask" and not results:
        calls = [("ask", {"message": "Which city?"})]
    elif line == "draw":
        if results:
            return "Here it is."
        calls = [("draw", {})]
    elif line.startswith("delete "):
        paths = line.split()[1:]
        paths = paths[::2][len(results) :][:1] if "then" in paths else paths[len(results) :]
        calls = [("delete_file", {"path": path}) for path in paths]
    if calls:
        return [(*call, uuid.uuid4().hex[:8]) for call in calls]
    return f"Result: {'; '.join(results)}" if results else f"You said: {line}"


class LangChainModel(BaseChatModel):
    acts_unasked: bool

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _step(self, messages):
        if self.acts_unasked and not messages:
            return next_step("delete unasked", [])
        last = max(n for n, message in enumerate(messages) if message.type == "human")
        if messages[last].text == "recall":
            return " | ".join(m.text.splitlines()[-1] for m in messages if m.text)
        return next_step(messages[last].text, [m.text for m in messages[last:] if m.type == "tool"])

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = self._step(messages)
        if isinstance(step, str):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(step))])
        calls = [{"name": name, "args": args, "id": call} for name, args, call in step]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        step = self._step(messages)
        if isinstance(step, str):
            yield ChatGenerationChunk(message=AIMessageChunk(step))
            return
        for index, (name, args, call) in enumerate(step):
            for piece in ({"name": name, "id": call, "args": ""}, {"args": json.dumps(args)}):
                chunk = AIMessageChunk("", tool_call_chunks=[piece | {"index": index}])
                yield ChatGenerationChunk(message=chunk)


def langgraph(style, outcome):
    @tool("delete_file")
    async def guarded(path: str) -> str:
        """Deletes a file."""
        asked = {"message": "Delete it?", "reason": "confirmation"}
        if interrupt("Delete it?" if style == "bare" else asked):
            return await delete_file(path)
        return f"kept {path}"

    @tool
    async def ask(message: str) -> str:
        """Asks the user."""
        marked = {"message": message, "reason": "input_required"}
        return f"city {interrupt(message if style == 'bare' else marked)}"

    @tool
    async def draw() -> list:
        """Draws."""
        data = base64.b64encode(PICTURE).decode()
        return [
            {"type": "text", "text": "Drawn."},
            {"type": "image", "base64": data, "mime_type": "image/png"},
        ]

    tools, middleware = [guarded, ask, draw], []
    if style in ("batched", "per_call"):
        tools = [tool(delete_file), ask]
        reviewed = {"delete_file": True, "ask": {"allowed_decisions": ["respond"]}}
        middleware = [HumanInTheLoopMiddleware(reviewed, interrupt_mode=style)]
    model = LangChainModel(acts_unasked=style == "eager")
    graph = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
    app = FastAPI()
    agent = LangGraphAgent(name=style, graph=graph, emit_interrupt_outcome=outcome)
    add_langgraph_fastapi_endpoint(app, agent, f"/langgraph-{style}{'-outcome' * outcome}")
    return app


def pydantic():
    async def model(messages, info):
        parts = [part for message in messages for part in message.parts]
        last = max(n for n, part in enumerate(parts) if part.part_kind == "user-prompt")
        results = [str(p.content) for p in parts[last:] if p.part_kind == "tool-return"]
        if results:
            # A stored answer such as "yes" follows the request that the calls belong to.
            asked = (p for p in reversed(parts) if p.part_kind == "user-prompt")
            step = next_step(
                next(
                    p.content
                    for p in asked
                    if p.content.startswith("draw") or "delete " in p.content
                ),
                results,
            )
        else:
            step = next_step(parts[last].content, results)
        if isinstance(step, str):
            yield step
            return
        for index, (name, args, call) in enumerate(step):
            yield {index: DeltaToolCall(name, json.dumps(args), tool_call_id=call)}

    def draw():
        return pydantic_ai.BinaryContent(PICTURE, media_type="image/png")

    agent = pydantic_ai.Agent(
        FunctionModel(stream_function=model),
        tools=[pydantic_ai.Tool(delete_file, requires_approval=True), draw],
        output_type=[str, pydantic_ai.DeferredToolRequests],
    )

    async def run(request):
        return await AGUIAdapter.dispatch_request(request, agent=agent)

    return request_response(run)


def fasta2a():
    async def model(messages, info):
        yield "You said: "
        yield " | ".join(
            p.content for m in messages for p in m.parts if p.part_kind == "user-prompt"
        )

    return agent_to_a2a(
        pydantic_ai.Agent(FunctionModel(stream_function=model)), url="http://localhost/fasta2a/"
    )


class AdkModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        parts = [(each.role, part) for each in llm_request.contents for part in each.parts]
        last = max(n for n, (role, part) in enumerate(parts) if role == "user" and part.text)
        responses = [part.function_response for _, part in parts[last:] if part.function_response]
        results = [str(value) for each in responses for value in each.response.values()]
        step = next_step(parts[last][1].text, results)
        said = [genai.Part(text="Private reasoning.", thought=True)]
        if isinstance(step, str):
            said += [] if step == "You said: only think" else [genai.Part(text=step)]
        else:
            for name, args, _ in step:
                name = request_input.name if name == "ask" else name
                said.append(genai.Part.from_function_call(name=name, args=args))
        yield LlmResponse(content=genai.Content(role="model", parts=said))


def adk(name, new, streaming):
    tools = [FunctionTool(delete_file, require_confirmation=True), request_input]
    card = AgentCard(
        name=name,
        capabilities=AgentCapabilities(streaming=streaming),
        supported_interfaces=[
            AgentInterface(url=f"/{name}", protocol_binding="JSONRPC", protocol_version="1.0")
        ],
    )
    return to_a2a(
        LlmAgent(name="files", model=AdkModel(model="scripted"), tools=tools),
        rpc_path=name,
        agent_card=card,
        agent_executor_factory=lambda runner: A2aAgentExecutor(
            runner=runner, force_new_version=new
        ),
    )


async def build(name, lifespans):
    framework, *options = name.split("-")
    if framework == "langgraph":
        return langgraph(options[0], "outcome" in options)
    if framework == "pydantic":
        return pydantic()
    is_adk = framework == "adk"
    app = adk(name, "new" in options, "polled" not in options) if is_adk else fasta2a()
    await lifespans.enter_async_context(app.router.lifespan_context(app))
    return app if is_adk else Router([Mount(f"/{name}", app)])


async def main():
    agents, lifespans = {}, AsyncExitStack()

    async def serve(scope, receive, send):
        name = scope["path"].split("/")[1]
        if name in ("ran", "reset", "forget"):
            if name != "ran":
                agents.clear()
            if name == "reset":
                ran.clear()
            return await JSONResponse(ran)(scope, receive, send)
        if name not in agents:
            agents[name] = await build(name, lifespans)
        return await agents[name](scope, receive, send)

    config = uvicorn.Config(serve, interface="asgi3", lifespan="off", ws="none", access_log=False)
    await uvicorn.Server(config).serve([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    asyncio.run(main())
