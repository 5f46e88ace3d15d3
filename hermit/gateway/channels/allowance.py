"""When a bot's next call may go, by its declared pace and by how the platform has answered."""

import math
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from hermit.gateway.backoff import backoff
from hermit.sdk import ChannelHandle, Rate, RateLimited, RetryLater

SPARE = 0.2
"""The part of a declared rate that previews and pairing codes leave to replies."""
CHATS_AS_EVIDENCE = 3
"""Trouble in this many chats is the whole bot's."""
EVIDENCE_SECONDS = 5.0
UNDECLARED_PER_SECOND = 20.0
SLOWER = 0.9
DOUBLING_SECONDS = 10.0
SLOWED_SECONDS = 30.0
"""By then a slowed bot has grown to ten times its rate with no refusal, and is let go."""
LONGEST_PROBE_WAIT = 4.0
LONGEST_THROTTLED_PROBE_WAIT = 60.0
LONGEST_UNEXPLAINED_HOLD = 45.0
"""A longer wait may be for one call alone, so it holds a chat only with more evidence."""
_CHATS_KEPT = 256


class Priority(IntEnum):
    """The most urgent first."""

    REPLY = auto()
    FIRST_PREVIEW = auto()
    NOTICE = auto()
    TYPING = auto()
    PREVIEW = auto()
    PAIRING_CODE = auto()


PREVIEWS = frozenset((Priority.FIRST_PREVIEW, Priority.TYPING, Priority.PREVIEW))
_AT_ONCE = frozenset((Priority.REPLY, Priority.NOTICE))


class Chat(NamedTuple):
    id: int | str
    is_group: bool


class Permit(NamedTuple):
    """For one call, with what was known when it began."""

    chat: Chat
    at: float
    is_probe: bool
    crowded: bool
    """The chat was past its own pace, which would explain a refusal."""


@dataclass(slots=True)
class _Meter:
    """Spaces calls `gap` apart, but lets `early` of them go ahead of their time."""

    gap: float = 0
    early: float = 0
    used_until: float = 0

    @classmethod
    def within(cls, rate: Rate | None) -> "_Meter":
        if rate is None:
            return cls()
        return cls(1 / (rate.per_second * (1 - SPARE)), rate.calls * SPARE + rate.burst / 2)

    def due(self, part_of_early: float = 1) -> float:
        return self.used_until - self.early * part_of_early * self.gap

    def spend(self, now: float, calls: int = 1) -> None:
        """Calls that did not wait run up a debt, of one more burst at most."""
        most = now + (2 * self.early + calls) * self.gap
        self.used_until = min(max(self.used_until, now) + calls * self.gap, most)


@dataclass(slots=True)
class _ChatState:
    meter: _Meter
    held_until: float = 0
    slowed: bool = False


