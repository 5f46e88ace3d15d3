"""One turn from its claim to its end: ask the agent, store the answer, deliver it."""

import asyncio
import logging
import time
from typing import TYPE_CHECKING, Any

from agents.ledger import work as ledger
from agents.ledger.work import Work
from hermit.gateway import attachments, memory, prompt
from hermit.gateway.asking import Answer, Question
from hermit.gateway.bus import session_topic
from hermit.gateway.claim import Claim, Expired, Parked
from hermit.gateway.delivery import Delivery, PluginFailed
from hermit.gateway.node import ClaimLost
from hermit.gateway.preview import Preview
from hermit.logs import describe
from hermit.sdk import AgentEvent, ChannelHandle, Completed, Failed, Refused

if TYPE_CHECKING:
    from hermit.gateway.core import Gateway
    from hermit.gateway.line import Line

log = logging.getLogger("hermit.turns")

MAX_STARTS = 3
STEADY_SECONDS = 5.0
"""Last starts wait for a new process to live this long, and are spread over as long again.

So a crash loop does not use them up, and a turn that causes it takes few others along.
"""
APOLOGY = "Sorry, I couldn't answer that. Please try again."
_STOPPING = "Hermit was stopping. It goes on after the restart."
_LEASE_LOST = "Its process lost touch with the database. It goes on once a worker takes it."
_ANSWER_STORED = "The answer is stored, and is being sent."


