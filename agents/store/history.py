"""What was said before a turn."""

from typing import NamedTuple

import orjson

from agents.store.transactions import Transaction

HISTORY_TURNS = 20
GROUP_HISTORY_TURNS = 40
HISTORY_TEXT = 12_000
QUOTABLE_TURNS = 1000

_NOT_BLOCKED = (
    " AND NOT EXISTS (SELECT 1 FROM agents_sender s WHERE s.channel_id = agents_turn.channel_id"
    " AND s.kind = 'person' AND s.channel_user_id = agents_turn.sender_id AND s.status = 'blocked')"
)


class Past(NamedTuple):
    kind: str
    sender_name: str
    context: str
    text: str
    reply: str
    status: str


def before(
    tx: Transaction, conversation_id: int, since: int, turn_id: int, in_group: bool
) -> list[Past]:
    """Newest first."""
    rows = tx.all(
        f"SELECT kind, sender_name, substr(context, 1, {HISTORY_TEXT}),"
        f" substr(coalesce(burst, text), 1, {HISTORY_TEXT}),"
        f" substr(reply, 1, {HISTORY_TEXT}), status"
        " FROM agents_turn WHERE conversation_id = ? AND heard AND id > ? AND id < ?"
        f"{_NOT_BLOCKED if in_group else ''} ORDER BY id DESC LIMIT ?",
        *(conversation_id, since, turn_id),
        GROUP_HISTORY_TURNS if in_group else HISTORY_TURNS,
    )
    return list(map(Past._make, rows))


def quoted(
    tx: Transaction, channel_id: str, account: str, conversation_id: int, quoted_id: str
) -> tuple[str | None, str, str] | None:
    """Sender id, name and text of a message in this conversation. The id is None for a reply."""
    row = tx.one(
        "SELECT sender_id, sender_name, text FROM agents_turn"
        " WHERE channel_id = ? AND account = ? AND message_id = ? AND conversation_id = ?"
        " AND coalesce(change, '') <> 'deleted'",
        *(channel_id, account, quoted_id, conversation_id),
    )
    return row or tx.one(  # type: ignore[no-any-return]
        "SELECT NULL, '', reply FROM agents_turn WHERE id IN (SELECT id FROM agents_turn"
        f" WHERE conversation_id = ? ORDER BY id DESC LIMIT {QUOTABLE_TURNS})"
        " AND replace(delivery, ?, '') <> delivery",
        conversation_id,
        orjson.dumps(quoted_id).decode(),
    )
