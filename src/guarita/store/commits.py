"""Group commits: the writes that a few turns of the event loop ask for share a transaction.

SQLite commits on the loop itself. That only copies pages to the operating system, which costs a fraction of a
hand-off to a thread. Whatever may wait (for a lock, the disk or the network) goes to a thread, one batch at a time,
so writes land in the order in which they were asked for.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import URL, Engine
from sqlalchemy.exc import DBAPIError

from guarita.store.engines import LOCK_WAIT, connect_sqlite, unavailable
from guarita.store.forks import using_sqlite

# A commit adds about three pages to SQLite's log, so this keeps the log to some megabytes.
COMMITS_PER_CHECKPOINT = 1000
# Under load, a write lets others join it for this long. The loop never sleeps for it, and a lone caller never waits.
GATHER_TURNS, GATHER_SECONDS = 4, 0.002


class Prepared(NamedTuple):
    sql: str
    arrange: Callable[[Sequence[Any]], Sequence[Any]] | None  # From the caller's order of values to the driver's.


Step = tuple[Prepared, Sequence[Any]]
Write = tuple[tuple[Step, ...], "asyncio.Future[None]"]

_statement = itemgetter(0)


class Committer:
    """Serves one thread's event loop."""

    def __init__(self, engine: Engine, url: URL, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._engine = engine
        self._url = url
        self._sqlite = url.drivername == "sqlite"
        self._thread = ThreadPoolExecutor(1, "guarita-commit")
        self._connection: Any = None  # The driver's own. The loop and the thread take turns with it.
        self._waiting: list[Write] = []
        self._durable = False
        self._busy = False
        self._crowded = False
        self._commits = 0

    def add(self, steps: tuple[Step, ...], durable: bool) -> "asyncio.Future[None]":
        future = self.loop.create_future()
        self._waiting.append((steps, future))
        if durable:
            self._durable = True
        if not self._busy:
            self._busy = True
            self.loop.call_soon(self._gather, GATHER_TURNS * self._crowded, time.monotonic() + GATHER_SECONDS)
        return future

    def close(self) -> None:
        self._thread.shutdown()
        batch, self._waiting = self._waiting, []
        if batch:
            errors = self._commit_patiently(batch, self._durable)
            with suppress(RuntimeError):  # The loop is closed, so nobody waits.
                self.loop.call_soon_threadsafe(self._finish, batch, errors)
        self.disconnect()

    def _gather(self, turns: int, until: float) -> None:
        if turns and time.monotonic() < until:
            self.loop.call_soon(self._gather, turns - 1, until)
        else:
            self._crowded = len(self._waiting) > 1
            self._flush()

    def _flush(self) -> None:
        batch, durable = self._waiting, self._durable
        self._waiting, self._durable = [], False
        if not batch:
            self._busy = False
            return
        self._commits += 1
        if self._sqlite and self._connection and not durable and self._commits < COMMITS_PER_CHECKPOINT:
            try:
                with using_sqlite():
                    self._commit_sqlite(batch)
            except Exception:
                pass  # The thread waits for the lock, or finds the row at fault.
            else:
                self._busy = False
                for _, future in batch:
                    if not future.done():
                        future.set_result(None)
                return
        self._thread.submit(self._commit_and_report, batch, durable)

    def _commit_and_report(self, batch: list[Write], durable: bool) -> None:
        errors = self._commit_patiently(batch, durable)
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self._finish, batch, errors)

    def _finish(self, batch: list[Write], errors: list[Exception | None]) -> None:
        for (_, future), error in zip(batch, errors, strict=True):
            if future.done():
                continue
            if error is None:
                future.set_result(None)
            else:
                future.set_exception(error)
        self._flush()

    def _commit_patiently(self, batch: list[Write], durable: bool) -> list[Exception | None]:
        try:
            if self._sqlite:
                with using_sqlite():
                    self._wait_for_sqlite(batch, durable)
            else:
                self._commit_postgres(batch)
        except Exception as error:
            if down := unavailable(error, self._url):
                self.disconnect()
                return [down] * len(batch)
            if len(batch) == 1:
                return [DBAPIError.instance(None, None, error, self._engine.dialect.loaded_dbapi.Error)]
            half = len(batch) // 2
            return self._commit_patiently(batch[:half], durable) + self._commit_patiently(batch[half:], durable)
        return [None] * len(batch)

    def _wait_for_sqlite(self, batch: list[Write], durable: bool) -> None:
        if self._connection is None:
            self._connection = connect_sqlite(str(self._url.database))
            self._connection.execute("PRAGMA wal_autocheckpoint = 0")  # It would wait for the disk on the loop.
        execute = self._connection.execute
        try:
            if self._commits >= COMMITS_PER_CHECKPOINT:
                self._commits = 0
                # The second pass holds other writers back, or they would keep the log from ever starting over.
                # It gives up at once on a slow reader.
                execute("PRAGMA busy_timeout = 5")
                with suppress(sqlite3.OperationalError):
                    execute("PRAGMA wal_checkpoint(PASSIVE)")
                    execute("PRAGMA wal_checkpoint(RESTART)")
            execute(f"PRAGMA busy_timeout = {LOCK_WAIT * 1000}")
            if durable:
                execute("PRAGMA synchronous = FULL")
            self._commit_sqlite(batch)
        finally:
            execute("PRAGMA busy_timeout = 0")
            if durable:
                execute("PRAGMA synchronous = NORMAL")

    def _commit_sqlite(self, batch: list[Write]) -> None:
        connection = self._connection
        if len(batch) == 1 and len(batch[0][0]) == 1:
            (sql, arrange), row = batch[0][0][0]
            connection.execute(sql, arrange(row) if arrange else row)
            return
        connection.execute("BEGIN IMMEDIATE")
        try:
            _execute(connection, batch)
            connection.execute("COMMIT")
        except BaseException:
            connection.rollback()
            raise

    def _commit_postgres(self, batch: list[Write]) -> None:
        reused = self._connection is not None
        if not reused:
            pooled = self._engine.raw_connection()
            self._connection = pooled.driver_connection
            pooled.detach()
        try:
            with self._connection.cursor() as cursor:
                _execute(cursor, batch)
        except Exception:
            if reused and self._connection.broken:  # It died while idle, and nothing was committed.
                self.disconnect()
                return self._commit_postgres(batch)
            self._connection.rollback()
            raise
        self._connection.commit()
        return None

    def disconnect(self) -> None:
        if self._connection is not None:
            with using_sqlite() if self._sqlite else nullcontext():
                connection, self._connection = self._connection, None
                if connection is not None:  # Else a fork has just closed it.
                    connection.close()


def _execute(cursor: Any, batch: list[Write]) -> None:
    for (sql, arrange), alike in groupby([step for steps, _ in batch for step in steps], _statement):
        rows = [row for _, row in alike]
        cursor.executemany(sql, map(arrange, rows) if arrange else rows)
