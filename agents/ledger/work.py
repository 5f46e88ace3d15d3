"""Claiming a turn, and recording its progress. Every write is fenced on the claim."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from agents.journal import Transaction
from agents.ledger import step, withheld
from agents.ledger.reports import fail_if_undelivered

HISTORY_TURNS = 20
GROUP_HISTORY_TURNS = 40
HISTORY_TEXT = 12_000
QUOTABLE_TURNS = 1000
ERASED_CONTEXT = "[Erased]"
"""Put on a running turn that may hold erased words: it then stores neither context nor memory."""


class Past(NamedTuple):
    kind: str
    sender_name: str
    context: str
    text: str
    reply: str
    status: str


@dataclass(slots=True)
class Work:
    """A claimed turn."""

    id: int
    conversation_id: int
    channel_id: str
    agent_id: str
    account: str
    message_id: str
    kind: str
    sender_id: str
    sender_name: str
    text: str
    context: str
    reply: str
    status: str
    reason: str
    envelope: bytes
    album: str
    files: str
    delivery: str
    since: int
    starts: int
    received_at: float
    expires_at: float
    holder: str
    session: str
    is_group: bool
    memory: bytes | None
    history: list[Past]
    """Newest first."""


_HEAD = "SELECT id FROM agents_turn WHERE conversation_id = ? AND pending ORDER BY id LIMIT 1"
_HELD = "SELECT 1 FROM agents_turn WHERE conversation_id = ? AND holder IS NOT NULL"
_NOT_BLOCKED = (
    " AND NOT EXISTS (SELECT 1 FROM agents_sender s WHERE s.channel_id = agents_turn.channel_id"
    " AND s.kind = 'person' AND s.channel_user_id = agents_turn.sender_id AND s.status = 'blocked')"
)


def claim(tx: Transaction, conversation_id: int, holder: str, limit: int | None) -> Work | None:
    """Take the conversation's oldest pending turn, unless one is held or the agent is full."""
    tx.lock("agents_conversation", conversation_id)
    if limit and not _has_room(tx, conversation_id, limit):
        return None
    row = tx.one(
        "UPDATE agents_turn SET holder = ?,"
        " starts = starts + CASE WHEN status IN ('queued', 'running') THEN 1 ELSE 0 END,"
        " reason = CASE status WHEN 'queued' THEN 'The agent is answering.' ELSE reason END,"
        " status = CASE status WHEN 'queued' THEN 'running' ELSE status END"
        f" WHERE id = ({_HEAD}) AND NOT EXISTS ({_HELD})"
        " RETURNING id, conversation_id, channel_id, agent_id, account, message_id, kind,"
        " sender_id, sender_name, text, context, reply, status, reason, envelope, album, files,"
        " delivery, since, starts, received_at, expires_at, holder",
        holder,
        conversation_id,
        conversation_id,
    )
    if row is None:
        return None
    facts = tx.one(
        "SELECT session, is_group, memory FROM agents_conversation WHERE id = ?", conversation_id
    )
    work = Work(*row, *facts, [])  # type: ignore[call-arg]
    if work.status == "running":
        work.history = _history(tx, work)
    elif work.kind == "outbound":
        work.reply = withheld.text(tx, work.channel_id, work.message_id) or work.reply
    return work


def _history(tx: Transaction, work: Work) -> list[Past]:
    rows = tx.all(
        f"SELECT kind, sender_name, substr(context, 1, {HISTORY_TEXT}),"
        f" substr(text, 1, {HISTORY_TEXT}), substr(reply, 1, {HISTORY_TEXT}), status"
        " FROM agents_turn WHERE conversation_id = ? AND heard AND id > ? AND id < ?"
        f"{_NOT_BLOCKED if work.is_group else ''} ORDER BY id DESC LIMIT ?",
        work.conversation_id,
        work.since,
        work.id,
        GROUP_HISTORY_TURNS if work.is_group else HISTORY_TURNS,
    )
    return list(map(Past._make, rows))


def _has_room(tx: Transaction, conversation_id: int, limit: int) -> bool:
    head = tx.one(f"SELECT agent_id, status FROM agents_turn WHERE id = ({_HEAD})", conversation_id)
    if head is None or head[1] not in ("queued", "running"):
        return True
    tx.lock("agents_agent", head[0])
    return _room(tx, head[0], limit) > 0


