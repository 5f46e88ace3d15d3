"""When Hermit was not listening, and whether messages waited for it.

The service does not report its receive mode. The only evidence is a message that Signal's server
held until Hermit connected.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

from hermit.sdk import ChannelContext, State, StorageError, wait_for
from hermit_channel_signal.api import MANUAL_MODE, Json
from hermit_channel_signal.inbound import server_time

SAVE_SECONDS = 20.0
_BACKLOG_SECONDS = 30.0
"""How long after connecting a backlog may take to begin."""
_USUAL_DELAY_SECONDS = 1.0
_RECORD = "listening"
_FIRST_RECORD = "heard_at"
"""Left by the first release, whose instructions started the service without the manual mode."""


@dataclass
class Record:
    heard_at: float = 0
    hung_up: bool = False
    """Hermit ended the connection itself, with nothing on its way."""
    waited_at: float = 0
    """When a message was last seen to have waited."""
    needs_upgrade: bool = False

    @classmethod
    async def load(cls, state: State) -> "Record":
        if stored := await state.get(_RECORD):
            return cls(**stored)
        heard_at = await state.get(_FIRST_RECORD, 0)
        return cls(heard_at, needs_upgrade=bool(heard_at))


class Gaps:
    def __init__(self, ctx: ChannelContext) -> None:
        self.service_can_wait = False
        self._ctx = ctx
        self._record = Record()
        self._gap: tuple[Record, float] | None = None
        """The last connection's record and this one's start, until the gap has been judged."""
        self._evidence_from = 0.0
        self._confirmed = asyncio.Event()

    @property
    def messages_wait(self) -> bool:
        """Taken on trust where the channel was set up from instructions that ask for it."""
        return self.service_can_wait and not self._record.needs_upgrade

    async def load(self) -> None:
        stored = await Record.load(self._ctx.state)
        # Another server may have listened since this one last did.
        if stored.heard_at > self._record.heard_at:
            self._record = stored

    def begin(self, *, service_was_up: bool, renewal: bool) -> None:
        """A service that has just started brings a backlog in any mode, which proves nothing."""
        last, now = self._record, time.time()
        if self._gap:
            self._gap = (self._gap[0], now)
        elif last.heard_at and not (renewal and last.hung_up):
            self._gap = (last, now)
        # After a failed write the service goes on fetching, with nobody to listen.
        waited_at = last.waited_at if last.hung_up else 0
        self._record = Record(now, waited_at=waited_at, needs_upgrade=last.needs_upgrade)
        self._evidence_from = now if service_was_up and self.service_can_wait else 0

    def hear(self) -> None:
        self._record.heard_at = time.time()

    def hang_up(self) -> None:
        self._record.heard_at, self._record.hung_up = time.time(), True

    def observe(self, envelope: Json) -> None:
        connected_for = time.time() - self._evidence_from
        if connected_for > _BACKLOG_SECONDS:
            return
        received = server_time(envelope, "serverReceivedTimestamp")
        delivered = server_time(envelope, "serverDeliveredTimestamp")
        if received and delivered and delivered - received > connected_for + _USUAL_DELAY_SECONDS:
            self._record.waited_at, self._record.needs_upgrade = time.time(), False
            self._evidence_from = 0
            self._confirmed.set()

    async def keep_saving(self) -> None:
        """So that a gap shows even after a crash. A backlog gets one round to explain the last."""
        judge = not self.messages_wait
        while True:
            self._confirmed.clear()
            with suppress(StorageError):
                await self.save(judge=judge)
            await wait_for(self._confirmed, SAVE_SECONDS)
            judge = True

    async def save(self, *, judge: bool = True) -> None:
        await self._ctx.state.set(_RECORD, asdict(self._record))
        if judge and self._gap:
            (last, until), self._gap = self._gap, None
            if loss := self._possible_loss(last):
                period = f"from {moment(last.heard_at)} to {moment(until)}"
                self._ctx.notice(f"Hermit was not listening {period}. {loss}")

    def _possible_loss(self, last: Record) -> str:
        if not self.messages_wait:
            return "Messages sent in that time may be missing. Check says how to make them wait."
        if self._record.waited_at:
            return "" if last.hung_up else "A message that was on its way just then may be missing."
        if last.hung_up:
            return f"Messages sent in that time were kept only if the service has {MANUAL_MODE}."
        return (
            "The connection broke off, so messages may be missing. Unless the service has just "
            "been restarted, restart it: it may no longer wait for Hermit."
        )


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
