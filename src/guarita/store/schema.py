"""Keeping the tables at this release's version."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from guarita.wire.errors import SetupError

if TYPE_CHECKING:
    from guarita.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "guarita_version"  # An application that shares the database may use Alembic too.
_ADVISORY_LOCK = int.from_bytes(b"guarita")
_alembic = threading.Lock()  # Its context is global.


def latest_version() -> str:
    """Read from the files' names, because Alembic is slow to import and seldom needed."""
    return max(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(db: "Database") -> None:
    with db.snapshot() as conn:
        if _is_current(conn, db):
            return
    from alembic import command
    from alembic.config import Config

    with _alembic, db.transaction(durable=True) as conn:
        if not db.is_sqlite:
            conn.exec_driver_sql("SET LOCAL lock_timeout = 0")
            conn.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        if not _is_current(conn, db):
            config = Config(attributes={"connection": conn})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


def _is_current(conn: Connection, db: "Database") -> bool:
    if not inspect(conn).has_table(VERSION_TABLE):
        return False
    found: str = conn.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() or ""
    latest = latest_version()
    if found > latest:
        raise SetupError(
            f"The database {db} was last used by a newer Guarita: its schema is {found}, and this release knows up to"
            f" {latest}. Upgrade Guarita, or restore a backup made by this release."
        )
    return found == latest
