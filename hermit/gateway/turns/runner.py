"""One turn from its claim to its end: ask the agent, store the answer, deliver it."""

import asyncio
import logging
import time
from contextlib import suppress

from agents.self_tests import TURN_PREFIX
from agents.states import (
    ANSWERED,
    EXPIRED,
    FAILED,
    IGNORED,
    QUEUED,
    RUNNING,
    SENDING,
    STOPPED,
    Status,
)
from agents.store import claims, turns
from hermit.gateway import files
from hermit.gateway.answer import Answer
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import STOPPING, Claim, Expired, Parked
from hermit.gateway.node import ClaimLost
from hermit.gateway.outbound import voice
from hermit.gateway.outbound.calls import PluginFailed
from hermit.gateway.outbound.delivery import Delivery
from hermit.gateway.room import Room
from hermit.gateway.self_test import performing
from hermit.gateway.tasks import cut_short
from hermit.gateway.turns import endings, history, memory
from hermit.gateway.turns.asking import Asking
from hermit.gateway.turns.attempts import Delayed
from hermit.gateway.turns.downloads import Downloads
from hermit.gateway.turns.parts import Parts
from hermit.logs import describe
from hermit.sdk import ChannelHandle, Completed, Failed, Refused
from hermit.sdk.tasks import next_stage
from hermit.text import literal, one_line

log = logging.getLogger("hermit.turns")

KEEPING_SECONDS = 60
_LEASE_LOST = "Its process lost touch with the database. It goes on once a worker takes it."
_ANSWER_STORED = "The answer is stored, and is being sent."