class Allowance:
    """Times are those of `time.monotonic`."""

    def __init__(self, handle: ChannelHandle) -> None:
        self.processes = 1
        """How many share the bot's rate now."""
        self._pace = handle.pace
        hard = handle.sends_per_second
        self._hard = _Meter(1 / hard if hard else 0, handle.send_burst - 1)
        self._previews = _Meter(1 / handle.previews_per_second, handle.previews_per_second)
        self._declared = _Meter.within(handle.pace.bot)
        self._slowed = _Meter(early=1)
        self._slowed_rate = self._slowed_at = 0.0
        self._held_until = self._reacted_at = 0.0
        self._probes = 0
        self._probe_wait = 0.0
        self._failing: set[Chat] = set()
        """Since the last success."""
        self._refused: dict[Chat, float] = {}
        self._chats: dict[Chat, _ChatState] = {}
        self._prune_at = _CHATS_KEPT

    @property
    def is_down(self) -> bool:
        """Every chat fails, so single calls find out when that ends."""
        return self._probes > 0

    def bot_due(self, priority: Priority) -> float:
        if priority is Priority.TYPING and self.is_down:
            return math.inf  # its success would prove nothing
        due = max(self._held_until, self._hard.due(), self._slowed.due())
        if priority in _AT_ONCE:
            return due
        # The others stop at half of each burst, so a first preview finds some of it left.
        part = 1 if priority is Priority.FIRST_PREVIEW else 0.5
        if priority in PREVIEWS:
            due = max(due, self._previews.due(part), self._hard.used_until)
        return max(due, self._declared.due(part)) if self._counts(priority) else due

    def chat_due(self, priority: Priority, chat: Chat) -> float:
        state = self._chats.get(chat)
        if state is None:
            return 0
        at_once = priority in _AT_ONCE and not (state.slowed or self._slowed_rate)
        if at_once or priority is Priority.TYPING:
            return state.held_until
        return max(state.held_until, state.meter.due())

    def spend(self, priority: Priority, chat: Chat, now: float) -> Permit:
        self._hard.spend(now)
        if self._counts(priority):
            self._declared.spend(now, self.processes)
            if self._slowed_rate:
                self._spend_slowly(now)
        if priority in PREVIEWS:
            self._previews.spend(now, self.processes)
        if self.is_down:
            self._held_until = now + self._probe_wait
        state = self._chat(chat, now)
        permit = Permit(chat, now, self.is_down, crowded=state.meter.due() > now)
        if priority is not Priority.TYPING:
            state.slowed &= state.meter.used_until > now
            state.meter.spend(now)
        return permit

    def succeeded(self, permit: Permit, now: float) -> None:
        self._failing.clear()
        if permit.is_probe and self.is_down:
            self._probes, self._held_until, self._reacted_at = 0, 0, now
            # The backlog comes in at the platform's pace, and not all at once.
            rate = self._slowed_rate or self._declared_rate() or UNDECLARED_PER_SECOND
            self._slowed_rate, self._slowed_at = rate, now

    def failed(self, permit: Permit, error: RetryLater, wait: float, now: float) -> None:
        """Holds the chat or the bot for `wait` seconds, if the evidence says so."""
        state, throttled = self._chat(permit.chat, now), _is_throttling(error)
        scope = error.scope if isinstance(error, RateLimited) else None
        if scope == "bot":
            self._held_until = max(self._held_until, now + wait)
        elif scope == "chat" or (throttled and permit.crowded):
            state.held_until = max(state.held_until, now + wait)
            state.meter.used_until = state.held_until + state.meter.early * state.meter.gap
            state.slowed = True
            return
        elif throttled and wait <= LONGEST_UNEXPLAINED_HOLD:
            state.held_until = max(state.held_until, now + wait)
        if permit.at < self._reacted_at:
            return  # it was already on its way when the pace last changed
        if self.is_down:
            self._probe_later(error, now)
            return
        self._failing.add(permit.chat)
        if len(self._failing) >= CHATS_AS_EVIDENCE:
            self._probe_later(error, now)
        if throttled:
            since = now - EVIDENCE_SECONDS
            self._refused = {chat: at for chat, at in self._refused.items() if at > since}
            self._refused[permit.chat] = now
            if scope == "bot" or len(self._refused) >= CHATS_AS_EVIDENCE:
                self._slow_down(now)

    def _counts(self, priority: Priority) -> bool:
        return priority is not Priority.TYPING or self._pace.counts_typing

    def _declared_rate(self) -> float:
        return self._pace.bot.per_second if self._pace.bot else 0

    def _rate(self, now: float) -> float:
        """It grows slowly near the rate that was refused, and ever faster past it."""
        age = max(now - self._slowed_at, 0)
        return self._slowed_rate * (1 + (age / DOUBLING_SECONDS) ** 2)

    def _spend_slowly(self, now: float) -> None:
        if now > self._slowed_at + SLOWED_SECONDS and not self.is_down:
            self._slowed_rate = 0
        else:
            self._slowed.gap = self.processes / self._rate(now)
            self._slowed.spend(now)

    def _slow_down(self, now: float) -> None:
        ceiling = self._declared_rate() or 2 * self._slowed_rate or UNDECLARED_PER_SECOND
        self._slowed_rate = min(SLOWER * self._rate(now) or ceiling, ceiling)
        self._slowed_at, self._reacted_at = max(now, self._held_until), now
        self._refused.clear()

    def _probe_later(self, error: RetryLater, now: float) -> None:
        """A `retry_after` may be for those chats alone, so another is tried before it ends."""
        asked = min(error.retry_after or 0, LONGEST_THROTTLED_PROBE_WAIT)
        self._probes += 1
        self._probe_wait = backoff(self._probes + 1, asked or LONGEST_PROBE_WAIT)
        self._held_until = max(self._held_until, now + self._probe_wait)
        self._reacted_at = now
        self._failing.clear()

    def _chat(self, chat: Chat, now: float) -> _ChatState:
        if state := self._chats.get(chat):
            return state
        if len(self._chats) >= self._prune_at:
            self._chats = {
                key: state
                for key, state in self._chats.items()
                if max(state.held_until, state.meter.used_until) > now
            }
            self._prune_at = 2 * len(self._chats) + _CHATS_KEPT
        rate = self._pace.group if chat.is_group else self._pace.chat
        state = self._chats[chat] = _ChatState(_Meter.within(rate))
        return state


def _is_throttling(error: RetryLater) -> bool:
    """Whether the platform turned the call away and asked for patience."""
    return isinstance(error, RateLimited) or bool(error.retry_after and not error.outcome_unknown)
