"""One turn from its claim to its end: ask the agent, store the answer, deliver it."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from agents.states import ANSWERED, EXPIRED, FAILED, IGNORED, RUNNING, SENDING, STOPPED, Status
from agents.store import claims, turns
from hermit.gateway import files
from hermit.gateway.answer import Answer
from hermit.gateway.bus import Bus, session_topic
from hermit.gateway.channels.pool import Pool
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import STOPPING, Claim, Expired, Parked
from hermit.gateway.node import ClaimLost, Node
from hermit.gateway.outbound.calls import PluginFailed
from hermit.gateway.outbound.delivery import Delivery
from hermit.gateway.outbound.preview import Preview
from hermit.gateway.turns import memory, prompt
from hermit.gateway.turns.agent_call import AgentCall
from hermit.logs import describe
from hermit.sdk import AgentEvent, ChannelHandle, Completed, Failed, Http, Refused
from hermit.text import one_line

log = logging.getLogger("hermit.turns")

MAX_STARTS = 3
STEADY_SECONDS = 5.0
"""Last starts wait for a new process to live this long, and are spread over as long again.

So a crash loop does not use them up, and a turn that causes it takes few others along.
"""
APOLOGY = "Sorry, I couldn't answer that. Please try again."
_LEASE_LOST = "Its process lost touch with the database. It goes on once a worker takes it."
_ANSWER_STORED = "The answer is stored, and is being sent."

Wake = Callable[[str, str, int], None]


class Runner:
    def __init__(
        self, claim: Claim, bus: Bus, node: Node, pool: Pool, http: Http, wake: Wake
    ) -> None:
        self.turn = claim.turn
        self._claim, self._bus, self._node, self._pool = claim, bus, node, pool
        self._http, self._wake = http, wake
        self._deadline: asyncio.Timeout | None = None
        self._stopped = self._collected = False
        self._preview: Preview | None = None
        self._end: Completed | Failed | None = None

    def stop(self) -> None:
        """The row already says `stopped`; this ends the agent's work."""
        self._stopped = True
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def run(self) -> Parked | None:
        """Gives the cause, if the turn went back into its queue."""
        try:
            await self._work()
            await self._finish()
        except Parked as cause:
            await self._claim.release(str(cause))
            return cause.with_traceback(None)
        except asyncio.CancelledError:
            if self._preview:
                self._preview.abandon()
            await self._claim.try_to_release(STOPPING if self._node.stopping else _LEASE_LOST)
            raise
        except ClaimLost:
            log.info("Turn %d is no longer held here", self.turn.id)
        finally:
            if self._preview:
                self._preview.abandon()
        return None

    async def _work(self) -> None:
        claim, turn = self._claim, self.turn
        try:
            if time.time() > turn.expires_at:
                raise Expired("It could not be answered in time.")
            claim.park_if_stopping()
            if turn.status == RUNNING and turn.starts == MAX_STARTS:
                self._park_until_steady()
            channel, handle = await claim.channel()
            claim.check()
            self._collected = claim.envelope.collected or handle.send is None
            if turn.status == RUNNING:
                await self._answer(channel, handle)
            if not self._collected:
                await Delivery(claim, self._preview.shown if self._preview else None).run()
        except Expired as cause:
            self._give_up(EXPIRED, str(cause))
        except Refused as error:
            self._give_up(FAILED, f"The platform refused the reply: {describe(error)}")
        except PluginFailed as error:
            self._give_up(FAILED, str(error))
        except (Parked, ClaimLost):
            raise
        except Exception as error:
            log.exception("Turn %d broke", turn.id)
            self._give_up(FAILED, f"Hermit could not finish this turn: {describe(error)}")

    def _park_until_steady(self) -> None:
        due = self._node.created_at + STEADY_SECONDS * (1 + self.turn.id % 100 / 100)
        if (seconds := due - time.monotonic()) > 0:
            reason = "It was interrupted twice, so it waits until Hermit runs steadily."
            raise Parked(reason, seconds)

    def _give_up(self, status: Status, reason: str) -> None:
        turn = self.turn
        self._claim.note(status.value, reason)
        if turn.status in (RUNNING, SENDING):
            self._claim.progress.undelivered = turn.status == SENDING
            turn.status, turn.reason = status, reason
        else:
            turn.reason += f" The sender could not be told. {reason}"

    async def _answer(self, channel: RunningChannel, handle: ChannelHandle) -> None:
        claim, turn = self._claim, self.turn
        waited = max(time.time() - turn.received_at, 0)
        claim.note("started", f"Start {turn.starts}, after waiting {waited * 1000:,.0f} ms.")
        self._signal(type="start")
        answer = Answer()
        if turn.starts > MAX_STARTS:
            answer.end = Failed(f"It was interrupted {MAX_STARTS} times, so it is not run again.")
        else:
            if not self._collected:
                self._preview = Preview(claim, channel, handle, answer)
            await self._ask_in_time(answer)
            if self._preview:
                await self._preview.close()
        await self._store(answer, handle)
        await self._make_room()

    async def _ask_in_time(self, answer: Answer) -> None:
        claim, agent = self._claim, self._pool.agents.get(self.turn.agent_id)
        if agent is None or self._stopped:
            return
        seconds = agent.row.timeout_seconds
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                if agent.backend is None:
                    raise Refused(f"The agent cannot start: {agent.error}")
                request = await prompt.prepare(claim, agent, answer, self._http)
                watcher = self._pass_on if self._collected else None
                await AgentCall(agent, request, answer, self._http, claim.note, watcher).ask()
        except TimeoutError:
            answer.end = Failed(f"The agent did not finish within {seconds} s.", retryable=True)
        except prompt.NothingToAsk as cause:
            answer.end, answer.notice = Completed(silent=cause.reason), cause.notice
        except Refused as error:
            answer.end = Failed(describe(error))
        except (Parked, ClaimLost, Expired):
            raise
        except Exception as error:
            log.exception("Turn %d broke", self.turn.id)
            answer.end = Failed(f"Hermit could not ask the agent: {describe(error)}")
        finally:
            self._deadline = None

    async def _store(self, answer: Answer, handle: ChannelHandle) -> None:
        claim, turn, end = self._claim, self.turn, answer.end
        text, sealed = answer.text(), None
        if isinstance(end, Completed) and (answer.memory or turn.memory):
            try:
                sealed = memory.sealed(turn, answer.memory)
            except TypeError as error:
                end = Failed(f"The agent's memory must hold only JSON values: {error}")
        if isinstance(end, Completed) and (text.strip() or answer.files):
            if answer.files or claim.files:
                await files.keep_outgoing(claim, answer.files)
            if answer.files and not handle.send_file:
                names = ", ".join(one_line(file.name) for file in answer.files)
                text += f"\n\n(Files cannot be sent in this chat: {names})"
            turn.status, turn.reason, turn.reply = SENDING, _ANSWER_STORED, text
        elif isinstance(end, Completed) and end.silent:
            turn.status, turn.reason, turn.reply = IGNORED, describe(end.silent), answer.notice
        else:
            details = end.details if isinstance(end, Failed) else "The agent's answer was empty."
            turn.status, turn.reason = FAILED, describe(details)
            turn.reply = answer.notice or APOLOGY
        self._end = end
        if self._stopped or not await claim.commit(turns.store_answer, sealed):
            reason = await claim.read(turns.why_stopped, turn)
            if reason is None:
                raise ClaimLost
            # What the sender has already seen stays; nothing more is sent.
            seen = self._preview.answer_shown if self._preview else ""
            turn.status, turn.reason, turn.reply = STOPPED, reason, seen
        elif turn.status == FAILED:
            log.warning("Turn %d failed: %s", turn.id, turn.reason)

    async def _make_room(self) -> None:
        """An agent with `max_concurrent_turns` is free for whoever has waited longest."""
        agent = self._pool.agents.get(self.turn.agent_id)
        if agent and (limit := agent.row.max_concurrent_turns):
            for waiting in await self._claim.read(claims.waiting_for_room, agent.row.id, limit):
                self._wake(agent.row.id, *waiting)

    async def _finish(self) -> None:
        turn, end = self.turn, self._end
        if turn.status == SENDING:
            turn.status = ANSWERED
            if turn.kind == "message":
                turn.reason = "Answered."
        # An agent that chose silence, perhaps to reply later, has still heard the message.
        silent = turn.status == IGNORED and isinstance(end, Completed) and turn.text.strip()
        heard = bool(silent) or (turn.status == ANSWERED and turn.kind != "command")
        status, more = await self._claim.commit(turns.finish, heard)
        data = end.data if isinstance(end, Completed) else None
        self._signal(type="end", retryable=isinstance(end, Failed) and end.retryable, data=data)
        where = (turn.agent_id, turn.channel_id, turn.conversation_id)
        self._bus.turn_changed(turn.id, *where, status, True, time.time() - turn.received_at)
        if more:
            self._wake(*where)
        if end is None:
            await self._make_room()

    def _pass_on(self, event: AgentEvent) -> None:
        if event.type not in ("file", "completed", "failed"):
            self._signal(**{name: getattr(event, name) for name in event.__slots__})

    def _signal(self, **signal: Any) -> None:
        if self._collected:
            turn = self.turn
            self._bus.publish(session_topic(turn.channel_id, turn.session), turn=turn.id, **signal)
