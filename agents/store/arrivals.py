"""Storing a message, and the facts that decide what becomes of it."""

from dataclasses import dataclass
from typing import NamedTuple

from agents.models import Agent
from agents.progress import step
from agents.states import ENDED, ENTRIES, FOR_THE_AGENT, QUEUED, WAITING, Status
from agents.store import events
from agents.store.moves import among
from agents.store.transactions import Transaction
from hermit.sdk import Group

REPLY_LIFETIME = 12 * 3600


@dataclass(slots=True, kw_only=True)
class Arrival:
    """A message, cleaned for storage."""

    agent_id: str
    channel_id: str
    account: str
    session: str
    message_id: str
    envelope: bytes
    at: float
    sent_at: float = 0
    """By the platform's clock, and no later than `at`. Limits go by it."""
    text: str = ""
    sender_id: str = ""
    sender_name: str = ""
    group_id: str = ""
    group_name: str = ""
    album: str = ""
    command_prefix: str = "/"
    tells_strangers: bool = True
    alias: str | None = None
    channel_is_open: bool = False
    prompted_by: str | None = None


@dataclass(slots=True)
class Decision:
    status: Status
    reason: str
    reply: str = ""
    kind: str = "message"
    heard: bool = False
    approves: bool = False
    trace: str = ""
    flood: str = ""
    """Set if one turn, with this as its message id, stands for this message and more like it."""
    has_files: bool = False
    """To send; or, if it is for no agent, to fetch and keep."""
    is_unsent: bool = False
    """Its reply is only kept, for a retry."""

    @property
    def pending(self) -> bool:
        return self.status == QUEUED or (bool(self.reply) and not self.is_unsent) or self.has_files


class ConversationFacts(NamedTuple):
    id: int
    paused: bool
    since: int
    joined: bool
    speaker: str
    self_test: int | None = None


class SenderFacts(NamedTuple):
    id: int
    status: str
    pairing_code: str


def find_turn(tx: Transaction, arrival: Arrival) -> tuple[int, int, bool] | None:
    """The id, conversation and `pending` of this message, if it was stored before."""
    return tx.one(  # type: ignore[no-any-return]
        "SELECT id, conversation_id, pending FROM agents_turn"
        " WHERE channel_id = ? AND account = ? AND message_id = ?",
        arrival.channel_id,
        arrival.account,
        arrival.message_id,
    )


_AFRESH = (
    " since = CASE WHEN c.last_at >= ?"
    " OR EXISTS (SELECT 1 FROM agents_question"
    " WHERE conversation_id = c.id AND live AND NOT passed)"
    " OR EXISTS (SELECT 1 FROM (SELECT finished_at"
    " FROM agents_turn WHERE conversation_id = c.id ORDER BY id DESC LIMIT 100) AS latest"
    " WHERE finished_at IS NULL OR finished_at >= ?) THEN c.since ELSE coalesce((SELECT max(id)"
    " FROM agents_turn WHERE conversation_id = c.id AND id > c.since), c.since) END,"
)


def enter_conversation(
    tx: Transaction, arrival: Arrival, speaker: str, fresh_after_minutes: int = 0
) -> ConversationFacts:
    """Creates it if needed, and locks it. It is quiet from its last message or answer on."""
    quiet = [(arrival.sent_at or arrival.at) - 60 * fresh_after_minutes] * 2
    row = tx.one(
        "INSERT INTO agents_conversation AS c"
        " (channel_id, agent_id, account, session, title, is_group, speaker, last_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (channel_id, account, session) DO UPDATE SET last_at = excluded.last_at,"
        f"{_AFRESH if fresh_after_minutes else ''}"
        " title = CASE excluded.title WHEN '' THEN c.title ELSE excluded.title END,"
        " is_group = c.is_group OR excluded.is_group,"
        " speaker = CASE WHEN excluded.speaker IN ('', c.speaker) THEN c.speaker"
        " WHEN c.speaker = '' THEN excluded.speaker ELSE '*' END"
        " RETURNING id, paused, since, joined, speaker, self_test",
        arrival.channel_id,
        arrival.agent_id,
        arrival.account,
        arrival.session,
        arrival.group_name if arrival.group_id else arrival.sender_name,
        bool(arrival.group_id),
        speaker,
        arrival.at,
        *(quiet if fresh_after_minutes else ()),
    )
    return ConversationFacts(*row)


def forget_if_empty(tx: Transaction, conversation_id: int) -> None:
    tx.execute(
        "DELETE FROM agents_conversation WHERE id = ? AND since = 0 AND memory IS NULL"
        " AND NOT (paused OR joined)"
        " AND NOT EXISTS (SELECT 1 FROM agents_turn WHERE conversation_id = ?)",
        conversation_id,
        conversation_id,
    )


def record_sender(
    tx: Transaction, arrival: Arrival, kind: str, user_id: str, name: str
) -> SenderFacts:
    row = tx.one(
        "INSERT INTO agents_sender AS s"
        " (channel_id, kind, channel_user_id, display_name, status, last_seen_at)"
        " VALUES (?, ?, ?, ?, 'pending', ?)"
        " ON CONFLICT (channel_id, kind, channel_user_id) DO UPDATE"
        " SET last_seen_at = excluded.last_seen_at, display_name ="
        " CASE excluded.display_name WHEN '' THEN s.display_name ELSE excluded.display_name END"
        " RETURNING id, status, pairing_code",
        arrival.channel_id,
        kind,
        user_id,
        name,
        arrival.at,
    )
    return SenderFacts(*row)


