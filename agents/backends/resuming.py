"""One turn with an agent that can pause to ask. The rules are the same for every protocol.

The gateway decides who may answer, and that an approval is given once. A run that cannot be
resumed is abandoned, so that the conversation always goes on.
"""

from collections.abc import Iterator
from contextlib import aclosing
from typing import Protocol

from agents.backends.pauses import Pause, unfillable_in_words
from agents.questions import typed
from agents.questions.showing import GAP
from agents.wording import active, say
from hermit.sdk import AgentEvent, AgentEvents, AgentRequest, Completed, Retrying, Text


class Remote(Protocol):
    """A run that ends with questions stores a `Pause` in the memory before it completes."""

    def send(self) -> AgentEvents:
        """A new run, for the request's message."""

    def resume(self, pause: Pause) -> AgentEvents:
        """Raises a `RetryLater` with a known outcome only if nothing was sent."""

    async def waits(self) -> bool:
        """False if the agent is known to have dropped the paused run."""
        return True

    def abandon(self) -> None:
        """See to it that the paused run does not hold up the next `send`."""


async def converse(request: AgentRequest, remote: Remote) -> AgentEvents:
    is_plain = not (request.answers or "pause" in request.memory)
    events = remote.send() if is_plain else await _Turn(request, remote).decide()
    has_spoken = has_asked = False
    async with aclosing(events):
        async for event in events:
            if event.type == "completed" and not has_asked:
                for asked in questions(request, has_spoken):
                    yield asked
            has_spoken = has_spoken or event.type == "text"
            has_asked = has_asked or event.type == "question"
            yield event


def questions(request: AgentRequest, has_spoken: bool) -> Iterator[AgentEvent]:
    """Those of the stored pause, if there is one."""
    if pause := Pause.load(request.memory):
        if said := unfillable_in_words(pause):
            yield Text(GAP * has_spoken + said)
        yield from pause.open_questions()


class _Turn:
    def __init__(self, request: AgentRequest, remote: Remote) -> None:
        self._request = request
        self._memory = request.memory
        self._remote = remote

    async def decide(self) -> AgentEvents:
        request, pause = self._request, Pause.load(self._memory)
        if pause is None or pause.sent or pause.has_expired or not await self._remote.waits():
            return self._without_pause()
        if not request.answers:
            return self._unanswered(pause)
        if not pause.take(request.answers):
            return self._without_pause()
        is_denied = any(answer.value is None for answer in request.answers)
        if pause.open_questions() and not is_denied:
            pause.store(self._memory)
            return _only(say("field_invalid"))
        if [need.kind for need in pause.questions] == ["text"] and pause.resume and not is_denied:
            return self._reply(pause)
        return self._remote.resume(pause)

    def _without_pause(self) -> AgentEvents:
        """Text is then an ordinary message, and anything else has nowhere to go."""
        self._abandon()
        values = [answer.value for answer in self._request.answers]
        if any(value is True for value in values):
            return _only(say("approval_closed"))
        return self._remote.send() if all(isinstance(it, str) for it in values) else _only("")

    def _unanswered(self, pause: Pause) -> AgentEvents:
        """If the gateway has asked its questions, an answer may have gone, and none may follow."""
        if pause.name and pause.open_questions():
            return self._without_pause()
        if [need.kind for need in pause.questions] != ["text"]:
            return self._deny_and_send(pause)
        pause.answer_with(self._request.said or self._request.text)
        return self._reply(pause)

    async def _reply(self, pause: Pause) -> AgentEvents:
        """If the agent no longer knows its question, the text is an ordinary message."""
        [need], acted = pause.questions, False
        if need.no is not None and typed.verdict(pause.answer(need), active.get()) is False:
            pause.given.clear()
        async with aclosing(self._remote.resume(pause)) as events:
            async for event in events:
                if event.type == "failed" and not (acted or event.unavailable):
                    yield Retrying(event.details)
                    break
                acted = acted or event.type != "thinking"
                yield event
            else:
                return
        async with aclosing(self._afresh()) as events:
            async for event in events:
                yield event

    async def _deny_and_send(self, pause: Pause) -> AgentEvents:
        """Nobody was asked what it waits for. What the agent says to the denial is left out."""
        pause.given.clear()
        async with aclosing(self._remote.resume(pause)) as events:
            async for event in events:
                if event.type == "failed":
                    yield Retrying(event.details)
        async with aclosing(self._afresh()) as events:
            async for event in events:
                yield event

    def _afresh(self) -> AgentEvents:
        self._abandon()
        return self._remote.send()

    def _abandon(self) -> None:
        if self._memory.pop("pause", None):
            self._remote.abandon()


async def _only(text: str) -> AgentEvents:
    if text:
        yield Text(text)
    yield Completed()
