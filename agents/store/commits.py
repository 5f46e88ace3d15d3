"""Group commit: every write on the message path shares a transaction with its neighbours.

A batch is whatever queued while the last commit ran, so nothing waits on a timer. The statements
are plain SQL that SQLite and PostgreSQL both take, since the ORM would cost more than all the rest
of a reply.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from agents.store.transactions import Key, Postgres, Sqlite, Transaction, connect
from hermit.logs import describe
from hermit.sdk import StorageError
from hermit.threads import OneThread

log = logging.getLogger("hermit.store")

T = TypeVar("T")

MAX_BATCH = 256
MAX_SHARED_BATCH = 64
"""Where other processes may be waiting for the rows that it holds."""
_LOCK_ORDER = {int: 0, tuple: 1, str: 2}


class _Write(NamedTuple):
    key: Key
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    future: asyncio.Future[Any]


class _RolledBack(Exception):
    """Nothing of a batch was committed. Unless in an outage, some of it may still succeed."""

    def __init__(self, transaction: Transaction, error: Exception) -> None:
        self.error = error
        self.outage = transaction.is_outage(error)
        self.passing = transaction.is_passing(error)
        self.is_bug = not isinstance(error, StorageError | transaction.connection.Error)
        if not self.outage:
            transaction.connection.rollback()


class Store:
    def __init__(self) -> None:
        self.failure = ""
        """Why the database last took no write. Reads may work meanwhile; only `probe` clears it."""
        self.events: frozenset[str] = frozenset()
        """The types that some webhook takes. No other costs a statement."""
        self._is_probing = self._has_just_failed = False
        self._logged: set[tuple[object, type]] = set()
        self._queue: deque[_Write] = deque()
        self._thread = OneThread("hermit-store")
        self._loop = asyncio.get_running_loop()
        self._transaction: Sqlite | Postgres | None = None
        self._writer: asyncio.Task[None] | None = None

    def submit(self, key: Key, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Run `function(transaction, *arguments)`; the future resolves once that is committed.

        It may run twice, so it must change nothing but the database. Writes with one `key` keep
        their order. A function locks a conversation before a sender or an agent, and turns last.
        A failure of the database is a `StorageError`; any other is raised as it is.
        """
        future = self._loop.create_future()
        self._queue.append(_Write(key, function, arguments, future))
        if self._writer is None:
            self._writer = self._loop.create_task(self._drain())
        return future

    def probe(self) -> None:
        """Call it now and then. A failure is over once a write succeeds and no other has failed."""

        def ended(write: asyncio.Future[None]) -> None:
            if not (write.exception() or self._has_just_failed):
                log.info("The database takes writes again")
                self.failure = ""
            self._is_probing = self._has_just_failed = False

        if self.failure and not self._is_probing:
            self._is_probing = True
            self.submit("", _change_nothing).add_done_callback(ended)

    async def close(self) -> None:
        while self._writer:
            await self._writer
        await self._thread.run(self._disconnect)
        self._thread.close()

    async def _drain(self) -> None:
        try:
            while queue := self._queue:
                most = MAX_BATCH if isinstance(self._transaction, Sqlite) else MAX_SHARED_BATCH
                batch = [queue.popleft() for _ in range(min(len(queue), most))]
                try:
                    await self._settle(batch)
                except Exception as error:
                    await self._thread.run(self._disconnect)
                    self.failure = describe(error)
                    self._has_just_failed = True
                    if not isinstance(error, OSError) and not _is_the_databases(error):
                        self._log_once(self._drain, error)
                    # Those behind fail too, so that no message is stored ahead of an earlier one.
                    _fail([*batch, *queue], _outage(error))
                    queue.clear()
        finally:
            self._writer = None

    async def _settle(self, batch: list[_Write], again: bool = False) -> None:
        """Raises if the database cannot take any write."""
        try:
            results = await self._commit(batch)
        except _RolledBack as failure:
            if failure.outage:
                await self._thread.run(self._disconnect)
            if failure.passing and not again:
                await self._settle(batch, again=True)
            elif failure.outage:
                raise failure.error from None
            elif len(batch) == 1:
                if not failure.is_bug and not isinstance(failure.error, StorageError):
                    self._log_once(batch[0].function, failure.error)
                _fail(batch, failure.error if failure.is_bug else _outage(failure.error))
            else:
                for write in batch:
                    await self._settle([write])
        else:
            for write, result in zip(batch, results, strict=True):
                if not write.future.done():
                    write.future.set_result(result)

    async def _commit(self, batch: list[_Write]) -> list[Any]:
        if self._transaction is None:
            self._transaction = await self._thread.run(connect)
        transaction = self._transaction
        transaction.events = self.events
        if isinstance(transaction, Postgres):
            batch.sort(key=lambda write: (_LOCK_ORDER[type(write.key)], write.key))
            return await self._thread.run_urgently(_apply_and_commit, transaction, batch)
        # SQLite's statements take microseconds, and in a thread each would fight for the GIL.
        # Only waiting for the disk leaves the event loop.
        await transaction.begin()
        try:
            results = _apply(transaction, batch)
            await self._thread.run(transaction.connection.commit)
        except Exception as error:
            raise _RolledBack(transaction, error) from None
        return results

    def _log_once(self, where: object, error: Exception) -> None:
        """For what may be a bug, though callers get it as a `StorageError`."""
        if (kind := (getattr(where, "__qualname__", ""), type(error))) not in self._logged:
            self._logged.add(kind)
            log.error("A write failed, though the database is up", exc_info=error)

    def _disconnect(self) -> None:
        """Closing rolls back whatever was left open."""
        transaction, self._transaction = self._transaction, None
        if transaction:
            with suppress(Exception):
                transaction.connection.rollback()
            transaction.connection.close()


def _apply(transaction: Transaction, batch: list[_Write]) -> list[Any]:
    return [write.function(transaction, *write.arguments) for write in batch]


def _apply_and_commit(transaction: Postgres, batch: list[_Write]) -> list[Any]:
    results = None
    try:
        transaction.begin([write.key for write in batch])
        results = _apply(transaction, batch)
        transaction.connection.commit()
    except Exception as error:
        if results is not None and transaction.connection.broken:
            raise  # it may have been committed, so it must not run again
        raise _RolledBack(transaction, error) from None
    return results


def _change_nothing(tx: Transaction) -> None:
    """In two steps, since SQLite does not write a row that is as it was."""
    for change in (1, -1):
        tx.execute("UPDATE agents_installation SET revision = revision + ?", change)


def _is_the_databases(error: Exception) -> bool:
    """Told by name, so that PostgreSQL's driver is loaded only where it is used."""
    return type(error).__module__.partition(".")[0] in ("sqlite3", "psycopg")


def _outage(error: Exception) -> StorageError:
    outage = StorageError(describe(error))
    outage.__cause__ = error
    return outage


def _fail(writes: list[_Write], error: Exception) -> None:
    for write in writes:
        if not write.future.done():
            write.future.set_exception(error)
