"""The standing of those whose earlier words a turn would pass on."""

from agents.store.arrivals import sender_statuses
from agents.store.transactions import Transaction


def statuses(
    tx: Transaction,
    channel_id: str,
    people: list[str],
    group_id: str | None,
    bots: dict[str, str],
    now: float,
) -> tuple[dict[str, str], str | None]:
    """Of the people by id, and of the group.

    `bots` has names by id. A bot's own messages list no sender, so it is listed here, where an
    operator first has reason to approve or block it.
    """
    for bot_id, name in sorted(bots.items()):
        tx.execute(
            "INSERT INTO agents_sender"
            " (channel_id, kind, channel_user_id, display_name, status, last_seen_at)"
            " VALUES (?, 'person', ?, ?, 'pending', ?)"
            " ON CONFLICT (channel_id, kind, channel_user_id) DO NOTHING",
            *(channel_id, bot_id, name, now),
        )
    found = sender_statuses(tx, channel_id, "person", people)
    if group_id is None:
        return found, None
    return found, sender_statuses(tx, channel_id, "group", [group_id]).get(group_id)
