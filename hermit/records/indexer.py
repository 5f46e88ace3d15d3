"""Keeps entries and tallies in step with turns, in short transactions and quiet moments."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Case, F, Max, Q, TextField, Value, When
from django.db.models.functions import Left

from agents.models import Turn
from agents.states import FAILURES, Status
from agents.store.arrivals import REPLY_LIFETIME
from hermit.gateway.bus import Bus, Payload
from hermit.gateway.node import Node
from hermit.gateway.tasks import Tasks
from hermit.orm import run_orm
from hermit.records.models import EVERY_AGENT, HOUR, Entry, Tally
from hermit.records.words import words

TICK_SECONDS = 1.0
LONGEST_DELAY = 30.0
REST_SECONDS = 0.02
BUSY_REST_FACTOR = 5
"""While messages come, it rests this many times as long as a batch took: replies come first."""
BATCH_TURNS = 100
BATCH_CHARACTERS = 200_000
INDEXED_CHARACTERS = 20_000
LOOK_BACK = 1000
"""Turns can commit out of order, and change after they end, so the last ones are compared again."""


class _Row(NamedTuple):
    """An `Entry`. Making and saving models would take most of the indexer's time."""

    turn_id: int
    agent: str
    channel: str
    status: str
    at: float
    seconds: float | None
    words: str


class Indexer:
    def __init__(self, tasks: Tasks, bus: Bus, node: Node) -> None:
        self._bus, self._node = bus, node
        self._busy = False
        self._behind = True
        self._passed = math.inf
        """The newest turn that has an entry."""
        self._ended: set[int] = set()
        """Turns that ended after they were passed: those that were retried, or waited long."""
        self._ran_at = time.monotonic()
        bus.subscribe("turn", self._heard)
        tasks.every(TICK_SECONDS, self._tick, "indexer")

    def _heard(self, payload: Payload) -> None:
        self._busy = self._behind = True
        if payload["done"] and payload["id"] <= self._passed and self._node.is_leader:
            self._ended.add(payload["id"])

    async def _tick(self) -> None:
        busy, self._busy = self._busy, False
        overdue = time.monotonic() - self._ran_at > LONGEST_DELAY
        if not (self._node.is_leader and (overdue or (self._behind and not busy))):
            return
        self._behind = False
        while self._node.is_leader:
            self._passed = await run_orm(_newest)
            if not await self._batch(Q(id__gt=self._passed - LOOK_BACK)):
                break
        while self._ended:
            ids = [self._ended.pop() for _ in range(min(len(self._ended), LOOK_BACK))]
            try:
                while await self._batch(Q(id__in=ids)):
                    pass
            except Exception:
                self._ended.update(ids)
                raise
        self._ran_at = time.monotonic()

    async def _batch(self, among: Q) -> bool:
        """Whether it was full, so that more may be left."""
        began, self._busy = time.monotonic(), False
        entries, is_full = await run_orm(_outdated, among)
        if entries:
            self._passed = max(self._passed, *entries)
            await run_orm(_store, entries)
            self._bus.publish("records")
            await asyncio.sleep(
                REST_SECONDS + self._busy * BUSY_REST_FACTOR * (time.monotonic() - began)
            )
        return is_full


def _newest() -> int:
    return Entry.objects.aggregate(id=Max("turn"))["id"] or 0


def _outdated(among: Q) -> tuple[dict[int, _Row], bool]:
    outdated = Q(entry=None) | Q(status__lt=F("entry__status")) | Q(status__gt=F("entry__status"))
    rows = (
        Turn.objects.filter(among, outdated)
        .order_by("id")
        .values_list(
            *("id", "agent_id", "channel_id", "status", "kind"),
            *("received_at", "expires_at", "finished_at", "sender_id", "sender_name"),
            *(Left("text", INDEXED_CHARACTERS), Left("reply", INDEXED_CHARACTERS)),
            Case(
                When(conversation__is_group=True, then="conversation__title"),
                default=Value(""),
                output_field=TextField(),
            ),
        )
    )
    entries, size = {}, 0
    for turn_id, agent, channel, status, kind, at, expiry, end, *texts in rows[:BATCH_TURNS]:
        seconds, found = None, words(" ".join(texts))
        if status == Status.ANSWERED and kind == Turn.Kind.MESSAGE and end:
            # A retry renews the expiry, so this leaves out the wait for an operator.
            seconds = max(end - (expiry - REPLY_LIFETIME), 0)
        entries[turn_id] = _Row(turn_id, agent, channel, status, at, seconds, found)
        if (size := size + len(found)) > BATCH_CHARACTERS:
            return entries, True
    return entries, len(entries) == BATCH_TURNS


def _store(entries: dict[int, _Row]) -> None:
    with transaction.atomic():
        _keep_from_erasure([*entries])
        alive = dict(Turn.objects.filter(id__in=entries).values_list("id", "entry"))
        added = [entry for entry in entries.values() if entry.turn_id in alive]
        replaced = Entry.objects.filter(turn__in=[*filter(None, alive.values())])
        _count(added, list(replaced.defer("words")))
        replaced.delete()
        _insert(Entry._meta.db_table, _Row._fields, added)


def _keep_from_erasure(turn_ids: list[int]) -> None:
    """Until the commit. It locks in `erase_turns`'s order, and holds up no change to a turn."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT FROM agents_turn WHERE id = ANY (%s) ORDER BY id FOR KEY SHARE", [turn_ids]
            )


def forget_words(turn_ids: list[int]) -> None:
    """Their entries stay, and so do the counts. The full-text table follows no update."""
    rows = Entry.objects.filter(turn__in=turn_ids)
    entries = list(rows)
    rows.delete()
    for entry in entries:
        entry.words = ""
    Entry.objects.bulk_create(entries)


def _count(added: Iterable[_Row], removed: Iterable[Entry]) -> None:
    sums: defaultdict[tuple[str, int], list[float]] = defaultdict(lambda: [0, 0, 0, 0])
    for sign, entries in ((1, added), (-1, removed)):
        for entry in entries:
            for agent in (entry.agent, EVERY_AGENT):
                row = sums[agent, int(entry.at // HOUR * HOUR)]
                row[0] += sign
                row[1] += sign * (entry.status in FAILURES)
                row[2] += sign * (entry.seconds is not None)
                row[3] += sign * (entry.seconds or 0)
    counts = ("messages", "failed", "answered", "seconds")
    _insert(
        f"{Tally._meta.db_table} AS t",
        ("agent", "start", *counts),
        [(*key, *row) for key, row in sorted(sums.items())],
        "ON CONFLICT (agent, start) DO UPDATE SET "
        + ", ".join(f"{name} = t.{name} + excluded.{name}" for name in counts),
    )


def _insert(
    table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], ending: str = ""
) -> None:
    """In one statement, since SQLite writes its full-text table out after each."""
    if rows:
        marks = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {table} ({', '.join(columns)}) VALUES {marks} {ending}",
                [value for row in rows for value in row],
            )
