"""`guarita db`, and how the other commands open the database."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from guarita.cli.output import print_table, printable
from guarita.config import Config, load_config
from guarita.store.database import Database
from guarita.wire.errors import SetupError

ConfigFile = Annotated[Path | None, Parameter(help="The configuration file. Without it, ./guarita.toml if it exists.")]

command = App(name="db", help="Look after the database.")


def open_database(config: Config, *, create: bool = False, migrate: bool = True) -> Database:
    """Only `create` makes a new SQLite file, so that a command run in the wrong folder says so."""
    db = Database(config.database)
    if db.is_sqlite and not create and not Path(str(db)).exists():
        raise SetupError(
            f"There is no database at {db}. Run this where `guarita serve` runs, or pass the same --config."
            " `guarita keys create NAME` starts a new one."
        )
    if migrate:
        db.migrate()
    return db


@command.command
def backup(file: Path, /, *, config: ConfigFile = None) -> None:
    """Copy the SQLite database to a new file. Servers may keep running.

    Parameters
    ----------
    file
        Where to write the copy.
    """
    from guarita.store.moving import back_up

    # Not migrated: a backup is what one takes before an upgrade.
    with open_database(load_config(config, require_keys=False), migrate=False) as db:
        back_up(db, file)
        print(printable(f"Backed {db} up to {file}."))


@command.command
def copy(url: str, /, *, config: ConfigFile = None) -> None:
    """Copy the SQLite database into an empty PostgreSQL one, and verify it. Stop the servers first.

    Parameters
    ----------
    url
        Such as postgresql://user@host/name. PGPASSWORD keeps the password out of the command line.
    """
    from guarita.store.moving import copy_to_postgres

    with open_database(load_config(config, require_keys=False)) as source, Database(url) as target:
        print_table(["TABLE", "ROWS"], copy_to_postgres(source, target).items(), right=["ROWS"])
        print(printable(f"Copied and verified. Set `database` in guarita.toml to {target}, then start the servers."))
