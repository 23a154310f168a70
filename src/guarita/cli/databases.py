"""How commands open a database. A missing SQLite file is an error: an empty list would hide a mistyped path."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import inspect

from guarita.store.database import Database
from guarita.store.schema import VERSION_TABLE
from guarita.wire.errors import SetupError

if TYPE_CHECKING:
    from guarita.config import Config


def gateway_database(config: "Config", *, create: bool = False, migrate: bool = True) -> Database:
    db = Database(config.database)
    if not create:
        advice = "Run this where `guarita serve` runs, or pass the same --config."
        _require(db, f"{advice} `guarita keys create NAME` starts a new one.")
    if migrate:
        db.migrate()
    return db


def runtime_database(url: str | None, config: Path | None) -> Database:
    """That of an application which uses an `Agent` or a `Toolbox`."""
    if url is None:
        from guarita.config import load_config

        url = load_config(config, require_keys=False).database
    db = Database(url)
    advice = "Pass the application's own with --database URL."
    _require(db, advice)
    with db.snapshot() as conn:
        ours = inspect(conn).has_table(VERSION_TABLE)
    if not ours:  # Migrating would plant tables in somebody else's database.
        db.close()
        raise SetupError(f"Guarita has kept nothing in {db}. {advice}")
    db.migrate()
    return db


def _require(db: Database, advice: str) -> None:
    if db.is_sqlite and not Path(str(db)).is_file():
        raise SetupError(f"There is no database at {db}. {advice}")
