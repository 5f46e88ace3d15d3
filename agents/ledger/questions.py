"""Whether a message can be its sender's answer to a question in an earlier reply."""

import orjson

from agents.journal import Transaction
from agents.ledger.work import Work


def replies_to(tx: Transaction, work: Work, asking_id: int) -> bool:
    asking = tx.one(
        "SELECT trace, finished_at FROM agents_turn"
        " WHERE id = ? AND conversation_id = ? AND sender_id = ? AND status = 'answered'",
        asking_id,
        work.conversation_id,
        work.sender_id,
    )
    if asking is None:
        return False
    # The last step before the turn's end is the send. The end is written later, maybe much later.
    times = (orjson.loads(line)[0] for line in asking[0].split("\n")[:-1])
    if work.received_at < max(at for at in times if at <= asking[1]):
        return False
    # After a failed "no", an "ok" may be meant for the apology. Only the same words try again.
    # A later message of theirs has ended only if this one is being retried.
    return not tx.one(
        "SELECT 1 FROM agents_turn WHERE conversation_id = ? AND id > ? AND NOT pending"
        " AND (kind <> 'message' OR status = 'stopped' OR (id > ? AND sender_id = ?)"
        " OR (status IN ('failed', 'expired') AND lower(text) <> lower(?))) LIMIT 1",
        work.conversation_id,
        asking_id,
        work.id,
        work.sender_id,
        work.text,
    )
