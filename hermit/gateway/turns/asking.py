"""A running turn's dealings with its agent, and what the sender sees of them meanwhile."""

import asyncio
import logging
import time
from typing import Any

from agents import wording
from agents.models import Channel
from agents.store import history
from hermit.gateway import limits
from hermit.gateway.answer import Answer
from hermit.gateway.bus import session_topic
from hermit.gateway.channels.pool import RunningAgent
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import Claim, Expired, Parked
from hermit.gateway.node import ClaimLost
from hermit.gateway.outbound import notices, questions
from hermit.gateway.outbound.preview import Preview
from hermit.gateway.room import Room
from hermit.gateway.tasks import cut_short
from hermit.gateway.turns import joining, prompt, resuming
from hermit.gateway.turns.agent_call import AgentCall, Run
from hermit.gateway.turns.attempts import Attempts, Delayed, GivenUp
from hermit.gateway.turns.parts import Parts
from hermit.logs import describe
from hermit.sdk import AgentEvent, ChannelHandle, Completed, Failed, Refused
from hermit.sdk.tasks import next_stage

log = logging.getLogger("hermit.turns")


class Asking:
    def __init__(self, claim: Claim, parts: Parts) -> None:
        self.stopped = False
        self.collected = False
        """The caller takes the answer from signals, so nothing is sent."""
        self.preview: Preview | None = None
        self.answer = Answer()
        self._claim, self._parts = claim, parts
        self._deadline: asyncio.Timeout | None = None
        self._token_limit: limits.TokenLimit | None = None

    def stop(self) -> None:
        self.stopped = True
        cut_short(self._deadline)

    def seen(self) -> str:
        """As much of the answer as is known to be on the sender's screen."""
        if self.preview:
            return self.preview.answer_shown
        in_test_chat = self._claim.turn.session.startswith(f"{Channel.PANEL}:")
        return self.answer.text() if in_test_chat else ""

    async def run(self, channel: RunningChannel, handle: ChannelHandle) -> Answer:
        """Raises `Parked` if the turn must wait."""
        claim, answer = self._claim, self.answer
        wording.active.set(claim.wording)
        if self._parts.reruns.is_spent(claim):
            claim.progress.crashes, times = True, self._claim.turn.starts - 1
            answer.end = Failed(f"It was interrupted {times} times, so it is not run again.")
        elif agent := self._parts.pool.agents.get(self._claim.turn.agent_id):
            attempts = Attempts(claim, self._parts.outages, agent.row, not claim.envelope.awaited)
            if claim.turn.has_questions:
                await questions.show_outcomes(claim)
            await joining.gather(claim, agent.row, not self.collected, self._parts.bus)
            try:
                await attempts.admit()
                self._token_limit = limits.token_limit(agent.row, channel.row)
                # What may be about a question is judged once that is known.
                is_plain = not (claim.turn.has_questions or claim.envelope.answers)
                if self._token_limit and is_plain and (reason := await self._over_limit()):
                    answer.end = Completed(silent=reason)
                else:
                    self._begin(channel, handle, answer)
                    await self._ask_in_time(agent, answer, attempts)
            except Delayed as cause:
                claim.progress.asked = attempts.may_have_arrived
                await self._tell_of_delay(cause)
                raise
            except GivenUp as cause:
                answer.end = Failed(str(cause), retryable=True)
            await attempts.ended(answer.end)
            if self.preview:
                await self.preview.close()
        return answer

    async def _over_limit(self, messages: int | None = None, answers: bool = False) -> str:
        """The reason, if a daily limit refuses the turn."""
        claim, answer = self._claim, self.answer
        over = await claim.read(limits.admit_turn, claim.turn, self._token_limit, messages, answers)
        if over is None:
            return ""
        claim.note("limit", over.reason)
        answer.over_limit, answer.notice = True, over.notice and claim.wording.say(over.notice)
        return over.reason

    def _begin(self, channel: RunningChannel, handle: ChannelHandle, answer: Answer) -> None:
        claim, turn = self._claim, self._claim.turn
        waited = max(time.time() - turn.received_at, 0)
        claim.note("started", f"Start {turn.starts}, after waiting {round(waited * 1000):,} ms.")
        self.signal(type="start")
        if not (self.collected or turn.kind == "denial"):
            self.preview = Preview(claim, channel, handle, answer)

    async def _tell_of_delay(self, cause: Delayed) -> None:
        if self.preview:
            await self.preview.close()
        delay = self._claim.progress.delay
        if not (cause.tell and delay) or self.stopped:
            return
        if self._claim.turn.kind == "denial" or self._claim.envelope.prompted:
            delay.told = True  # nobody waits for it
            return
        text = self._claim.wording.say("delayed")
        self.signal(type="start")
        self.signal(type="delayed", text=text)
        if self.collected:
            delay.told = True
        else:
            await notices.tell_of(self._claim, delay, text)

    async def _ask_in_time(self, agent: RunningAgent, answer: Answer, attempts: Attempts) -> None:
        await next_stage()
        claim, http, seconds = self._claim, self._parts.http, agent.row.timeout_seconds
        if self.stopped:
            return
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                if agent.backend is None:
                    raise Refused(f"The agent cannot start: {agent.error}")
                with Room(claim, self._deadline) as room:
                    asked = await prompt.prepare(claim, agent, answer, http, room)
                    if claim.turn.has_questions or claim.envelope.answers:
                        await self._ask_after_questions(agent, asked, answer, attempts)
                    else:
                        await self._call(agent, asked, answer, attempts)
        except TimeoutError:
            answer.end = Failed(f"The agent did not finish within {seconds} s.", retryable=True)
        except prompt.NothingToAsk as cause:
            if cause.passing:
                await attempts.wait_if_down(cause.passing)
            answer.end, answer.notice = Completed(silent=cause.reason), cause.notice
        except Refused as error:
            answer.end = Failed(describe(error))
        except (Parked, GivenUp, ClaimLost, Expired):
            raise
        except Exception as error:
            log.exception("Turn %d broke", self._claim.turn.id)
            answer.end = Failed(f"Hermit could not ask the agent: {describe(error)}")
        finally:
            self._deadline = None

    async def _call(
        self,
        agent: RunningAgent,
        asked: prompt.Prompt,
        answer: Answer,
        attempts: Attempts,
        run: Run | None = None,
    ) -> None:
        await next_stage()
        claim, watcher = self._claim, self._pass_on if self.collected else None
        claim.progress.asked = True
        call = AgentCall(agent, asked.request, answer, self._parts.http, claim.note, watcher, run)
        try:
            await call.ask(attempts, asked.lighter)
        finally:
            claim.turn.spent = call.spent()
        if asked.blames_failed(answer.end, call.is_lighter):
            await claim.read(history.leave_out, asked.failed)

    async def _ask_after_questions(
        self, agent: RunningAgent, asked: prompt.Prompt, answer: Answer, attempts: Attempts
    ) -> None:
        assert agent.backend
        claim = self._claim
        plan = await resuming.plan_for(claim, agent.backend, asked.request)
        await questions.show_outcomes(claim)
        messages = agent.row.sender_daily_limit
        if (self._token_limit or messages) and not plan.reason:
            plan.reason = await self._over_limit(messages, bool(plan.answers))
            plan.notice = answer.notice or plan.notice
        if plan.denials or not plan.reason:
            run = resuming.Resuming(claim, agent.backend, plan, answer).run
            asked = prompt.Prompt(asked.request, None, []) if plan.answers or plan.reason else asked
            await self._call(agent, asked, answer, attempts, run)
        if plan.reason:
            answer.end = Failed(plan.reason) if plan.is_unknown else Completed(silent=plan.reason)
            answer.notice, answer.next_question = plan.notice, plan.next

    def _pass_on(self, event: AgentEvent) -> None:
        if event.type not in ("file", "question", "handoff", "completed", "failed"):
            self.signal(**{name: getattr(event, name) for name in event.__slots__})

    def signal(self, **signal: Any) -> None:
        if self.collected:
            turn = self._claim.turn
            topic = session_topic(turn.channel_id, turn.session)
            self._parts.bus.publish(topic, turn=turn.id, **signal)
