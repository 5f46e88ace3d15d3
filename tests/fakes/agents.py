"""Scripted agents behind each protocol, served by that protocol's own library.

They take the same scripts as `FakeModel`: text, events to wait for, `CUT`, `ENDLESS` and `GARBAGE`.
"""

import asyncio
import contextlib
import socket

import orjson
import uvicorn
from a2a import types as a2a
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from ag_ui import core
from ag_ui.encoder import EventEncoder
from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from hermit.sdk.testing import until
from tests.fakes.model import CUT, ENDLESS, FILLER

KEY = "key-0123456789abcdef"
GARBAGE = b'data: {"half": \n\n'
_MARKS = {CUT: "<<cut>>", GARBAGE: "<<garbage>>"}


class Script:
    def __init__(self):
        self.requests = []
        self.running = 0
        self.cancelled = 0
        self._scripts = []

    def will(self, *steps):
        self._scripts.append(steps)

    async def wait(self, gate):
        await gate.wait()

    async def play(self, text):
        """Yields the steps that are not waits."""
        steps = self._scripts.pop(0) if self._scripts else ("You said: ", text)
        self.running += 1
        try:
            for step in steps:
                while step is ENDLESS:
                    yield FILLER
                    await asyncio.sleep(0.001)
                if isinstance(step, asyncio.Event):
                    await self.wait(step)
                else:
                    yield step
        except (asyncio.CancelledError, GeneratorExit):
            self.cancelled += 1
            raise
        finally:
            self.running -= 1


class AsgiServer(Script):
    """Serves `self.app` on a loopback port, to callers that have the key."""

    api_key = KEY
    key_header = "authorization"

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.app = self.build()
        config = uvicorn.Config(self._guard, interface="asgi3", log_config=None, ws="none")
        config.load()
        self._server = uvicorn.Server(config)
        self._server.lifespan = config.lifespan_class(config)
        await self._server.startup([listener])
        return self

    async def __aexit__(self, *exc):
        if self._server.servers[0].is_serving():
            for task in self._server.server_state.tasks:
                task.cancel()
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()
            await self._server.shutdown()

    def build(self):
        return self.serve

    @property
    def config(self):
        return {"url": self.url, "api_key": self.api_key}

    async def _guard(self, scope, receive, send):
        async def faulty(message):
            body = message.get("body", b"")
            if _MARKS[CUT].encode() in body:
                for connection in list(self._server.server_state.connections):
                    if connection.client == scope["client"]:
                        connection.transport.close()
            elif _MARKS[GARBAGE].encode() in body:
                await send({**message, "body": GARBAGE})
            else:
                await send(message)

        if scope["type"] == "http" and "/.well-known/" not in scope["path"]:
            given = Request(scope).headers.get(self.key_header, "")
            prefix = "Bearer " if self.key_header == "authorization" else ""
            if self.api_key and given != prefix + self.api_key:
                return await JSONResponse({"error": f"Bad key {given}"}, 401)(scope, receive, send)
        return await self.app(scope, receive, faulty)

    async def texts(self, text):
        """Like `play`, with the faults as text that `_guard` acts on."""
        async with contextlib.aclosing(self.play(text)) as steps:
            async for step in steps:
                yield _MARKS[step] if step is CUT or step is GARBAGE else step


class Service(AsgiServer):
    """For the `http` backend. Other steps are events as dicts. `answers` holds whole responses."""

    secret = "whsec_c2lnbmluZy1zZWNyZXQtZm9yLXRlc3Rz"

    def __init__(self):
        super().__init__()
        self.answers = []
        self.calls = []
        """(body, headers) of each request."""
        self.verifier = Webhook(self.secret)

    @property
    def config(self):
        return {**super().config, "secret": self.secret}

    async def serve(self, scope, receive, send):
        if scope["type"] == "http":
            request = Request(scope, receive)
            self.calls.append((await request.body(), dict(request.headers)))
            self.requests.append(self.verifier.verify(*self.calls[-1]))
            events = self._events(self.requests[-1])
            stream = StreamingResponse(events, media_type="text/event-stream")
            await (self.answers.pop(0) if self.answers else stream)(scope, receive, send)

    async def _events(self, given):
        async for step in self.texts(given["text"]):
            event = {"type": "text", "delta": step} if isinstance(step, str) else step
            yield b"data: %b\n\n" % orjson.dumps(event)
        yield b'data: {"type": "completed"}\n\n'


class AgUiAgent(AsgiServer):
    """Other steps are AG-UI events."""

    async def serve(self, scope, receive, send):
        if scope["type"] == "http":
            given = core.RunAgentInput.model_validate_json(await Request(scope, receive).body())
            self.requests.append(given)
            encoder = EventEncoder()
            lines = (encoder.encode(event) async for event in self._events(given))
            response: Response = StreamingResponse(lines, media_type=encoder.get_content_type())
            await response(scope, receive, send)

    async def _events(self, given):
        run = {"thread_id": given.thread_id, "run_id": given.run_id}
        yield core.RunStartedEvent(**run)
        yield core.TextMessageStartEvent(message_id="m", role="assistant")
        async for step in self.texts(str(given.messages[-1].content)):
            is_text = isinstance(step, str)
            yield core.TextMessageContentEvent(message_id="m", delta=step) if is_text else step
        yield core.TextMessageEndEvent(message_id="m")
        yield core.RunFinishedEvent(**run)


class _Tasks(InMemoryTaskStore):
    last_state = None

    async def save(self, task, context):
        await super().save(task, context)
        self.last_state = task.status.state


class A2AAgent(AsgiServer, AgentExecutor):
    """Other steps are async functions of the `TaskUpdater`; one that comes last ends the task."""

    def __init__(self, binding="JSONRPC", version="1.0", streaming=True, named_url=""):
        super().__init__()
        self.binding, self.version, self.named_url = binding, version, named_url
        self.cancel_calls = 0
        self.card = a2a.AgentCard(
            name="Travel desk",
            description="Books trips.",
            version="1",
            capabilities=a2a.AgentCapabilities(streaming=streaming),
            default_input_modes=["text/plain", "image/png"],
            default_output_modes=["text/plain"],
            skills=[a2a.AgentSkill(id="book", name="Book", description="Books.", tags=["trips"])],
        )

    def build(self):
        self.card.supported_interfaces.add(
            url=f"{self.named_url or self.url}/rpc",
            protocol_binding=self.binding,
            protocol_version=self.version,
        )
        self._store = _Tasks()
        handler = self._handler = DefaultRequestHandler(self, self._store, self.card)
        old = self.version == "0.3"
        if self.binding == "JSONRPC":
            routes = create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=old)
        else:
            routes = create_rest_routes(handler, path_prefix="/rpc", enable_v0_3_compat=old)
        return Starlette(routes=[*create_agent_card_routes(self.card), *routes])

    async def __aexit__(self, *exc):
        await super().__aexit__(*exc)
        # A task left waiting can deadlock whichever thread collects it as garbage.
        await self._handler.aclose()

    async def leaves(self, state):
        await until(lambda: self._store.last_state != state)

    async def execute(self, context, event_queue):
        self.requests.append(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        artifact, begun, step = f"answer-{len(self.requests)}", False, ""
        async for step in self.texts(context.get_user_input()):
            if isinstance(step, str):
                await updater.add_artifact([a2a.Part(text=step)], artifact, append=begun)
                begun = True
            else:
                await step(updater)
        if isinstance(step, str):
            await updater.complete()

    async def cancel(self, context, event_queue):
        self.cancel_calls += 1
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
