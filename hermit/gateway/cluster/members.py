"""The SQL of members and leases. Each function runs inside one of a `Store`'s commits.

A member is dead once its row is deleted, and not merely once it has expired. So a renewal that
succeeds proves that nobody has taken over any of its work.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from agents.store.transactions import Transaction
from hermit.sdk import StorageError

ADMISSION_LOCK = 0x6865726D6974_01


class Peer(NamedTuple):
    id: str
    takes_channels: bool


def add(
    tx: Transaction, member_id: str, name: str, plugins: str, seconds: float
) -> tuple[str, list[tuple[str, str]]]:
    """Gives the key's fingerprint, and the name and plugins of each member that has others.

    The row is added only if there is no such member.
    """
    tx.execute("SELECT pg_advisory_xact_lock(?)", ADMISSION_LOCK)
    unlike = tx.all(
        "SELECT name, plugins FROM cluster_member WHERE plugins <> ? AND expires_at > now()",
        plugins,
    )
    if not unlike:
        tx.execute(
            "INSERT INTO cluster_member (id, name, plugins, takes_channels, joined_at, expires_at)"
            " VALUES (?, ?, ?, FALSE, clock_timestamp(), now() + make_interval(secs => ?))",
            member_id,
            name,
            plugins,
            seconds,
        )
    return tx.one("SELECT key_fingerprint FROM agents_installation")[0], unlike


def renew(tx: Transaction, member_id: str, takes_channels: bool, seconds: float) -> list[Peer]:
    """Also removes those that have expired. Gives the members, oldest first."""
    tx.execute(
        "UPDATE cluster_member SET takes_channels = ?,"
        " expires_at = now() + make_interval(secs => ?) WHERE id = ?",
        takes_channels,
        seconds,
        member_id,
    )
    expired = "SELECT id FROM cluster_member WHERE expires_at < now() FOR UPDATE SKIP LOCKED"
    for (dead,) in tx.all(expired):
        remove(tx, dead)
    rows = tx.all("SELECT id, takes_channels FROM cluster_member ORDER BY joined_at, id")
    return list(map(Peer._make, rows))


def remove(tx: Transaction, member_id: str) -> None:
    tx.execute("DELETE FROM cluster_member WHERE id = ?", member_id)
    tx.execute("DELETE FROM cluster_lease WHERE member_id = ?", member_id)


def ids(tx: Transaction) -> set[str]:
    return {member_id for (member_id,) in tx.all("SELECT id FROM cluster_member")}


def as_member(member_id: str, write: Callable[..., None], tx: Transaction, *values: Any) -> None:
    if not _keep_alive(tx, member_id):
        raise StorageError("This process has lost its lease.")
    write(tx, *values)


def _keep_alive(tx: Transaction, member_id: str) -> bool:
    """If it lives, nobody can remove it before the commit."""
    return bool(tx.one("SELECT 1 FROM cluster_member WHERE id = ? FOR KEY SHARE", member_id))


def exchange_leases(
    tx: Transaction, member_id: str, take: Collection[str], release: Collection[str]
) -> set[str]:
    """Release some channels and take those of the others that are free. Gives all that it has."""
    if not _keep_alive(tx, member_id):
        return set()
    tx.execute(
        "DELETE FROM cluster_lease WHERE member_id = ? AND channel = ANY (?::text[])",
        member_id,
        list(release),
    )
    tx.execute(
        "INSERT INTO cluster_lease (channel, member_id) SELECT unnest(?::text[]), ?"
        " ON CONFLICT DO NOTHING",
        sorted(take),
        member_id,
    )
    held = tx.all("SELECT channel FROM cluster_lease WHERE member_id = ?", member_id)
    return {channel_id for (channel_id,) in held}
