"""A turn's states, and the moves between them. Every writer goes through `MOVES`."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from django.db.models import TextChoices


class Status(TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SENDING = "sending"
    ANSWERED = "answered"
    IGNORED = "ignored"
    BLOCKED = "blocked"
    STOPPED = "stopped"
    FAILED = "failed"
    EXPIRED = "expired"


class Phase(Enum):
    """Stored as `pending` and `holder`. A turn that is refused may still have a notice to send."""

    WAITING = auto()
    HELD = auto()
    ENDED = auto()


class State(NamedTuple):
    status: Status
    phase: Phase


class Move(Enum):
    CLAIM = auto()
    """A process takes the oldest waiting turn of a conversation."""
    DECIDE = auto()
    """The agent's answer, silence or failure is stored."""
    STOP = auto()
    """It stays pending, so that whoever holds or next claims it tidies up its preview."""
    RELEASE = auto()
    """Its holder gives it back, or is gone."""
    FINISH = auto()
    JOIN = auto()
    """Its message goes to the agent with another turn."""
    BOUNCE = auto()
    """The platform reports that it could not deliver what it took."""
    RETRY = auto()
    CANCEL = auto()
    """It ends at once, and nothing more is sent."""


QUEUED, RUNNING, SENDING, ANSWERED, IGNORED, BLOCKED, STOPPED, FAILED, EXPIRED = Status
WAITING, HELD, ENDED = Phase

FOR_THE_AGENT = (QUEUED, RUNNING)
UNDER_WAY = (*FOR_THE_AGENT, SENDING)
FAILURES = (FAILED, EXPIRED)
NOTICES = (IGNORED, BLOCKED, STOPPED, FAILED)
"""Pending with one of these, a turn has at most a notice left to send."""
UNANSWERED = (*NOTICES, EXPIRED)
SAME = ()

ENTRIES = {
    *(State(status, WAITING) for status in (QUEUED, SENDING, IGNORED, BLOCKED)),
    *(State(status, ENDED) for status in (IGNORED, BLOCKED, FAILED)),
}
"""The states in which a new turn may be stored."""

MOVES: list[tuple[Move, tuple[Status, ...], Phase, tuple[Status, ...], Phase]] = [
    # From these statuses in this phase, to one of these in that phase.
    (Move.CLAIM, (QUEUED,), WAITING, (RUNNING,), HELD),
    (Move.CLAIM, (SENDING, *NOTICES), WAITING, SAME, HELD),
    (Move.DECIDE, (RUNNING,), HELD, (SENDING, IGNORED, FAILED), HELD),
    (Move.DECIDE, (SENDING, IGNORED, FAILED), HELD, SAME, HELD),  # after a commit that was cut off
    (Move.STOP, (QUEUED,), WAITING, (STOPPED,), WAITING),
    (Move.STOP, (RUNNING,), HELD, (STOPPED,), HELD),
    (Move.RELEASE, (RUNNING,), HELD, (QUEUED,), WAITING),
    (Move.RELEASE, (SENDING, *NOTICES), HELD, SAME, WAITING),
    (Move.FINISH, (RUNNING,), HELD, (STOPPED, *FAILURES), ENDED),
    (Move.FINISH, (SENDING,), HELD, (ANSWERED, STOPPED, *FAILURES), ENDED),
    (Move.FINISH, NOTICES, HELD, SAME, ENDED),
    (Move.JOIN, (QUEUED,), WAITING, (IGNORED,), ENDED),
    (Move.JOIN, (IGNORED,), ENDED, SAME, ENDED),
    (Move.BOUNCE, (ANSWERED,), ENDED, (FAILED,), ENDED),
    (Move.RETRY, UNANSWERED, ENDED, (QUEUED, SENDING), WAITING),
    (Move.CANCEL, (QUEUED, SENDING, *NOTICES), WAITING, (STOPPED, *FAILURES), ENDED),
    (Move.CANCEL, (RUNNING, SENDING, *NOTICES), HELD, (STOPPED, *FAILURES), ENDED),
]


class Plan(NamedTuple):
    """One move, in the form that a single UPDATE needs."""

    sources: dict[Phase, list[Status]]
    statuses: dict[Status, Status]
    """Those that change."""
    phase: Phase | None
    """None if it stays."""


@cache
def steps(move: Move, to: Status | None = None) -> dict[State, State]:
    """Where the move takes each state that allows it. `to` chooses where there is a choice."""
    found = {}
    for name, statuses, phase, choices, next_phase in MOVES:
        chosen = [choice for choice in choices if len(choices) == 1 or choice == to]
        if name is move and (chosen or not choices):
            for status in statuses:
                found[State(status, phase)] = State(chosen[0] if chosen else status, next_phase)
    if not found:
        raise ValueError(f"{move} cannot lead to {to}.")
    return found


def plan(move: Move, to: Status | None = None) -> Plan:
    sources: dict[Phase, list[Status]] = {}
    statuses, phase = {}, None
    for old, new in steps(move, to).items():
        sources.setdefault(old.phase, []).append(old.status)
        if old.status != new.status:
            statuses[old.status] = new.status
        if old.phase != new.phase:
            phase = new.phase
    return Plan(sources, statuses, phase)
