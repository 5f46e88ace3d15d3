"""What was said before a turn, and the files that came with it."""

from typing import NamedTuple

import orjson

from agents.states import ANSWERED, IGNORED
from agents.store.transactions import Transaction

HISTORY_TEXT = 12_000
QUOTABLE_TURNS = 1000

_NOT_BLOCKED = (
    " AND NOT EXISTS (SELECT 1 FROM agents_sender s WHERE s.channel_id = agents_turn.channel_id"
    " AND s.kind = 'person' AND s.channel_user_id = agents_turn.sender_id AND s.status = 'blocked')"
)


class Past(NamedTuple):
    id: int
    kind: str
    sender_name: str
    context: str
    text: str
    reply: str
    status: str
    starts: int
    carries: bool
    has_files: bool
    envelope: bytes | None
    """Only if what came with the text may not have been fetched yet."""
    delivery: str | None
    """Only if it was cut short."""


class Quoted(NamedTuple):
    id: int
    sender_id: str | None
    """None for a reply."""
    name: str
    text: str
    envelope: bytes | None
    carrier_id: int
    """The turn that has its files."""


def before(
    tx: Transaction, conversation_id: int, since: int, turn_id: int, in_group: bool, turns: int
) -> list[Past]:
    """Newest first. A group has twice as many, since most of its messages get no answer."""
    rows = tx.all(
        f"SELECT id, kind, sender_name, substr(context, 1, {HISTORY_TEXT}),"
        f" substr(coalesce(burst, text), 1, {HISTORY_TEXT}),"
        f" substr(reply, 1, {HISTORY_TEXT}), status, starts, burst IS NOT NULL,"
        f" files <> '', CASE WHEN status <> '{ANSWERED}' AND context = '' THEN envelope END,"
        f" CASE WHEN status NOT IN ('{ANSWERED}', '{IGNORED}') THEN delivery END"
        " FROM agents_turn WHERE conversation_id = ? AND heard AND id > ? AND id < ?"
        f"{_NOT_BLOCKED if in_group else ''} ORDER BY id DESC LIMIT ?",
        *(conversation_id, since, turn_id, 2 * turns if in_group else turns),
    )
    return list(map(Past._make, rows))


def files_of(tx: Transaction, turn_ids: list[int]) -> dict[int, tuple[str, str]]:
    """The sender's id and the list of files, by turn."""
    marks = ", ".join("?" * len(turn_ids))
    rows = tx.all(f"SELECT id, sender_id, files FROM agents_turn WHERE id IN ({marks})", *turn_ids)
    return {turn_id: (sender_id, files) for turn_id, sender_id, files in rows}


def store_files(
    tx: Transaction, turn_id: int, files: str, context: str, fetcher_id: int, holder: str
) -> bool:
    """For an ended turn, by the holder of a later one. False if it is no longer history."""
    changed: int = tx.execute(
        "UPDATE agents_turn SET files = ?, context = ? WHERE id = ? AND heard AND context = ''"
        " AND EXISTS (SELECT 1 FROM agents_turn WHERE id = ? AND holder = ?)",
        *(files, context, turn_id, fetcher_id, holder),
    ).rowcount
    return bool(changed)


def leave_out(tx: Transaction, turn_ids: list[int]) -> None:
    for turn_id in turn_ids:
        tx.execute("UPDATE agents_turn SET heard = FALSE WHERE id = ?", turn_id)


def quoted(
    tx: Transaction, channel_id: str, account: str, conversation_id: int, quoted_id: str
) -> Quoted | None:
    """A message or a reply in this conversation."""
    row = tx.one(
        "SELECT id, sender_id, sender_name, text, envelope, coalesce(joined_to, id)"
        " FROM agents_turn"
        " WHERE channel_id = ? AND account = ? AND message_id = ? AND conversation_id = ?"
        " AND coalesce(change, '') <> 'deleted'",
        *(channel_id, account, quoted_id, conversation_id),
    ) or tx.one(
        "SELECT id, NULL, '', reply, NULL, id FROM agents_turn WHERE id IN (SELECT id"
        f" FROM agents_turn WHERE conversation_id = ? ORDER BY id DESC LIMIT {QUOTABLE_TURNS})"
        " AND replace(delivery, ?, '') <> delivery",
        conversation_id,
        orjson.dumps(quoted_id).decode(),
    )
    return Quoted(*row) if row else None
