"""Runs an agent's backend, and holds it to the contract and to limits."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from typing import Any, get_args

from agents.backends import wire
from agents.questions.checking import checked
from agents.store.usage import Spent, today
from agents.wording import say
from hermit.gateway.answer import Answer
from hermit.gateway.channels.pool import RunningAgent
from hermit.gateway.node import ClaimLost
from hermit.gateway.turns.attempts import Attempts
from hermit.logs import describe
from hermit.sdk import (
    AgentEvent,
    AgentEvents,
    AgentRequest,
    Completed,
    Failed,
    Http,
    Retrying,
    RetryLater,
)
from hermit.sdk.tasks import next_stage

MAX_ANSWER = 1_000_000
MAX_FILES = 20
MAX_FILE_BYTES = 100 << 20
"""Over all the files of one answer."""
MAX_EVENTS = 1_000_000
MAX_TRACED_STEPS = 100
BYTES_A_TOKEN = 4
MAX_TOKENS = 1 << 32
_EVENTS_BETWEEN_PAUSES = 256
_LIGHTER = "Earlier files, and questions that failed, are left out."
_EVENT_TYPES = get_args(AgentEvent)
_End = Completed | Failed

Run = Callable[[Any, AgentRequest, Http], AgentEvents]


class AgentCall:
    def __init__(
        self,
        agent: RunningAgent,
        request: AgentRequest,
        answer: Answer,
        http: Http,
        note: Callable[[str, str], None],
        watcher: Callable[[AgentEvent], None] | None = None,
        run: Run | None = None,
    ) -> None:
        """`run` stands in for the backend's."""
        assert agent.backend
        self._run = run or agent.backend.run
        self.is_lighter = False
        self._http = http
        self._note = note
        self._agent = agent
        self._request = request
        self._answer = answer
        self._watcher = watcher
        self._began = time.monotonic()
        self._acted = False
        self._traced = 0
        self._checked_length = MAX_ANSWER
        answer.inline_pictures = watcher is not None

    async def ask(
        self, attempts: Attempts, lighter: Callable[[Failed], AgentRequest | None] | None
    ) -> None:
        """Sets the answer's `end`. Only an attempt that has said and done nothing is repeated.

        The last one is `lighter`, in case something from an earlier message is the cause.
        """
        while isinstance(end := await self.attempt(attempts), Failed) and not self._acted:
            if await attempts.may_repeat(end):
                self._take(Retrying(describe(end.details)))
                await attempts.wait(end)
                continue
            may_change = attempts.may_be_its_own(end) and not (
                self.is_lighter or self._answer.notice
            )
            if not (may_change and lighter and (request := lighter(end))):
                break
            self._take(Retrying(f"{_LIGHTER} {describe(end.details)}"))
            self._request, self.is_lighter = request, True
        self._answer.end, self._answer.memory = end, self._request.memory
        if isinstance(end, Failed):
            self._note("agent_failed", describe(end.details))
        elif end.input_tokens is None and end.output_tokens is None:
            self._note("completed", f"After {self._elapsed()}.")
        else:
            tokens = f"{end.input_tokens or 0} tokens in, {end.output_tokens or 0} out"
            self._note("completed", f"After {self._elapsed()}; {tokens}.")

    def spent(self) -> Spent:
        """Also of a call that was cut short. One that failed before any output cost nothing."""
        end, request = self._answer.end, self._request
        if isinstance(end, Failed) and not self._acted:
            return Spent(0, 0, False, today())
        if isinstance(end, Completed) and (end.input_tokens or end.output_tokens):
            reported = (end.input_tokens or 0, end.output_tokens or 0)
            if all(isinstance(it, int | float) and 0 <= it < MAX_TOKENS for it in reported):
                return Spent(int(reported[0]), int(reported[1]), False, today())
        instructions = str(getattr(self._agent.config, "instructions", ""))
        read = [instructions, request.text, *[entry.text for entry in request.history]]
        return Spent(_estimate(read), _estimate(self._answer.deltas), True, today())

    async def attempt(self, attempts: Attempts | None = None) -> Completed | Failed:
        agent, count, unheard = self._agent, 0, attempts
        try:
            events = self._run(agent.config, self._request, self._http)
            async with aclosing(events):
                async for event in events:
                    if unheard and not isinstance(event, Failed | Retrying):
                        await unheard.answered()
                        await next_stage()
                        unheard = None
                    if isinstance(event, _End):
                        return event if isinstance(event, Failed) else self._complete(event)
                    if fault := self._take(event):
                        return Failed(fault)
                    if attempts and event.type == "tool_started":
                        await attempts.tool_started()
                    count += 1
                    if count % _EVENTS_BETWEEN_PAUSES == 0:
                        if count > MAX_EVENTS:
                            return Failed(f"The agent sent over {MAX_EVENTS:,} events.")
                        await asyncio.sleep(0)  # an agent that never waits must not hold the loop
        except RetryLater as error:
            return wire.failure(error)
        except ClaimLost:
            raise
        except Exception as error:
            return Failed(describe(error))
        return Failed("The agent stopped before completing its answer.", retryable=True)

    def _take(self, event: AgentEvent) -> str | None:
        """Gives what is wrong with the event, if anything."""
        answer = self._answer
        if not isinstance(event, _EVENT_TYPES):
            return f"The agent yielded a {type(event).__name__}, which is not an agent event."
        if event.type == "text" and event.delta:
            if not isinstance(event.delta, str):
                return f"The agent's text is a {type(event.delta).__name__}, not a string."
            if not answer.length:
                self._note("first_text", f"After {self._elapsed()}.")
                if answer.has_begun:
                    answer.has_begun.set()
            self._acted = True
            answer.deltas.append(event.delta)
            answer.length += len(event.delta)
            if answer.length > self._checked_length and (fault := self._excess()):
                return fault
        elif event.type == "tool_started":
            self._acted = True
            answer.start_tool(describe(event.name)[:100], event.id)
            self._trace("tool_started", answer.tool)
        elif event.type == "tool_ended":
            answer.end_tool(describe(event.name)[:100], event.id, event.failed)
            self._trace("tool_failed" if event.failed else "tool_ended", event.name)
        elif event.type == "retrying":
            self._trace("retrying", event.reason)
        elif event.type == "file":
            if not (isinstance(event.data, bytes | bytearray) and _is_ascii(event.media_type)):
                return "The agent's file needs bytes as its data, and a media type."
            self._acted = True
            answer.files.append(event)
            if fault := self._excess():
                return fault
        elif event.type == "handoff":
            self._acted, answer.handoff = True, describe(str(event.reason or "")).strip()
        elif event.type == "question":
            self._acted = True
            try:
                answer.questions.append(checked(event, answer.questions))
            except ValueError as fault:
                return f"The agent's question cannot be asked: {fault}."
        if self._watcher:
            self._watcher(event)
        return None

    def _complete(self, end: Completed) -> Completed | Failed:
        if fault := self._excess():
            return Failed(fault)
        if (answer := self._answer).unfinished:
            answer.deltas[:] = [answer.text() + say("picture_broken")]
        return end

    def _excess(self) -> str | None:
        """Which limit the answer is over, if any. A picture in the text counts as a file."""
        answer = self._answer
        answer.take_pictures()
        if answer.length - answer.unfinished > MAX_ANSWER:
            return f"The answer is over {MAX_ANSWER:,} characters long."
        if answer.unfinished > wire.MAX_BYTES:
            return f"The answer has a picture of over {wire.MAX_BYTES >> 20} MiB in its text."
        size = sum(len(file.data) for file in answer.files)
        if len(answer.files) > MAX_FILES or size > MAX_FILE_BYTES:
            return f"The answer has over {MAX_FILES} files, or {MAX_FILE_BYTES >> 20} MiB."
        # Doubling keeps the work on a long picture linear.
        self._checked_length = MAX_ANSWER + min(2 * answer.unfinished, wire.MAX_BYTES)
        return None

    def _trace(self, name: str, detail: str) -> None:
        self._traced += 1
        if self._traced <= MAX_TRACED_STEPS:
            self._note(name, describe(detail))

    def _elapsed(self) -> str:
        return f"{round((time.monotonic() - self._began) * 1000):,} ms"


def _estimate(texts: list[str]) -> int:
    """By bytes, since scripts that take more of those take more tokens too."""
    return -(-len("".join(texts).encode(errors="replace")) // BYTES_A_TOKEN)


def _is_ascii(value: object) -> bool:
    return isinstance(value, str) and value.isascii()
