"""Joining messages to one turn, which carries them to the agent. Each keeps its own row."""

from typing import NamedTuple

from agents import bursts
from agents.bursts import Member
from agents.envelope import Envelope
from agents.progress import step
from agents.states import IGNORED, QUEUED, RUNNING, Move
from agents.store import moves
from agents.store.claims import TurnRow
from agents.store.transactions import Transaction

MAX_MESSAGES = 50
MAX_CHARACTERS = 100_000
MAX_FILES = 20
REACH = 100
"""How many turns away from its carrier a joined message may be."""

_UNTOUCHED = "kind = 'message' AND starts = 0 AND delivery = '' AND burst IS NULL"
IS_CONTEXT = f"status = '{IGNORED}' AND heard AND NOT pending AND {_UNTOUCHED}"
"""It was not for the agent, which gets it with the next message that is."""
_AROUND = (
    "id IN (SELECT id FROM (SELECT id FROM agents_turn"
    f" WHERE conversation_id = ? AND id >= ? ORDER BY id LIMIT {REACH + 1}) AS later"
    " UNION ALL SELECT id FROM (SELECT id FROM agents_turn"
    f" WHERE conversation_id = ? AND id < ? ORDER BY id DESC LIMIT {REACH}) AS earlier)"
)


class Gathered(NamedTuple):
    members: list[Member]
    """In order, with the carrier."""
    new: list[int]
    text: str


class _Near(NamedTuple):
    id: int
    is_carried: bool
    is_queued: bool
    is_context: bool
    is_deleted: bool
    is_theirs: bool
    album: str


def gather(tx: Transaction, turn: TurnRow, albums: bool, burst: bool) -> Gathered | None:
    """Join the rest of its album, and what its sender wrote next. None if it is not running."""
    tx.lock("agents_conversation", turn.conversation_id)
    ours = tx.one(
        "SELECT coalesce(burst, text) FROM agents_turn"
        f" WHERE id = ? AND holder = ? AND status = '{RUNNING}'",
        *(turn.id, turn.holder),
    )
    if not ours:
        return None
    rows = tx.all(
        f"SELECT id, id = ? OR joined_to = ?, status = '{QUEUED}' AND {_UNTOUCHED}, {IS_CONTEXT},"
        f" change = 'deleted', sender_id = ? AND since = ?, album FROM agents_turn WHERE {_AROUND}",
        *(turn.id, turn.id, turn.sender_id, turn.since),
        *_around(turn.conversation_id, turn.id),
    )
    near = sorted(_Near._make(row) for row in rows)
    members = [_member(tx, each.id) for each in near if each.is_carried]
    if burst:
        members += _written_next(tx, members, [it for it in near if it.id > turn.id])
    if albums:
        ids, theirs = {it.id for it in members}, {it.album for it in members} - {""}
        for each in near:
            is_free = each.is_theirs and (each.is_queued or each.is_context) and each.id not in ids
            if is_free and each.album in theirs and len(members) < MAX_MESSAGES:
                members.append(_member(tx, each.id))
    members.sort(key=lambda member: member.id)
    carried = {each.id for each in near if each.is_carried}
    new = [member.id for member in members if member.id not in carried]
    for turn_id in new:
        _join(tx, turn_id, turn.id)
    return Gathered(members, new, _compose(tx, turn.id, members) if new else ours[0])


def _written_next(tx: Transaction, members: list[Member], later: list[_Near]) -> list[Member]:
    """One that does not address the bot counts only between two that do, or as a paste's rest."""
    run, kept = list(members), len(members)
    for each in later:
        if each.is_carried or each.is_deleted:
            continue
        if not (each.is_theirs and (each.is_queued or each.is_context)):
            break
        member = _member(tx, each.id)
        if not (member.envelope.may_be_joined and _fits([*run, member])):
            break
        if each.is_queued or (kept == len(run) and run[-1].goes_on_in(member)):
            kept = len(run) + 1
        run.append(member)
    return run[len(members) : kept]


def _fits(members: list[Member]) -> bool:
    last = members[-1]
    # An album is not torn apart, so it needs room for the ten files that one usually may have.
    opens_album = last.album and last.album != members[-2].album
    files = sum(len(it.envelope.attachments) for it in members) + (9 if opens_album else 0)
    return (
        len(members) <= MAX_MESSAGES
        and sum(len(it.text) for it in members) <= MAX_CHARACTERS
        and (files <= MAX_FILES or not last.envelope.attachments)
    )


