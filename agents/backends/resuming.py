"""One turn with an agent that can pause to ask. The rules are the same for every protocol.

Only a yes from the person who was asked approves, and it is sent at most once. Anything else
denies. A run that cannot be resumed is abandoned, so that the conversation always goes on.
"""

import time
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from agents.backends import consent
from agents.backends.questions import Pause
from agents.wording import active, say
from hermit.documents import layout
from hermit.logs import describe
from hermit.sdk import AgentEvents, AgentRequest, Completed, Failed, Retrying, RetryLater, Text

MAX_DENIALS = 3
"""In one turn, for an agent that answers each denial with another question."""


class Remote(Protocol):
    """A run that ends with questions stores a `Pause` in the memory before it completes."""

    def send(self) -> AgentEvents:
        """A new run, for the request's message."""

    def resume(self, pause: Pause) -> AgentEvents:
        """Raises a `RetryLater` with a known outcome only if nothing was sent."""

    async def waits(self) -> bool:
        """False if the agent is known to have dropped the paused run."""

    def abandon(self) -> None:
        """See to it that the paused run does not hold up the next `send`."""


def converse(request: AgentRequest, remote: Remote) -> AgentEvents:
    return _Turn(request, remote).run(Pause.load(request.memory))


def question(request: AgentRequest) -> str:
    """The stored pause's question, if there is one. It now counts as asked by this turn."""
    if (pause := Pause.load(request.memory)) is None:
        return ""
    pause.turn_id, prompt = request.turn_id, pause.prompt(request)
    pause.store(request.memory)
    return prompt


class _Turn:
    def __init__(self, request: AgentRequest, remote: Remote) -> None:
        self._request = request
        self._memory = request.memory
        self._remote = remote
        self._opening = ""
        """Said before the agent's first words."""
        self._otherwise = ""
        """Said if the agent has no words."""

    async def run(self, pause: Pause | None) -> AgentEvents:
        events = await self._decide(pause) if pause else self._remote.send()
        spoke = False
        async with aclosing(events):
            async for event in events:
                if event.type == "completed" and (closing := self._closing(spoke)):
                    yield Text(f"\n\n{closing}" if spoke else self._opening + closing)
                elif event.type == "text" and not spoke:
                    spoke, event = True, Text(self._opening + event.delta)
                yield event

    def _closing(self, spoke: bool) -> str:
        return question(self._request) or ("" if spoke else self._otherwise)

    async def _decide(self, pause: Pause) -> AgentEvents:
        request = self._request
        typed = consent.verdict(request.said, active.get().language, pause.offered)
        verdict = None if request.came_with_files else typed
        expired = pause.expires_at is not None and time.time() > pause.expires_at
        if pause.sent or expired or not await self._remote.waits():
            self._abandon()
            if verdict and True in pause.answers.values():
                return _only(say("approval_unknown"))
            if verdict is not None and pause.wants_approval:
                return _only(say("approval_closed" if verdict else "denied"))
            return self._remote.send()
        if (first := pause.current[0]).kind == "text":
            refused = verdict is False and first.no is not None
            pause.answers[first.id] = False if refused else _answer_in(request)
            if not pause.current:
                return self._reply(pause)
            pause.store(self._memory)
            return _only("")
        if verdict and not await request.replies_to(pause.turn_id):
            verdict = None
        if verdict is None or not pause.wants_approval:
            return self._move_on(pause)
        pause.answers |= {each.id: verdict for each in pause.current}
        self._otherwise = say("approved" if verdict else "denied")
        return self._resume(pause, say("approval_unknown" if verdict else "denied"))

    async def _reply(self, pause: Pause) -> AgentEvents:
        """If the agent no longer knows its question, the text is an ordinary message."""
        acted = False
        async with aclosing(self._resume(pause)) as events:
            async for event in events:
                if event.type == "failed" and not acted:
                    yield Retrying(event.details)
                    break
                acted = acted or event.type != "thinking"
                yield event
            else:
                return
        self._abandon()
        async with aclosing(self._remote.send()) as events:
            async for event in events:
                yield event

    async def _move_on(self, pause: Pause) -> AgentEvents:
        """Deny, leave out what the agent says to that, and pass the message on."""
        if pause.wants_approval:
            self._opening = say("denied") + "\n\n"
        for _ in range(MAX_DENIALS):
            pause.answers |= {q.id: False for q in pause.questions if q.id not in pause.answers}
            async with aclosing(self._resume(pause)) as events:
                async for event in events:
                    if event.type == "failed":
                        yield Retrying(event.details)
                    elif event.type not in ("text", "file", "completed"):
                        yield event
            if (again := Pause.load(self._memory)) is None or again.sent:
                break
            pause = again
        if "pause" in self._memory:
            self._abandon()
        await self._request.checkpoint("")
        async with aclosing(self._remote.send()) as events:
            async for event in events:
                yield event

    async def _resume(self, pause: Pause, if_it_fails: str = "") -> AgentEvents:
        """Ends with exactly one `Completed`, or one `Failed` that is not retried."""
        unanswered = self._memory["pause"]
        replace(pause, sent=True).store(self._memory)
        self._request.note(_what_is_sent(pause))
        await self._request.checkpoint(if_it_fails)
        end: Completed | Failed = Failed("The agent stopped before completing its answer.")
        try:
            async with aclosing(self._remote.resume(pause)) as events:
                async for event in events:
                    if isinstance(event, Completed | Failed):
                        end = event
                        break
                    yield event
        except Exception as error:
            if isinstance(error, RetryLater) and not error.outcome_unknown:
                self._memory["pause"] = unanswered
                await self._request.checkpoint("")
                raise
            end = Failed(describe(error))
        yield Failed(end.details) if isinstance(end, Failed) else end

    def _abandon(self) -> None:
        del self._memory["pause"]
        self._remote.abandon()


def _answer_in(request: AgentRequest) -> str:
    documents = layout.separated(request.text)[0] if request.came_with_files else ()
    return "".join((*documents, request.said)) if request.said else request.text


def _what_is_sent(pause: Pause) -> str:
    if True in pause.answers.values():
        return "The sender's approval goes to the agent."
    return f"{'A denial' if False in pause.answers.values() else 'The reply'} goes to the agent."


async def _only(text: str) -> AgentEvents:
    if text:
        yield Text(text)
    yield Completed()
