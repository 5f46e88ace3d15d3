"""What a sender needs to know of others' sends, whichever process made them."""

from typing import NamedTuple

from agents.progress import Progress, read_progress
from agents.states import Status
from agents.store.transactions import Transaction


class Stored(NamedTuple):
    status: Status
    pending: bool
    reply: str
    progress: Progress


def last_sent_at(tx: Transaction, channel_id: str) -> float:
    row = tx.one("SELECT last_sent_at FROM agents_channel WHERE id = ?", channel_id)
    return (row and row[0]) or 0


def stored(tx: Transaction, turn_id: int) -> Stored | None:
    row = tx.one("SELECT status, pending, reply, delivery FROM agents_turn WHERE id = ?", turn_id)
    return Stored(Status(row[0]), bool(row[1]), row[2], read_progress(row[3])) if row else None
