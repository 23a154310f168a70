"""Backing a SQLite database up, and moving one to PostgreSQL."""

import hashlib
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, delete, func, literal, select

from guarita.store import runtime_tables  # noqa: F401 (it adds its tables to the metadata)
from guarita.store.database import Database
from guarita.store.tables import counters, metadata
from guarita.wire.errors import SetupError

_encode = msgspec.json.Encoder().encode


def back_up(db: Database, to: Path) -> None:
    """A copy of one moment, safe to take while servers run. The file appears only once it is whole."""
    if not db.is_sqlite:
        raise SetupError("This command backs up SQLite. For PostgreSQL, use pg_dump or your provider's backups.")
    if to.exists():
        raise SetupError(f"{to} already exists. Name a new file.")
    try:
        with tempfile.TemporaryDirectory(dir=to.parent) as folder, db.snapshot() as conn:
            draft = Path(folder, to.name)
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as copy:
                source: Any = conn.connection.driver_connection
                try:
                    source.backup(copy)
                except sqlite3.Error as error:
                    raise SetupError(f"Cannot back {db} up to {to}: {error}.") from None
            draft.rename(to)
    except OSError as error:
        raise SetupError(f"Cannot write {to}: {error.strerror}.") from None


def copy_to_postgres(source: Database, target: Database) -> dict[str, int]:
    """Copies every table of Guarita's, reads each back and compares, all or nothing. Returns the rows in each."""
    if not source.is_sqlite or target.is_sqlite:
        raise SetupError(f"This command copies from SQLite to PostgreSQL, not from {source} to {target}.")
    source.migrate()
    target.migrate()
    copied = {}
    # The write lock keeps a server that is still running from adding rows that would be left behind.
    with source.transaction() as old, target.transaction() as new:
        new.exec_driver_sql(f"LOCK TABLE {', '.join(metadata.tables)} IN EXCLUSIVE MODE")
        for table in metadata.sorted_tables:
            if table is not counters and new.scalar(select(literal(1)).select_from(table).limit(1)):
                raise SetupError(f"{target} already has rows in {table.name}. Copy into an empty database.")
        new.execute(delete(counters))
        for table in metadata.sorted_tables:
            _copy(table, old, new)
            copied[table.name], _ = digest = _digest(table, old)
            if digest != _digest(table, new):
                raise SetupError(f"{table.name} read back differently from {target}, so nothing was copied.")
    return copied


def _copy(table: Table, old: Connection, new: Connection) -> None:
    names = ", ".join(f'"{column.name}"' for column in table.c)
    driver: Any = new.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
            for row in old.exec_driver_sql(f"SELECT {names} FROM {table.name}"):
                copy.write_row(row)
    except driver.DataError as error:
        reason = str(error).partition("\n")[0]
        raise SetupError(f"PostgreSQL refused a row of {table.name}, so nothing was copied: {reason}") from None
    if (serial := table.autoincrement_column) is not None:
        new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, serial.name), func.max(serial))))
    new.exec_driver_sql(f"ANALYZE {table.name}")


def _digest(table: Table, conn: Connection) -> tuple[int, int]:
    """A sum of hashes, because the two databases sort text differently."""
    count = total = 0
    for row in conn.execute(select(table).execution_options(yield_per=2000)):
        count += 1
        total += int.from_bytes(hashlib.sha256(_encode(tuple(row))).digest())
    return count, total