def find_sender(tx: Transaction, channel_id: str, kind: str, user_id: str) -> SenderFacts | None:
    row = tx.one(
        "SELECT id, status, pairing_code FROM agents_sender"
        " WHERE channel_id = ? AND kind = ? AND channel_user_id = ?",
        *(channel_id, kind, user_id),
    )
    return SenderFacts(*row) if row else None


def is_heard(
    tx: Transaction, agent: Agent, channel_id: str, sender_id: str, group: Group | None
) -> bool:
    person = find_sender(tx, channel_id, "person", sender_id)
    place = find_sender(tx, channel_id, "group", group.id) if group else None
    is_open = tx.one("SELECT 1 FROM agents_channel WHERE id = ? AND is_open", channel_id)
    return agent.hears(person and person.status, place and place.status, bool(is_open))


def count_in_window(tx: Transaction, table: str, row_id: int, at: float, seconds: float) -> int:
    """Count one more message for a sender or conversation; give the total in its window.

    A backlog may come in any order, so a message from long before the window opens another too.
    """
    inside, bounds = "window_start > ? AND window_start < ?", (at - seconds, at + seconds)
    count: int = tx.one(
        f"UPDATE agents_{table} SET"
        f" window_count = CASE WHEN {inside} THEN window_count + 1 ELSE 1 END,"
        f" window_start = CASE WHEN {inside} THEN window_start ELSE ? END"
        " WHERE id = ? RETURNING window_count",
        *bounds,
        *bounds,
        at,
        row_id,
    )[0]
    return count


def give_pairing_code(tx: Transaction, sender_id: int, code: str) -> None:
    tx.execute("UPDATE agents_sender SET pairing_code = ? WHERE id = ?", code, sender_id)


def redeem(tx: Transaction, arrival: Arrival, code_digest: str, sender_id: int) -> bool:
    used = tx.execute(
        "DELETE FROM agents_invitation WHERE channel_id = ? AND code_digest = ? AND expires_at > ?",
        arrival.channel_id,
        code_digest,
        arrival.sent_at,
    ).rowcount
    if used:
        tx.execute(
            "UPDATE agents_sender SET status = 'allowed', pairing_code = '', window_count = 0"
            " WHERE id = ?",
            sender_id,
        )
    return bool(used)


def mark_joined(tx: Transaction, conversation_id: int) -> None:
    tx.execute("UPDATE agents_conversation SET joined = TRUE WHERE id = ?", conversation_id)


def start_afresh(tx: Transaction, conversation_id: int, turn_id: int) -> None:
    tx.execute("UPDATE agents_conversation SET since = ? WHERE id = ?", turn_id, conversation_id)


def is_busy(tx: Transaction, conversation_id: int, sender_id: str = "", after: int = 0) -> bool:
    """With a message for the agent: any, or one of this sender's after that turn."""
    return bool(
        tx.one(
            "SELECT 1 FROM agents_turn WHERE conversation_id = ? AND pending AND id > ?"
            f" AND kind = 'message' AND ? IN ('', sender_id) AND {among(FOR_THE_AGENT)} LIMIT 1",
            *(conversation_id, after, sender_id),
        )
    )


def insert_turn(
    tx: Transaction, arrival: Arrival, conversation: ConversationFacts, decision: Decision
) -> int:
    if (decision.status, WAITING if decision.pending else ENDED) not in ENTRIES:
        raise ValueError(f"A turn cannot begin as {decision.status}.")
    turn_id = tx.insert(
        "INSERT INTO agents_turn (conversation_id, channel_id, agent_id, account, message_id, kind,"
        " sender_id, sender_name, text, reply, status, reason, envelope, album, trace, heard,"
        " since, pending, received_at, expires_at, finished_at, alias, prompted_by)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        conversation.id,
        arrival.channel_id,
        arrival.agent_id,
        arrival.account,
        arrival.message_id,
        decision.kind,
        arrival.sender_id,
        arrival.sender_name,
        arrival.text,
        decision.reply,
        str(decision.status),
        decision.reason,
        arrival.envelope,
        arrival.album,
        step("received", "Stored.", arrival.at) + decision.trace,
        decision.heard,
        conversation.since,
        decision.pending,
        arrival.at,
        arrival.at + REPLY_LIFETIME,
        None if decision.pending else arrival.at,
        arrival.alias,
        arrival.prompted_by,
    )
    if tx.events and not decision.pending:
        events.turn_ended(tx, turn_id)
    return turn_id


def sender_statuses(tx: Transaction, channel_id: str, kind: str, ids: list[str]) -> dict[str, str]:
    sql = "SELECT channel_user_id, status FROM agents_sender WHERE channel_id = ? AND kind = ?"
    marks = ", ".join("?" * len(ids))
    return dict(tx.all(f"{sql} AND channel_user_id IN ({marks})", channel_id, kind, *ids))
