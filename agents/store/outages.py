"""An agent that is down, and the turns that are delayed until it is back.

Whatever changes an outage locks its agent first.
"""

from dataclasses import astuple, dataclass, fields

from agents.states import QUEUED
from agents.store.claims import DELAYED, TurnRow, room
from agents.store.transactions import Transaction

PROBE_SECONDS = 1.5
LONGEST_ROUND_GAP = 15.0
"""Once every delayed turn has been tried, the next round waits longer as the outage goes on."""
SILENT_PROBE_SECONDS = 30.0
"""A probe that has said nothing for this long no longer holds up the next."""
RELAPSE_SECONDS = 60.0
"""An agent that fails again this soon after its return is still in the same outage."""
FIRST_ROOM = 4
ROOM_GROWTH = 1.3
"""Each second after its return, the agent gets this many times as many turns at once."""
MOST_AT_ONCE = 500

Waking = tuple[str, int]
"""A channel and a conversation."""


@dataclass(slots=True)
class OutageRow:
    agent_id: str
    since: float
    cause: str
    down_until: float
    probe_at: float
    probe_turn: int
    back_at: float | None


_NAMES = [column.name for column in fields(OutageRow)]
_SELECT = f"SELECT {', '.join(_NAMES)} FROM agents_outage o"
_SAVE = (
    f"INSERT INTO agents_outage ({', '.join(_NAMES)}) VALUES ({', '.join('?' * len(_NAMES))})"
    " ON CONFLICT (agent_id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in _NAMES[1:])
)
_DELAYED = f"SELECT id FROM agents_turn WHERE agent_id = ? AND {DELAYED}"


def current(tx: Transaction) -> list[OutageRow]:
    """Of the agents that are down, or back and not yet caught up."""
    behind = f"SELECT 1 FROM agents_turn WHERE agent_id = o.agent_id AND {DELAYED}"
    return [
        OutageRow(*row) for row in tx.all(f"{_SELECT} WHERE back_at IS NULL OR EXISTS ({behind})")
    ]


def latest(tx: Transaction, agent_id: str) -> OutageRow | None:
    row = tx.one(f"{_SELECT} WHERE agent_id = ?", agent_id)
    return OutageRow(*row) if row else None


def holds_up(tx: Transaction, turn: TurnRow, now: float) -> OutageRow | None:
    """The outage for which this turn must wait. If a probe is due, the turn is that probe."""
    outage = _locked(tx, turn.agent_id)
    if outage is None:
        return None
    if outage.back_at is not None:
        return outage if tx.one(f"{_DELAYED} AND id < ? LIMIT 1", turn.agent_id, turn.id) else None
    if now < outage.probe_at:
        return outage
    outage.probe_at, outage.probe_turn = now + SILENT_PROBE_SECONDS, turn.id
    _save(tx, outage)
    return None


def went_down(tx: Transaction, turn: TurnRow, cause: str, now: float, wait: float) -> OutageRow:
    """`wait` is what the agent has asked for."""
    outage = _locked(tx, turn.agent_id)
    if outage is None or outage.back_at is not None:
        since = outage.since if outage and now < (outage.back_at or 0) + RELAPSE_SECONDS else now
        # Unless the agent has said when to come back, the probes go on round the queue.
        tried = outage.probe_turn if outage and since < now and not wait else 0
        outage = OutageRow(turn.agent_id, since, cause, now, now + PROBE_SECONDS, tried, None)
    elif outage.probe_turn == turn.id:
        outage.probe_at = now + PROBE_SECONDS
    outage.cause, outage.down_until = cause, max(outage.down_until, now + wait)
    outage.probe_at = max(outage.probe_at, outage.down_until)
    _save(tx, outage)
    return outage


def probe_ended(tx: Transaction, turn: TurnRow, cause: str, now: float) -> None:
    """It has shown neither that the agent is back nor that it is still unavailable."""
    outage = _locked(tx, turn.agent_id)
    if outage and outage.back_at is None and outage.probe_turn == turn.id:
        outage.cause = cause or outage.cause
        outage.probe_at = max(now + PROBE_SECONDS, outage.down_until)
        _save(tx, outage)


def came_back(tx: Transaction, agent_id: str, asked_at: float, now: float) -> bool:
    """False if the call that was answered is older than the news that the agent is down."""
    outage = _locked(tx, agent_id)
    if outage is None or outage.back_at is not None or asked_at < outage.down_until:
        return False
    outage.back_at = now
    _save(tx, outage)
    return True


def wake_next(tx: Transaction, agent_id: str, now: float) -> list[Waking]:
    """The next probe and the turns that are due a notice or their end, or the backlog's share."""
    outage = _locked(tx, agent_id)
    if outage is None:
        return []
    if outage.back_at is None:
        woken = _wake_probe(tx, outage, now) if now >= outage.probe_at else []
        return woken + _wake(tx, agent_id, "delayed_until <= ?", MOST_AT_ONCE, now)
    allowed = int(FIRST_ROOM * ROOM_GROWTH ** min(now - outage.back_at, 60))
    return _wake(tx, agent_id, "TRUE", min(room(tx, agent_id, allowed), MOST_AT_ONCE))


def _wake_probe(tx: Transaction, outage: OutageRow, now: float) -> list[Waking]:
    """Turns take it in turns, since the agent may be failing on one message alone."""
    can_run = (
        "id > ? AND channel_id IN (SELECT id FROM agents_channel"
        " WHERE agent_id = ? AND enabled AND runtime_status <> 'error')"
    )
    agent_id = outage.agent_id
    woken = _wake(tx, agent_id, can_run, 1, outage.probe_turn, agent_id)
    if not woken and now >= outage.down_until + min((now - outage.since) / 20, LONGEST_ROUND_GAP):
        return _wake(tx, agent_id, can_run, 1, 0, agent_id)
    return woken


def _wake(tx: Transaction, agent_id: str, where: str, most: int, *values: object) -> list[Waking]:
    rows = tx.all(
        f"UPDATE agents_turn SET delayed_until = NULL WHERE status = '{QUEUED}'"
        f" AND id IN ({_DELAYED} AND {where} ORDER BY id LIMIT ?)"
        " RETURNING id, channel_id, conversation_id",
        *(agent_id, *values, most),
    )
    return [(channel_id, conversation_id) for _, channel_id, conversation_id in sorted(rows)]


def _locked(tx: Transaction, agent_id: str) -> OutageRow | None:
    tx.lock("agents_agent", agent_id)
    return latest(tx, agent_id)


def _save(tx: Transaction, outage: OutageRow) -> None:
    tx.execute(_SAVE, *astuple(outage))
