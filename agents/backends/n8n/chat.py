"""A workflow that answers with Chat nodes: its execution talks over a socket, and may wait."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from aiohttp import ClientWebSocketResponse, WSMsgType
from yarl import URL

from agents.backends import resuming, wire
from agents.backends.pauses import Need, Pause
from agents.questions.showing import GAP
from hermit.sdk import (
    AgentEvents,
    AgentRequest,
    Completed,
    Failed,
    Http,
    Refused,
    RetryLater,
    Text,
    read_json,
)

CONTINUE_SECONDS = 1.0
"""A node that waits for no reply says so straight after its message."""
# n8n passes over an approval from what it takes for a bot, since chat apps fetch links.
_BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def execution_in(body: bytes) -> dict[str, str] | None:
    if not body.startswith(b'{"executionStarted"'):
        return None
    answer = wire.parse(body)
    return {"executionId": str(answer["executionId"]), "token": answer.get("resumeToken") or ""}


def follow(url: str, request: AgentRequest, http: Http, execution: dict[str, str]) -> AgentEvents:
    workflow = Workflow(url, request, http, lambda: workflow.follow(execution))
    return resuming.converse(replace(request, answers=()), workflow)


class Workflow(resuming.Remote):
    def __init__(
        self, url: str, request: AgentRequest, http: Http, post: Callable[[], AgentEvents]
    ) -> None:
        self._url, self._request, self._http, self._post = URL(url), request, http, post

    def send(self) -> AgentEvents:
        return self._post()

    def abandon(self) -> None:
        """Each message starts an execution of its own."""

    async def follow(self, execution: dict[str, str]) -> AgentEvents:
        """The workflow has begun, so no failure here may start it again."""
        try:
            async with aclosing(self._talk(execution, None)) as events:
                async for event in events:
                    yield event
        except RetryLater as error:
            yield Failed(f"n8n's chat socket failed: {error}")

    def resume(self, pause: Pause) -> AgentEvents:
        return self._talk(pause.resume, pause)

    async def _talk(self, execution: dict[str, str], pause: Pause | None) -> AgentEvents:
        request = self._request
        if pause and not pause.wants_approval and not any(pause.values().values()):
            request.memory.pop("pause")  # A question for text has no denial.
            yield Completed()
            return
        root = self._url.path.partition("/webhook")[0].rstrip("/")
        query = {"sessionId": request.session, "isPublic": "true", **execution}
        address = self._url.origin().with_path(f"{root}/chat").with_query(query)
        async with self._http.websocket(str(address)) as socket:
            if pause:
                await self._answer(socket, pause)
            async with aclosing(self._listen(socket, execution, pause)) as events:
                async for event in events:
                    yield event

    async def _answer(self, socket: ClientWebSocketResponse, pause: Pause) -> None:
        [value] = pause.values().values()
        if pause.wants_approval and value:
            # Only to the agent's own server, whatever n8n believes its address to be.
            link = str(self._url.origin()) + URL(value, encoded=True).raw_path_qs
            try:
                response = await self._http.request("GET", link, headers={"User-Agent": _BROWSER})
            except RetryLater as error:
                raise RetryLater(str(error), outcome_unknown=True) from None
            if response.status != 200:
                raise Refused(f"n8n answered {response.status} to the press of its button.")
        else:
            # To a node that waits for an approval, any message is a denial.
            said = {"sessionId": self._request.session, "chatInput": value or ""}
            await socket.send_json({"action": "sendMessage", **said})

    async def _listen(
        self, socket: ClientWebSocketResponse, execution: dict[str, str], pause: Pause | None
    ) -> AgentEvents:
        memory, said, has_spoken = self._request.memory, None, False
        while True:
            try:
                async with asyncio.timeout(None if said is None else CONTINUE_SECONDS):
                    frame = await socket.receive()
            except TimeoutError:
                Pause([_need(said or "")], resume=execution).store(memory)
                break
            if frame.type is not WSMsgType.TEXT:
                if frame.type is not WSMsgType.CLOSE or frame.data == 1008:
                    yield Failed("The n8n workflow failed, or its execution is gone.")
                    return
                memory.pop("pause", None)
                break
            if frame.data == "n8n|heartbeat":
                await socket.send_str("n8n|heartbeat-ack")
            elif frame.data != "n8n|continue":
                said = frame.data
            elif said is not None:
                yield Text(GAP * has_spoken + _need(said).shown)
                said, has_spoken = None, True
        is_quiet = not (has_spoken or said or (pause and pause.wants_approval))
        yield Completed(silent="The n8n workflow ended without a message." if is_quiet else "")


def _need(frame: str) -> Need:
    with suppress(ValueError, TypeError, KeyError):
        match read_json(frame):
            case {"text": str(text), "buttons": list(buttons)}:
                links = {URL(it["link"]).query.get("approved"): it["link"] for it in buttons}
                return Need("chat", "approval", text, links["true"], links.get("false"))
            case {"type": "message", "text": str(text)}:
                return Need("chat", "text", text)
    return Need("chat", "text", frame)
