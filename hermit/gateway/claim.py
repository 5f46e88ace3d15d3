"""The right to work on a turn: its trace, its progress, and the fenced way to store them."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from django.db import DatabaseError

from agents.envelope import Envelope
from agents.progress import as_json, read_files, read_progress, step
from agents.store import claims, turns
from agents.store.claims import TurnRow
from agents.store.commits import Store
from agents.store.reports import key_prefix
from agents.wording import Wording
from hermit.gateway.backoff import backoff
from hermit.gateway.channels.pool import Pool
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.node import ClaimLost, Node
from hermit.sdk import ChannelHandle, Outgoing, StorageError
from hermit.sdk.markup import Part
from hermit.sdk.markup.growing import Growing

log = logging.getLogger("hermit.gateway")

T = TypeVar("T")

LONGEST_COMMIT_WAIT = 2.0
STOPPING = "Hermit was stopping. It goes on after the restart."


class Parked(Exception):
    """The turn cannot go on for now. It goes back into its queue, with this as the reason."""

    def __init__(self, reason: str, seconds: float | None = None, traced: bool = True) -> None:
        super().__init__(reason)
        self.seconds = seconds
        """When to wake it. Otherwise a change to its channel does, or a sweep."""
        self.traced = traced
        self.until: float | None = None
        """Set if it waits for its agent's outage."""


class Expired(Exception):
    """It is too late to reply."""


class Claim:
    def __init__(self, turn: TurnRow, store: Store, node: Node, pool: Pool) -> None:
        """Raises if the row cannot be read."""
        self.turn = turn
        self.envelope = Envelope.unseal(turn.envelope)
        self.envelopes = [self.envelope]
        """Of each message that the turn carries, in order."""
        self.last_received_at = 0.0
        """Of the last message that was joined to it."""
        self.progress = read_progress(turn.delivery)
        self.files = read_files(turn.files)
        self.growing: Growing | None = None
        """What its previews have parsed."""
        self._store, self._node, self._pool = store, node, pool
        self._key = key_prefix(turn.id, turn.expires_at)
        self._trace: list[str] = []
        self._uncertain = False

    @property
    def wording(self) -> Wording:
        language = self.envelope.about_sender.get("language", "")
        return self._pool.wording(self.turn.agent_id, language)

    @property
    def file_mark(self) -> str:
        return self._pool.file_mark

    @property
    def channel_is_open(self) -> bool:
        channel = self._pool.channels.get(self.turn.channel_id)
        return bool(channel and channel.row.is_open)

    def note(self, name: str, detail: str = "", *, uncertain: bool = False) -> None:
        """`uncertain` if it tells of a call whose outcome is unknown."""
        self._trace.append(step(name, detail))
        self._uncertain |= uncertain

    def key(self, tag: object) -> str:
        return f"{self._key}{tag}"

    def outgoing(
        self, part: Part, index: int = 0, preview: bool = False, tag: str = "", ends: bool = False
    ) -> Outgoing:
        """`tag` tells a message apart that is no part of the reply."""
        return Outgoing(
            address=self.envelope.address,
            text=part.text,
            source=part.source,
            key=self.key(tag or ("p" if preview else index)),
            index=index,
            preview=preview,
            ends_answer=ends,
        )

    def check(self) -> None:
        """Call it before each call to the platform. Raises `ClaimLost`."""
        self._node.check(self.turn.holder)

    def park_if_stopping(self) -> None:
        if self._node.stopping:
            raise Parked(STOPPING)

    async def channel(self) -> tuple[RunningChannel, ChannelHandle]:
        """As it is now, since its row may change during a turn."""
        pool, channel_id = self._pool, self.turn.channel_id
        try:
            channel = await pool.channel(channel_id)
            if channel and channel.row.account_id != self.turn.account:
                await pool.refresh()  # another process may have heard of the change first
                channel = await pool.channel(channel_id)
        except DatabaseError:
            raise Parked("Waiting for the database.") from None
        if channel is None:
            raise Parked("Waiting for the channel to be switched on.")
        if channel.row.account_id != self.turn.account:
            raise Expired("The channel now belongs to another bot account.")
        if channel.handle is None:
            raise Parked("Waiting for the channel to start.")
        if not self._node.runs_turns(channel_id):
            raise Parked("Waiting for the server that has the channel's connection.")
        return channel, channel.handle

    async def read(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run `function(tx, ...)`, and outlast a database that is down or full."""
        for failures in itertools.count(1):
            try:
                return await self._store.submit(self.turn.conversation_id, function, *arguments)
            except StorageError as error:
                if failures == 1:
                    log.warning("Turn %d waits for the database: %s", self.turn.id, error)
                await asyncio.sleep(backoff(failures, LONGEST_COMMIT_WAIT))
        raise AssertionError

    async def commit(self, function: Callable[..., T], *arguments: Any) -> T:
        """Like `read`, with the progress and the trace so far: `function(tx, turn, trace, ...)`."""
        trace = self._unsaved()
        try:
            return await self.read(function, self.turn, trace, *arguments)
        except BaseException:
            self._trace.insert(0, trace)  # it may not be written; better twice than never
            raise

    async def save(self) -> None:
        if not await self.commit(turns.store_progress):
            raise ClaimLost

    async def release(self, cause: Parked) -> None:
        self.note("waiting", str(cause))
        if not (cause.traced or self._uncertain):
            self._trace.clear()
        await self.commit(claims.release, str(cause), self._uncertain, cause.until)

    async def try_to_release(self, reason: str) -> None:
        """Once only. If that fails, a sweep takes the claim back."""
        self.note("waiting", reason)
        turn, values = self.turn, (self._unsaved(), reason, self._uncertain)
        released = self._store.submit(turn.conversation_id, claims.release, turn, *values)
        await asyncio.gather(released, return_exceptions=True)

    def _unsaved(self) -> str:
        self.turn.delivery, self.turn.files = as_json(self.progress), as_json(self.files)
        trace, self._trace = "".join(self._trace), []
        return trace