def _room(tx: Transaction, agent_id: str, limit: int) -> int:
    running: int = tx.one(
        "SELECT count(*) FROM agents_turn"
        " WHERE agent_id = ? AND status = 'running' AND holder IS NOT NULL",
        agent_id,
    )[0]
    return max(limit - running, 0)


def waiting_for_room(tx: Transaction, agent_id: str, limit: int) -> list[tuple[str, int]]:
    """Channel and id of the conversations that have waited longest, as many as now fit."""
    return tx.all(
        "SELECT t.channel_id, t.conversation_id"
        " FROM agents_turn t JOIN agents_channel c ON c.id = t.channel_id"
        " WHERE t.agent_id = ? AND t.status = 'queued' AND c.enabled"
        " AND c.runtime_status <> 'error' AND NOT EXISTS (SELECT 1 FROM agents_turn o"
        " WHERE o.conversation_id = t.conversation_id AND o.pending AND o.id < t.id)"
        " ORDER BY t.id LIMIT ?",
        agent_id,
        _room(tx, agent_id, limit),
    )


def store_answer(tx: Transaction, work: Work, trace: str, memory: bytes | None) -> bool:
    """False if the turn was stopped meanwhile, or the claim is gone."""
    if memory:
        tx.lock("agents_conversation", work.conversation_id)
    stored = tx.one(
        "UPDATE agents_turn SET status = ?, reason = ?, reply = ?,"
        f" context = CASE context WHEN '{ERASED_CONTEXT}' THEN context ELSE ? END, files = ?,"
        " trace = trace || ? WHERE id = ? AND holder = ? AND status <> 'stopped'"
        f" RETURNING context <> '{ERASED_CONTEXT}'",
        work.status,
        work.reason,
        work.reply,
        work.context,
        work.files,
        trace,
        work.id,
        work.holder,
    )
    if stored and stored[0] and memory:
        tx.execute(
            "UPDATE agents_conversation SET memory = ? WHERE id = ?", memory, work.conversation_id
        )
    return bool(stored)


def why_stopped(tx: Transaction, work: Work) -> str | None:
    """None if the claim is gone."""
    row = tx.one("SELECT reason FROM agents_turn WHERE id = ? AND holder = ?", work.id, work.holder)
    return row[0] if row else None


def record_progress(tx: Transaction, work: Work, trace: str) -> bool:
    return bool(
        tx.execute(
            "UPDATE agents_turn SET delivery = ?, files = ?, trace = trace || ?,"
            " reason = CASE status WHEN 'sending' THEN ? ELSE reason END"
            " WHERE id = ? AND holder = ?",
            work.delivery,
            work.files,
            trace,
            work.reason,
            work.id,
            work.holder,
        ).rowcount
    )


def finish(tx: Transaction, work: Work, trace: str, heard: bool) -> tuple[bool, str]:
    """Whether the conversation has more to do, and the reason if a report fails the turn."""
    tx.lock("agents_conversation", work.conversation_id)
    row = tx.one(
        "UPDATE agents_turn SET status = ?, reason = ?,"
        " reply = CASE kind WHEN 'outbound' THEN reply ELSE ? END, delivery = ?,"
        " heard = heard OR ?, trace = trace || ?, pending = FALSE, holder = NULL, finished_at = ?"
        " WHERE id = ? AND holder = ? RETURNING reports",
        work.status,
        work.reason,
        work.reply,
        work.delivery,
        heard,
        trace,
        time.time(),
        work.id,
        work.holder,
    )
    if row and work.kind == "outbound":
        withheld.forget_text(tx, work.channel_id, work.message_id)
    reason = fail_if_undelivered(tx, work.id, work.expires_at, row[0]) if row and row[0] else ""
    return tx.one(_HEAD, work.conversation_id) is not None, reason


def put_back(tx: Transaction, work: Work, trace: str, reason: str) -> None:
    """Give up the claim in good order; this start does not count."""
    tx.execute(
        "UPDATE agents_turn SET holder = NULL, delivery = ?,"
        " trace = trace || CASE reason WHEN ? THEN ? ELSE ? END,"
        " reason = CASE WHEN status IN ('running', 'sending') THEN ? ELSE reason END,"
        " starts = starts - CASE status WHEN 'running' THEN 1 ELSE 0 END,"
        " status = CASE status WHEN 'running' THEN 'queued' ELSE status END"
        " WHERE id = ? AND holder = ?",
        work.delivery,
        reason,
        trace if "outcome unknown" in trace else "",
        trace,
        reason,
        work.id,
        work.holder,
    )


