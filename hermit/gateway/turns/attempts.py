"""When a turn may call its agent: at first, again after a failure, and during an outage.

A turn that fails again after another was answered is a suspect: its message may be the cause, so it
retries alone and is then given up. An agent that is overloaded or flapping makes suspects too, but
it also answers turns that it has failed on, and that clears them all.
"""

import asyncio
import logging
import time

from agents.models import Agent
from agents.progress import Delay
from agents.store import outages
from agents.store.arrivals import REPLY_LIFETIME
from agents.store.outages import OutageRow
from hermit.gateway.backoff import LONGEST_RETRY_AFTER, backoff
from hermit.gateway.claim import Claim, Parked
from hermit.gateway.turns.outages import Outages
from hermit.logs import describe
from hermit.sdk import Completed, Failed

log = logging.getLogger("hermit.turns")

ATTEMPTS = 3
"""This many failures in a row, not counting suspects', mean that the agent is down."""
LONGEST_WAIT = 30.0
LONGEST_WAIT_ALONE = 5.0
"""An agent that asks for more than this means it for all its turns."""
FAILING_ALONE_SECONDS = 30.0
MOST_SUSPECTS = 5
"""If more fail in a row, the agent counts as down, so that their retries do not hammer it."""
RELAPSES = 2
"""At how many of the agent's returns a suspect may fail."""
TRACED_DELAYS = 10
"""A turn may try a dead agent hundreds of times, and the later tries are all alike."""
TELL_SECONDS = 20.0
OVERDUE_SECONDS = 5.0
"""How often a turn that has waited its time asks whether the agent is known to be down still."""


class Delayed(Parked):
    """The agent is down, or has older turns to catch up on."""

    def __init__(self, reason: str, until: float, tell: bool, traced: bool) -> None:
        super().__init__(reason, traced=traced)
        self.until = until
        self.tell = tell
        """Whether it is time to tell the sender."""


class GivenUp(Exception):
    """The agent has been down for as long as the turn may wait."""


