"""What differs between SQLite and PostgreSQL: addresses, connections and the errors that mean "not now"."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from guarita.wire.errors import SetupError

LOCK_WAIT = 10  # Seconds. Guarita's own transactions take milliseconds.
_EXAMPLES = "Write sqlite:///guarita.db, sqlite:////absolute/path.db or postgresql://user:password@host/name."
# Without these, a peer that vanishes holds a thread here, or its locks there, for hours.
_LIBPQ = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}
# Compiling a report's sums would take longer than running them.
_SESSION = (
    f"SET lock_timeout = '{LOCK_WAIT}s'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET jit = off"
)


class DatabaseUnavailable(SetupError):
    """The database is down, locked or full. A commit that fails this way may still have happened."""


def parse_url(text: str) -> URL:
    """No error here quotes the URL, which may hold a password."""
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise SetupError(f"The database URL cannot be read. {_EXAMPLES}") from None
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        if "@" in f"{url.host}{url.database}":
            raise SetupError("The database URL has more than one `@`. In a password, write it as %40.")
        return url.set(drivername="postgresql")
    if backend != "sqlite":
        raise SetupError(f"The database must be SQLite or PostgreSQL. {_EXAMPLES}")
    if url.host or not url.database or url.database == ":memory:":
        raise SetupError(f"The SQLite URL must name a file. {_EXAMPLES}")
    return URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))


def make_engine(url: URL) -> Engine:
    # Threads bound the connections in use, so the pool need not.
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": -1}
    if url.drivername == "sqlite":
        return create_engine(url, creator=lambda: connect_sqlite(str(url.database)), **options)
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={name: value for name, value in _LIBPQ.items() if name not in url.query},
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            paramstyle="format",
            **options,
        )
    except ImportError:
        raise SetupError("PostgreSQL needs its driver. In Guarita's checkout, run: pip install '.[postgres]'") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute(_SESSION)
        connection.commit()

    return engine


def connect_sqlite(path: str, lock_wait: float = LOCK_WAIT) -> sqlite3.Connection:
    with suppress(OSError):  # SQLite reports whatever matters.
        Path(path).touch(0o600, exist_ok=False)
    connection = sqlite3.connect(path, timeout=lock_wait, isolation_level=None, check_same_thread=False)
    deadline = time.monotonic() + lock_wait
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"PRAGMA journal_size_limit = {32 * 2**20}")
            connection.execute("PRAGMA foreign_keys = ON")
            # For erasure. It must be always on, as each update of a row leaves an old copy in the free pages.
            connection.execute("PRAGMA secure_delete = ON")
            return connection
        except sqlite3.Error as error:
            # SQLite does not wait by itself when two processes switch a new file to WAL.
            if not is_busy(error) or time.monotonic() > deadline:
                connection.close()
                raise
            time.sleep(0.01)


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def unavailable(error: BaseException, url: URL) -> DatabaseUnavailable | None:
    """The error to raise in place of a driver's, where the fault is the database's and not a statement's."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    kinds = {kind.__name__ for kind in type(cause).__mro__}
    # The last two are a damaged file and a standby that was failed over to.
    if not (kinds & {"OperationalError", "InterfaceError", "ReadOnlySqlTransaction"}) and (
        type(cause) is not sqlite3.DatabaseError
    ):
        return None
    reason = str(cause).partition("\n")[0].rstrip(".")
    if url.password:
        reason = reason.replace(url.password, "***")
    advice = "that its folder exists, is writable and has room" if url.drivername == "sqlite" else "the server and URL"
    return DatabaseUnavailable(f"Cannot use the database {describe(url)}: {reason}. Check {advice}.")


def describe(url: URL) -> str:
    return str(url.database) if url.drivername == "sqlite" else url.set(query={}).render_as_string(hide_password=True)


def upsert(on: Connection | Engine, table: Table) -> sqlite.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`, which both databases spell alike."""
    if on.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]