def held(tx: Transaction) -> list[tuple[int, str, int, str]]:
    """Every claim: its conversation, holder, turn and status."""
    return tx.all(
        "SELECT conversation_id, holder, id, status FROM agents_turn WHERE holder IS NOT NULL"
    )


def revoke(tx: Transaction, conversation_id: int, holder: str) -> None:
    """Take a claim back from a process that is gone."""
    tx.execute(
        "UPDATE agents_turn SET holder = NULL, trace = trace || CASE status"
        " WHEN 'running' THEN ? ELSE ? END,"
        " status = CASE status WHEN 'running' THEN 'queued' ELSE status END"
        " WHERE conversation_id = ? AND holder = ?",
        step(
            "interrupted",
            "Hermit stopped while the agent was answering. If a preview was being opened just "
            "then, its outcome is unknown and it may stay in the chat.",
        ),
        step(
            "interrupted",
            "Hermit stopped while sending: outcome unknown. What is not recorded as sent is sent "
            "again, so one part may arrive twice unless the platform drops repeats.",
        ),
        conversation_id,
        holder,
    )


def unclaimed(tx: Transaction) -> list[tuple[str, str, int, float, bool]]:
    """Conversations with work that nobody holds.

    Each is its agent, channel, id and earliest expiry, and whether all its work is for the agent.
    """
    return tx.all(
        "SELECT min(agent_id), min(channel_id), conversation_id, min(expires_at),"
        " min(status) = 'queued' AND max(status) = 'queued'"
        " FROM agents_turn WHERE pending GROUP BY conversation_id"
        " HAVING count(holder) = 0 ORDER BY min(id)"
    )


def gather_album(tx: Transaction, work: Work) -> list[tuple[str, bytes]]:
    """Join the album's other messages to this turn; give their text and envelopes, in order."""
    reason = f"Part of an album, passed to the agent with turn {work.id}."
    rows = tx.all(
        "UPDATE agents_turn SET status = 'ignored', reason = ?, pending = FALSE, heard = FALSE,"
        " finished_at = ? WHERE conversation_id = ? AND id BETWEEN ? AND ? AND id <> ?"
        " AND album = ? AND sender_id = ? AND holder IS NULL"
        " AND (status = 'queued' OR reason = ? OR (status = 'ignored' AND heard))"
        " RETURNING id, text, envelope",
        reason,
        time.time(),
        work.conversation_id,
        work.id - 100_000,
        work.id + 100_000,
        work.id,
        work.album,
        work.sender_id,
        reason,
    )
    return [(text, envelope) for _, text, envelope in sorted(rows)]


def sender_statuses(tx: Transaction, channel_id: str, kind: str, ids: list[str]) -> dict[str, Any]:
    return dict(
        tx.all(
            "SELECT channel_user_id, status FROM agents_sender WHERE channel_id = ? AND kind = ?"
            f" AND channel_user_id IN ({', '.join('?' * len(ids))})",
            channel_id,
            kind,
            *ids,
        )
    )


def outcome(tx: Transaction, turn_id: int) -> tuple[bool, str, str, str] | None:
    """A turn's `pending`, status, reason and reply."""
    return tx.one(  # type: ignore[no-any-return]
        "SELECT pending, status, reason, reply FROM agents_turn WHERE id = ?", turn_id
    )


def quoted(tx: Transaction, work: Work, quoted_id: str) -> tuple[str | None, str, str] | None:
    """Sender id, name and text of a message in this conversation. The id is None for a reply."""
    row = tx.one(
        "SELECT sender_id, sender_name, text FROM agents_turn"
        " WHERE channel_id = ? AND account = ? AND message_id = ? AND conversation_id = ?",
        work.channel_id,
        work.account,
        quoted_id,
        work.conversation_id,
    )
    return row or tx.one(  # type: ignore[no-any-return]
        "SELECT NULL, '', reply FROM agents_turn WHERE id IN (SELECT id FROM agents_turn"
        f" WHERE conversation_id = ? ORDER BY id DESC LIMIT {QUOTABLE_TURNS})"
        " AND replace(delivery, ?, '') <> delivery",
        work.conversation_id,
        orjson.dumps(quoted_id).decode(),
    )
