"""The one way to the database, from threads and from event loops."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self, TypeVar

from sqlalchemy import Connection, Delete, Insert, Update
from sqlalchemy.exc import DBAPIError

from guarita.store.commits import Committer, Prepared, Step
from guarita.store.engines import DatabaseUnavailable, describe, make_engine, parse_url, unavailable, upsert
from guarita.store.forks import ForkAware, using_sqlite
from guarita.store.schema import migrate

__all__ = ["Database", "DatabaseUnavailable", "Prepared", "upsert"]

T = TypeVar("T")


class Database(ForkAware):
    """SQLite or PostgreSQL. Nothing connects until it is used.

    Every commit survives the death of the process. One that is `durable` survives a power cut too, as all do on
    PostgreSQL. Any method raises `DatabaseUnavailable` while the database is down, locked or full.
    """

    def __init__(self, url: str) -> None:
        self.url = parse_url(url)
        self.engine = make_engine(self.url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self._in_use = using_sqlite if self.is_sqlite else nullcontext
        super().__init__()

    def start_afresh(self) -> None:
        self.engine.dispose(close=False)  # Closing a parent's connection would end its session.
        # Apart, so that slow reads never keep a write waiting. SQLite takes one writer at a time.
        self._writers = ThreadPoolExecutor(1 if self.is_sqlite else 4, "guarita-write")
        self._readers = ThreadPoolExecutor(4, "guarita-read")
        self._committers: dict[asyncio.AbstractEventLoop, Committer] = {}
        self._lock = threading.Lock()

    def before_fork(self) -> None:
        if self.is_sqlite:
            for committer in list(self._committers.values()):
                committer.disconnect()
            self.engine.dispose()

    def __str__(self) -> str:
        """The file, or the URL without its password."""
        return describe(self.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def migrate(self) -> None:
        """Brings the tables up to date. Any number of processes may call it at once."""
        migrate(self)

    def transaction(self, *, durable: bool = False) -> AbstractContextManager[Connection]:
        """A write transaction. SQLite runs them one at a time; on PostgreSQL, lock the rows that you rely on."""
        return self._begin(write=True, durable=durable)

    def snapshot(self) -> AbstractContextManager[Connection]:
        """A read transaction, all of whose statements see the same moment."""
        return self._begin(write=False, durable=False)

    async def run(self, work: Callable[[Connection], T], *, durable: bool = False) -> T:
        """Runs `work` in a `transaction` off the loop. It runs to its end even if the caller is cancelled."""
        done = asyncio.wrap_future(self._writers.submit(_within, self.transaction(durable=durable), work))
        return await asyncio.shield(done)

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Runs `work` in a `snapshot` off the loop."""
        return await asyncio.wrap_future(self._readers.submit(_within, self.snapshot(), work))

    def prepare(self, statement: Insert | Update | Delete, *names: str) -> Prepared:
        """Compiles a statement for `write`, whose rows are then tuples of values for `names`.

        A name is a column to insert or set, or a `bindparam`. Values go to the driver as they are: str, bytes, int,
        float, bool or None.
        """
        if isinstance(statement, Insert):
            statement = statement.inline()
        columns = [name for name in names if name in statement.table.c]
        compiled: Any = statement.compile(self.engine, column_keys=columns)
        order = tuple(compiled.positiontup)
        if order == names:
            return Prepared(str(compiled), None)
        constants = [name for name in order if name not in names]
        if missing := [name for name in constants if compiled.binds[name].required]:
            raise TypeError(f"The statement also needs {', '.join(missing)}.")
        values = [compiled.params[name] for name in constants]
        places = [[*names, *constants].index(name) for name in order]

        def arrange(row: Sequence[Any]) -> list[Any]:
            row = (*row, *values)
            return [row[place] for place in places]

        return Prepared(str(compiled), arrange)

    def write(self, *steps: Step, durable: bool = False) -> "asyncio.Future[None]":
        """Commits each `(prepared, row)`, all or none, in a transaction shared with other callers.

        Writes land in the order of the calls, whether or not anyone still awaits them. One that the database refuses
        raises SQLAlchemy's error, such as `IntegrityError`, for its own caller alone.
        """
        loop = asyncio.get_running_loop()
        return (self._committers.get(loop) or self._add_committer(loop)).add(steps, durable)

    def close(self) -> None:
        """Finishes the writes already asked for."""
        with self._lock:
            while self._committers:
                self._committers.popitem()[1].close()
        self._writers.shutdown()
        self._readers.shutdown(cancel_futures=True)
        with self._in_use():
            self.engine.dispose()

    def _add_committer(self, loop: asyncio.AbstractEventLoop) -> Committer:
        with self._lock:
            for ended in [other for other in self._committers if other.is_closed()]:
                self._committers.pop(ended).close()
            self._committers[loop] = Committer(self.engine, self.url, loop)
            return self._committers[loop]

    @contextmanager
    def _begin(self, *, write: bool, durable: bool) -> Iterator[Connection]:
        try:
            with self._in_use(), self.engine.begin() as conn:
                if self.is_sqlite:
                    driver: Any = conn.connection.driver_connection
                    if write and conn.info.get("durable", False) != durable:
                        conn.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                        conn.info["durable"] = durable
                    # A writer that began as a reader would fail, not wait, when it met another.
                    driver.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                elif not write:
                    conn.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                yield conn
        except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            if down := unavailable(error, self.url):
                raise down from None
            raise


def _within(transaction: AbstractContextManager[Connection], work: Callable[[Connection], T]) -> T:
    with transaction as conn:
        return work(conn)