def members_of(tx: Transaction, conversation_id: int, carrier_id: int) -> list[Member]:
    """In order, with the carrier. Empty if they have been erased."""
    sql = f"SELECT id FROM agents_turn WHERE ? IN (id, joined_to) AND {_AROUND} ORDER BY id"
    rows = tx.all(sql, carrier_id, *_around(conversation_id, carrier_id))
    return [_member(tx, turn_id) for (turn_id,) in rows]


def files_with(
    tx: Transaction, conversation_id: int, carrier_id: int, turn_id: int
) -> tuple[str, int]:
    """The carrier's list of files, unless it may be out of date, and where one message's begin."""
    members = members_of(tx, conversation_id, carrier_id)
    row = tx.one("SELECT files FROM agents_turn WHERE id = ?", carrier_id)
    if not row or any(it.envelope.files_changed for it in members):
        return "", 0
    return row[0], sum(len(it.envelope.attachments) for it in members if it.id < turn_id)


def recompose(tx: Transaction, conversation_id: int, carrier_id: int) -> None:
    """After one of its messages has changed or left."""
    _compose(tx, carrier_id, members_of(tx, conversation_id, carrier_id))


def disband(tx: Transaction, conversation_id: int, carrier_id: int) -> None:
    """Of a turn that has ended. Those that it carried take its place in the history, if any."""
    reason = f"Turn {carrier_id}, to which it was joined, got no answer and was deleted."
    for turn_id in _carried_by(tx, conversation_id, carrier_id):
        tx.execute(
            "UPDATE agents_turn SET joined_to = NULL, reason = ?,"
            " heard = (SELECT heard FROM agents_turn WHERE id = ?) WHERE id = ?",
            *(reason, carrier_id, turn_id),
        )
    tx.execute("UPDATE agents_turn SET burst = NULL WHERE id = ?", carrier_id)


def hand_on(tx: Transaction, conversation_id: int, carrier_id: int) -> None:
    """The first that it carried is queued again, to carry the others."""
    if not (ids := _carried_by(tx, conversation_id, carrier_id)):
        return
    trace = step("waiting", f"Turn {carrier_id}, to which it was joined, was deleted.")
    changes = "joined_to = NULL, reason = 'Waiting for its turn.', trace = trace || ?"
    moves.apply(tx, Move.RETRY, changes, "id = ?", trace, ids[0], to=QUEUED)
    for turn_id in ids[1:]:
        _join(tx, turn_id, ids[0])
    recompose(tx, conversation_id, ids[0])
    recompose(tx, conversation_id, carrier_id)


def _carried_by(tx: Transaction, conversation_id: int, carrier_id: int) -> list[int]:
    sql = f"SELECT id FROM agents_turn WHERE joined_to = ? AND {_AROUND}"
    rows = tx.all(sql, carrier_id, *_around(conversation_id, carrier_id))
    return sorted(turn_id for (turn_id,) in rows)


def _around(conversation_id: int, turn_id: int) -> tuple[int, ...]:
    return conversation_id, turn_id, conversation_id, turn_id


def _member(tx: Transaction, turn_id: int) -> Member:
    sql = "SELECT text, album, received_at, envelope FROM agents_turn WHERE id = ?"
    text, album, received_at, sealed = tx.one(sql, turn_id)
    return Member(turn_id, text, album, received_at, Envelope.unseal(sealed))


def _join(tx: Transaction, turn_id: int, carrier_id: int) -> None:
    reason = f"Joined to turn {carrier_id}: they are one message to the agent, with one answer."
    changes = "joined_to = ?, reason = ?, heard = FALSE, trace = trace || ?"
    trace = step("joined", f"To turn {carrier_id}.")
    moves.apply(tx, Move.JOIN, changes, "id = ?", carrier_id, reason, trace, turn_id)


def _compose(tx: Transaction, carrier_id: int, members: list[Member]) -> str:
    text = bursts.text_of(members)
    sql = "UPDATE agents_turn SET burst = ? WHERE id = ?"
    tx.execute(sql, text if len(members) > 1 else None, carrier_id)
    return text
