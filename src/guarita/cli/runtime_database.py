"""Finding the database of an application that uses the runtime."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from guarita.store.database import Database
from guarita.wire.errors import SetupError

Url = Annotated[str | None, Parameter(help="The URL given to `Agent(database=...)`. It overrides the configuration.")]
ConfigFile = Annotated[Path | None, Parameter(help="A guarita.toml that names the database.")]
Json = Annotated[bool, Parameter(name="--json", negative=(), show_default=False, help="Print JSON.")]
Limit = Annotated[int, Parameter(help="The most to list.", validator=lambda _, limit: _check_limit(limit))]


def open_database(url: str | None, config: Path | None) -> Database:
    if url is None:
        from guarita.config import load_config

        url = load_config(config, require_keys=False).database
    database = Database(url)
    # An empty list from a new file would hide a mistyped path, and with it an unknown effect.
    if database.is_sqlite and not Path(str(database)).is_file():
        raise SetupError(f"There is no database at {database}. Pass the application's own with --database URL.")
    database.migrate()
    return database


def _check_limit(limit: int) -> None:
    if not 0 < limit <= 100_000:
        raise ValueError("It must be from 1 to 100000.")