class Runner:
    def __init__(self, claim: Claim, parts: Parts) -> None:
        self.turn = claim.turn
        self._claim, self._parts = claim, parts
        self._asking = Asking(claim, parts)
        self._keeping: asyncio.Timeout | None = None
        self._sending: asyncio.Timeout | None = None
        self._withdrawn = self.turn.withdrawn is not None
        self._end: Completed | Failed | None = None

    def stop(self) -> None:
        """The row already says `stopped`; this ends the agent's work."""
        self._asking.stop()
        cut_short(self._keeping)

    def draft(self) -> str:
        return self._asking.answer.text()

    def withdraw(self) -> None:
        """The row already says `withdrawn`; this ends the sending."""
        self._withdrawn = True
        cut_short(self._sending)

    async def run(self) -> Parked | None:
        """Gives the cause, if the turn went back into its queue."""
        try:
            await self._work()
            await self._finish()
        except Parked as cause:
            await self._park(cause)
            return cause.with_traceback(None)
        except asyncio.CancelledError:
            if self._asking.preview:
                self._asking.preview.abandon()
            await self._claim.try_to_release(STOPPING if self._parts.node.stopping else _LEASE_LOST)
            raise
        except ClaimLost:
            log.info("Turn %d is no longer held here", self.turn.id)
        finally:
            if self._asking.preview:
                self._asking.preview.abandon()
        return None

    async def _park(self, cause: Parked) -> None:
        turn = self.turn
        await self._claim.release(cause)
        if isinstance(cause, Delayed):
            where = (turn.agent_id, turn.channel_id, turn.conversation_id)
            self._parts.bus.turn_changed(turn.id, *where, QUEUED, False)
        if turn.status == RUNNING:
            await self._make_room()

    async def _work(self) -> None:
        claim, turn = self._claim, self.turn
        try:
            if self._withdrawn:
                await self._end_unsent()
                return
            if time.time() > turn.expires_at:
                raise Expired("It could not be answered in time.")
            claim.park_if_stopping()
            channel, handle = await claim.channel()
            claim.check()
            self._asking.collected = claim.envelope.collected or handle.send is None
            if turn.status == RUNNING:
                await self._store(await self._asking.run(channel, handle), handle)
                await self._make_room()
            elif turn.status == IGNORED and not (turn.reply or turn.starts):
                await self._keep_received(handle)
            elif turn.message_id.startswith(TURN_PREFIX) and not turn.text:
                await self._prepare_self_test(channel, handle)
            if not self._asking.collected:
                await self._deliver()
            elif handle.send is None and turn.status == SENDING:
                channel.health.sent()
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

    async def _keep_received(self, handle: ChannelHandle) -> None:
        """For the person who has the conversation. A platform's links may not last that long."""
        if agent := self._parts.pool.agents.get(self.turn.agent_id):
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEPING_SECONDS) as deadline:
                    with Room(self._claim, deadline) as room:
                        await Downloads(self._claim, agent, handle, self._parts.http, room).keep()

    async def _prepare_self_test(self, channel: RunningChannel, handle: ChannelHandle) -> None:
        try:
            async with asyncio.timeout(None) as self._sending:
                if not self._withdrawn:
                    self._asking.preview = await performing.prepare(self._claim, channel, handle)
        except TimeoutError:
            if not self._withdrawn:
                raise
        finally:
            self._sending = None

    async def _deliver(self) -> None:
        preview, delivered = self._asking.preview, False
        try:
            async with asyncio.timeout(None) as self._sending:
                if not self._withdrawn:
                    await Delivery(self._claim, preview.shown if preview else None).run()
                    delivered = True
                    await self._read_aloud()
        except TimeoutError:
            if not self._withdrawn:
                raise
        finally:
            self._sending = None
        if not delivered:
            await self._end_unsent()

    async def _read_aloud(self) -> None:
        agent = self._parts.pool.agents.get(self.turn.agent_id)
        if agent and agent.row.speech and voice.is_due(self._claim):
            await voice.send(self._claim, agent.row.speech, self._parts.http)

    async def _end_unsent(self) -> None:
        reason = await self._claim.read(turns.why_stopped, self.turn)
        if reason is None:
            raise ClaimLost
        if self.turn.status == SENDING:
            progress, preview = self._claim.progress, self._asking.preview
            progress.seen = progress.seen or len(preview.answer_shown if preview else "")
            sent = progress.sent
            reason += f" The reply was not sent{f' beyond part {sent}' if sent else ''}."
        self._give_up(STOPPED, reason)

    def _give_up(self, status: Status, reason: str) -> None:
        turn = self.turn
        self._claim.note(status.value, reason)
        if turn.status in (RUNNING, SENDING):
            self._claim.progress.undelivered = turn.status == SENDING
            turn.status, turn.reason = status, reason
        else:
            turn.reason += f" The sender could not be told. {reason}"

    async def _store(self, answer: Answer, handle: ChannelHandle) -> None:
        await next_stage()
        claim, turn, end = self._claim, self.turn, answer.end
        text, sealed = answer.text(), None
        if isinstance(end, Completed) and (answer.memory or turn.memory):
            try:
                sealed = memory.sealed(turn, answer.memory)
            except TypeError as error:
                end = Failed(f"The agent's memory must hold only JSON values: {error}")
        asks_now = isinstance(end, Completed) and answer.asks_a_person
        if isinstance(end, Completed) and (text.strip() or answer.files or asks_now):
            if answer.files or claim.files:
                await self._keep_files(answer)
            if answer.files and not handle.send_file:
                names = ", ".join(literal(one_line(file.name)) for file in answer.files)
                text += "\n\n" + claim.wording.say("files_not_sent", names=names)
            if asks_now:
                text = endings.added_to(text, claim, answer)
            answer.files.clear()  # They are stored, and delivery may take hours.
            turn.status, turn.reason, turn.reply = SENDING, _ANSWER_STORED, text
        elif isinstance(end, Completed) and end.silent:
            turn.status, turn.reason, turn.reply = IGNORED, describe(end.silent), answer.notice
        else:
            details = end.details if isinstance(end, Failed) else "The agent's answer was empty."
            turn.status, turn.reason = FAILED, describe(details)
            turn.reply = answer.notice or claim.wording.say("apology")
            if turn.kind == "denial":  # Nobody waits for it, and the next message tries again.
                turn.status, turn.reply = IGNORED, ""
        if claim.envelope.prompted and turn.status != SENDING:
            turn.reply = ""
        self._end = None if answer.over_limit else end  # what is refused does not become history
        if self._asking.stopped:
            is_stored = False
        elif asks_now and (agent := self._parts.pool.agents.get(turn.agent_id)):
            is_stored = await endings.store(claim, agent.row, answer, sealed, self._parts.bus)
        else:
            is_stored = await claim.commit(turns.store_answer, sealed)
        if not is_stored:
            claim.progress.question = None
            reason = await claim.read(turns.why_stopped, turn)
            if reason is None:
                raise ClaimLost
            # What the sender has already seen stays; nothing more is sent.
            turn.status, turn.reason, turn.reply = STOPPED, reason, self._asking.seen()
            if turn.context or turn.spent:
                await claim.commit(turns.store_context)
        elif turn.status == FAILED:
            log.warning("Turn %d failed: %s", turn.id, turn.reason)

    async def _keep_files(self, answer: Answer) -> None:
        """A full disk makes this wait for hours, so a stop must end it."""
        try:
            async with asyncio.timeout(None) as self._keeping:
                if not self._asking.stopped:
                    await files.keep_outgoing(self._claim, answer.files)
        except TimeoutError:
            if not self._asking.stopped:
                raise
        finally:
            self._keeping = None

    async def _make_room(self) -> None:
        """An agent with `max_concurrent_turns` is free for whoever has waited longest."""
        self._parts.call_ended(self.turn)
        agent = self._parts.pool.agents.get(self.turn.agent_id)
        if agent and (limit := agent.row.max_concurrent_turns):
            for waiting in await self._claim.read(claims.waiting_for_room, agent.row.id, limit):
                self._parts.wake(agent.row.id, *waiting)

    async def _finish(self) -> None:
        turn, end = self.turn, self._end
        if turn.status == SENDING:
            turn.status = ANSWERED
            if turn.kind == "message":
                turn.reason = "Answered."
        heard = history.takes(turn, self._claim.progress, end)
        status, more = await self._claim.commit(turns.finish, heard)
        data = end.data if isinstance(end, Completed) else None
        self._asking.signal(
            type="end", retryable=isinstance(end, Failed) and end.retryable, data=data
        )
        where = (turn.agent_id, turn.channel_id, turn.conversation_id)
        self._parts.bus.turn_changed(turn.id, *where, status, True, time.time() - turn.received_at)
        if more:
            self._parts.wake(*where)
        if end is None:
            if turn.kind == "command":
                self._parts.bus.deliver("command_ended", {"channel": turn.channel_id})
            await self._make_room()
