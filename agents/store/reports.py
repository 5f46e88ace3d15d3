"""What a platform says about a reply after taking it: in any order, and perhaps more than once."""

import re

from agents.progress import Progress, Report, as_json, read_reports, step
from agents.states import FAILED, Move
from agents.store import moves
from agents.store.transactions import Transaction

MAX_REPORTS = 200
VOICE_TAG = "v"
"""Ends the key of an answer that is read aloud. It stands without that, since its text went too."""
_KEY = re.compile(r"([0-9a-f]{1,15})-[0-9a-f]+-\w+")


def key_prefix(turn_id: int, expires_at: float) -> str:
    # The expiry changes when an operator retries, and differs between installations.
    return f"{turn_id:x}-{int(expires_at * 1000) % 16**10:x}-"


def turn_of_key(key: str) -> int | None:
    match = _KEY.fullmatch(key)
    return int(match[1], 16) if match else None


def add(
    tx: Transaction, channel_id: str, turn_id: int, report: Report
) -> tuple[int, str, bool] | None:
    """The turn's conversation and status, and whether this failed it. None for what is not news."""
    tx.lock("agents_turn", turn_id)
    row = tx.one(
        "SELECT conversation_id, reports, expires_at, status FROM agents_turn"
        " WHERE id = ? AND channel_id = ?",
        turn_id,
        channel_id,
    )
    if row is None or not report.key.startswith(key_prefix(turn_id, row[2])):
        return None
    conversation_id, stored, expires_at, status = row
    if report in (known := read_reports(stored)):
        return None
    stored = as_json([*known[-MAX_REPORTS:], report])
    tx.execute(
        "UPDATE agents_turn SET reports = ?, trace = trace || ? WHERE id = ?",
        stored,
        step("failed" if report.failed else "reported", report.text),
        turn_id,
    )
    bounced = fail_if_undelivered(tx, turn_id, expires_at, stored)
    return conversation_id, FAILED if bounced else status, bounced


def fail_if_undelivered(tx: Transaction, turn_id: int, expires_at: float, stored: str) -> bool:
    """A report may overtake its own send, so a turn's end asks too."""
    prefix = key_prefix(turn_id, expires_at)
    for key, text, failed in read_reports(stored):
        if failed and key.startswith(prefix) and key != prefix + VOICE_TAG:
            reason = f"The platform took the reply but could not deliver it: {text}"
            changes = "reason = ?, heard = FALSE, delivery = ?"
            values = (reason, as_json(Progress(undelivered=True)), turn_id)
            return bool(moves.apply(tx, Move.BOUNCE, changes, "id = ?", *values))
    return False