class TurnRun:
    def __init__(self, gateway: "Gateway", work: Work) -> None:
        self.work = work
        self._gateway = gateway
        self._deadline: asyncio.Timeout | None = None
        self._stopped = False
        self._not_before = 0.0
        self.parked = False
        self._collected = False
        self._preview: Preview | None = None
        self._end: Completed | Failed | None = None

    def stop(self) -> None:
        """The row already says `stopped`; this ends the agent's work."""
        self._stopped = True
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def run(self) -> None:
        claim = self._claim = Claim(self._gateway, self.work)
        try:
            await self._work()
            await self._finish()
        except Parked as cause:
            self.parked = True
            claim.note("waiting", str(cause))
            await claim.commit(ledger.put_back, str(cause))
            if self._not_before:
                self._gateway.spawn(self._ring_when_due())
        except asyncio.CancelledError:
            if self._preview:
                self._preview.abandon()
            reason = _STOPPING if self._gateway.draining.is_set() else _LEASE_LOST
            claim.note("waiting", reason)
            await asyncio.gather(claim.submit(ledger.put_back, reason), return_exceptions=True)
            raise
        except ClaimLost:
            log.info("Turn %d is no longer held here", self.work.id)
        finally:
            if self._preview:
                self._preview.abandon()

    async def _work(self) -> None:
        claim, work = self._claim, self.work
        try:
            if time.time() > work.expires_at:
                raise Expired("It could not be answered in time.")
            if self._gateway.draining.is_set():
                raise Parked(_STOPPING)
            if work.status == "running" and work.starts == MAX_STARTS:
                self._save_last_start()
            line, handle = await claim.line()
            self._gateway.node.check(work.holder)
            self._collected = claim.envelope.collected or handle.send is None
            if work.status == "running":
                await self._answer(line, handle)
            if not self._collected:
                await Delivery(claim, self._preview.shown if self._preview else None).run()
        except Expired as cause:
            self._give_up("expired", str(cause))
        except Refused as error:
            self._give_up("failed", f"The platform refused the reply: {describe(error)}")
        except PluginFailed as error:
            self._give_up("failed", str(error))
        except (Parked, ClaimLost):
            raise
        except Exception as error:
            log.exception("Turn %d broke", work.id)
            self._give_up("failed", f"Hermit could not finish this turn: {describe(error)}")

    def _save_last_start(self) -> None:
        due = self._gateway.started_at + STEADY_SECONDS * (1 + self.work.id % 100 / 100)
        if time.monotonic() < due:
            self._not_before = due
            raise Parked("It was interrupted twice, so it waits until Hermit runs steadily.")

    async def _ring_when_due(self) -> None:
        await asyncio.sleep(self._not_before - time.monotonic())
        work = self.work
        self._gateway.node.ring(work.agent_id, work.channel_id, work.conversation_id)

    def _give_up(self, status: str, reason: str) -> None:
        work = self.work
        self._claim.note(status, reason)
        if work.status in ("running", "sending"):
            self._claim.progress.undelivered = work.status == "sending"
            work.status, work.reason = status, reason
        else:
            work.reason += f" The sender could not be told. {reason}"

    async def _answer(self, line: "Line", handle: ChannelHandle) -> None:
        claim, work = self._claim, self.work
        waited = max(time.time() - work.received_at, 0)
        claim.note("started", f"Start {work.starts}, after waiting {waited * 1000:,.0f} ms.")
        self._publish(type="start")
        answer = Answer()
        if work.starts > MAX_STARTS:
            answer.end = Failed(f"It was interrupted {MAX_STARTS} times, so it is not run again.")
        else:
            if not self._collected:
                self._preview = Preview(claim, line, handle, answer)
            await self._ask_in_time(line, handle, answer)
            if self._preview:
                await self._preview.close()
        await self._store(answer, handle)
        await self._make_room()

    async def _ask_in_time(self, line: "Line", handle: ChannelHandle, answer: Answer) -> None:
        agent = self._gateway.pool.agents.get(self.work.agent_id)
        if agent is None or self._stopped:
            return
        seconds = agent.row.timeout_seconds
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                if agent.backend is None:
                    raise Refused(f"The agent cannot start: {agent.error}")
                request = await prompt.prepare(self._claim, agent, line, handle)
                request = memory.connect(request, self._claim, answer)
                watcher = self._relay if self._collected else None
                http, note = self._gateway.http, self._claim.note
                await Question(agent, request, answer, http, note, watcher).ask()
        except TimeoutError:
            answer.end = Failed(f"The agent did not finish within {seconds} s.", retryable=True)
        except prompt.NothingToAsk as cause:
            answer.end, answer.notice = Completed(silent=cause.reason), cause.notice
        except Refused as error:
            answer.end = Failed(describe(error))
        except (Parked, ClaimLost, Expired):
            raise
        except Exception as error:
            log.exception("Turn %d broke", self.work.id)
            answer.end = Failed(f"Hermit could not ask the agent: {describe(error)}")
        finally:
            self._deadline = None

    async def _store(self, answer: Answer, handle: ChannelHandle) -> None:
        claim, work, end = self._claim, self.work, answer.end
        text, sealed = answer.text(), None
        if isinstance(end, Completed) and (answer.memory or work.memory):
            try:
                sealed = memory.sealed(work, answer.memory)
            except TypeError as error:
                end = Failed(f"The agent's memory must hold only JSON values: {error}")
        if isinstance(end, Completed) and (text.strip() or answer.files):
            text += await attachments.keep_for_sending(claim, answer.files, handle)
            work.status, work.reason, work.reply = "sending", _ANSWER_STORED, text
        elif isinstance(end, Completed) and end.silent:
            work.status, work.reason, work.reply = "ignored", describe(end.silent), answer.notice
        else:
            details = end.details if isinstance(end, Failed) else "The agent's answer was empty."
            work.status, work.reason = "failed", describe(details)
            work.reply = answer.notice or APOLOGY
        self._end = end
        if self._stopped or not await claim.commit(ledger.store_answer, sealed):
            reason = await claim.read(ledger.why_stopped, work)
            if reason is None:
                raise ClaimLost
            # What the sender has already seen stays; nothing more is sent.
            seen = self._preview.answer_shown if self._preview else ""
            work.status, work.reason, work.reply = "stopped", reason, seen
        elif work.status == "failed":
            log.warning("Turn %d failed: %s", work.id, work.reason)

    async def _make_room(self) -> None:
        """An agent with `max_concurrent_turns` is free for whoever has waited longest."""
        agent = self._gateway.pool.agents.get(self.work.agent_id)
        if agent and (limit := agent.row.max_concurrent_turns):
            for channel_id, conversation_id in await self._claim.read(
                ledger.waiting_for_room, agent.row.id, limit
            ):
                self._gateway.node.ring(agent.row.id, channel_id, conversation_id)

    async def _finish(self) -> None:
        claim, work, gateway = self._claim, self.work, self._gateway
        if work.status == "sending":
            work.status = "answered"
            if work.kind == "message":
                work.reason = "Answered."
        end = self._end
        # An agent that chose silence, perhaps to reply later, has still heard the message.
        silent = work.status == "ignored" and isinstance(end, Completed) and work.text.strip()
        heard = bool(silent) or (work.status == "answered" and work.kind != "command")
        more, undelivered = await claim.commit(ledger.finish, heard)
        if undelivered:
            work.status, work.reason = "failed", undelivered
        self._publish(
            type="end",
            status=work.status,
            reason=work.reason,
            reply=work.reply,
            retryable=isinstance(end, Failed) and end.retryable,
            data=end.data if isinstance(end, Completed) else None,
        )
        gateway.bus.publish(
            "turn",
            id=work.id,
            agent=work.agent_id,
            channel=work.channel_id,
            conversation=work.conversation_id,
            status=work.status,
            done=True,
            seconds=time.time() - work.received_at,
        )
        if more:
            gateway.node.ring(work.agent_id, work.channel_id, work.conversation_id)
        if self._end is None:
            await self._make_room()

    def _relay(self, event: AgentEvent) -> None:
        if event.type not in ("file", "completed", "failed"):
            self._publish(**{name: getattr(event, name) for name in event.__slots__})

    def _publish(self, **event: Any) -> None:
        if self._collected:
            work = self.work
            topic = session_topic(work.channel_id, work.session)
            self._gateway.bus.publish(topic, turn=work.id, **event)