class Attempts:
    def __init__(self, claim: Claim, known: Outages, agent: Agent, can_wait: bool) -> None:
        self._claim, self._known, self._agent = claim, known, agent
        self._can_wait = can_wait and agent.outage_wait_seconds > 0
        self._count = 0
        self._asked_at = 0.0
        self._alone_since: float | None = None
        self._probing = False
        self.may_have_arrived = claim.progress.asked
        """False while every call has been turned away for certain."""

    async def admit(self) -> None:
        """Raises `Delayed` or `GivenUp` unless the agent may be called now."""
        if self._can_wait and self._known.affect(self._agent.id):
            claim = self._claim
            if outage := await claim.read(outages.holds_up, claim.turn, time.time()):
                raise self._held_up(outage)
            self._probing = True
        self._asked_at = time.time()

    async def answered(self) -> None:
        """The agent has begun its answer."""
        known, agent_id = self._known, self._agent.id
        known.answered(agent_id, self._asked_at)
        if known.is_down(agent_id) and await self._claim.read(
            outages.came_back, agent_id, self._asked_at, time.time()
        ):
            log.info("The agent %s is back", agent_id)
            known.announce(agent_id, down=False)
        if (delay := self._claim.progress.delay) and delay.failed_at:
            known.clear_suspects(agent_id)

    async def tool_started(self) -> None:
        if not self._claim.progress.used_tool:
            self._claim.progress.used_tool = True
            await self._claim.save()

    async def may_repeat(self, failure: Failed) -> bool:
        """Raises `Delayed` or `GivenUp` if the failure shows that the agent is down."""
        self._count += 1
        self.may_have_arrived |= failure.outcome_unknown or not failure.unavailable
        if failure.unavailable and self._can_wait:
            return await self._is_passing(failure)
        return (
            failure.retryable
            and self._count < ATTEMPTS
            and (failure.retry_after or 0) <= LONGEST_WAIT
            and not (failure.unavailable and self._known.is_down(self._agent.id))
        )

    def may_be_its_own(self, failure: Failed) -> bool:
        """Whether what this turn sent may be the cause."""
        return not (failure.unavailable or failure.retry_after) or self._alone_since is not None

    async def wait(self, failure: Failed) -> None:
        await asyncio.sleep(backoff(self._count, LONGEST_WAIT_ALONE, failure.retry_after))
        if failure.unavailable:
            await self.admit()

    async def wait_if_down(self, cause: str) -> None:
        """A file could not be fetched or transcribed, which may be part of the same outage."""
        if self._probing and self._known.is_down(self._agent.id):
            raise await self._went_down(Failed(cause))

    async def ended(self, end: Completed | Failed | None) -> None:
        """If this was the probe, the next need not wait for it."""
        if self._probing and self._known.is_down(self._agent.id):
            cause = describe(end.details) if isinstance(end, Failed) else ""
            await self._claim.read(outages.probe_ended, self._claim.turn, cause, time.time())

    async def _is_passing(self, failure: Failed) -> bool:
        """False if the agent answers others, and keeps failing on this turn."""
        known, agent_id, delay, now = self._known, self._agent.id, self._delay(), time.time()
        if delay.failed_at is None and self._probing and known.is_down(agent_id):
            known.clear_suspects(agent_id)  # it fails on new messages too
        if (delay.failed_at or 0) < known.cleared_at(agent_id):
            delay.failed_at, delay.relapses, self._alone_since = time.time(), 0, None
        last = await self._claim.read(outages.latest, agent_id)
        if last and last.back_at is None:
            raise await self._went_down(failure)
        answered_at = max(known.last_answered(agent_id), (last and last.back_at) or 0)
        if self._alone_since is None and answered_at > (delay.failed_at or now):
            self._alone_since = now
            delay.relapses += 1
        if self._alone_since is None:
            is_down = known.failed(agent_id) >= ATTEMPTS
        elif delay.relapses > RELAPSES or now >= self._alone_since + FAILING_ALONE_SECONDS:
            return False
        else:
            is_down = known.suspect_failed(agent_id, self._claim.turn.id) > MOST_SUSPECTS
        if is_down or (failure.retry_after or 0) > LONGEST_WAIT_ALONE:
            raise await self._went_down(failure)
        return True

    async def _went_down(self, failure: Failed) -> Exception:
        claim, cause = self._claim, describe(failure.details)
        wait = min(failure.retry_after or 0, LONGEST_RETRY_AFTER)
        claim.note("agent_failed", cause)
        outage = await claim.read(outages.went_down, claim.turn, cause, time.time(), wait)
        if not self._known.is_down(outage.agent_id):
            log.warning("The agent %s is down: %s", outage.agent_id, cause)
        self._probing = False
        return self._held_up(outage)

    def _held_up(self, outage: OutageRow) -> Exception:
        now, seconds, down = time.time(), self._agent.outage_wait_seconds, outage.back_at is None
        self._known.announce(outage.agent_id, down)
        queued_at = self._claim.turn.expires_at - REPLY_LIFETIME
        deadline = max(queued_at, self._claim.last_received_at, outage.since) + seconds
        # Not before a call has failed after the deadline: Hermit itself may have been off.
        if down and deadline < min(now, outage.down_until):
            return GivenUp(f"The agent was down for over {seconds:,} s. {outage.cause}")
        delay = self._delay()
        tell = not delay.told and now >= delay.since + TELL_SECONDS
        until = deadline if deadline > now else now + OVERDUE_SECONDS
        if not delay.told:
            # If it is told now, this is for the case that there was no time to.
            until = min(until, (now if tell else delay.since) + TELL_SECONDS)
        reason = (
            f"Waiting for the agent, which is down. {outage.cause}"
            if down
            else "Waiting for the agent to catch up on older messages."
        )
        delay.count += 1
        return Delayed(reason, until, tell, traced=delay.count <= TRACED_DELAYS)

    def _delay(self) -> Delay:
        progress = self._claim.progress
        progress.delay = progress.delay or Delay(time.time())
        return progress.delay
