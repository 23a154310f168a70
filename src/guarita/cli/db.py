"""`guarita db`."""

from pathlib import Path

from cyclopts import App

from guarita.cli.databases import gateway_database
from guarita.cli.options import ConfigFile
from guarita.cli.output import print_table, printable
from guarita.config import load_config
from guarita.store.database import Database

command = App(name="db", help="Look after the database.")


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
    with gateway_database(load_config(config, require_keys=False), migrate=False) as db:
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

    with gateway_database(load_config(config, require_keys=False)) as source, Database(url) as target:
        print_table(["TABLE", "ROWS"], copy_to_postgres(source, target).items(), right=["ROWS"])
        print(printable(f"Copied and verified. Set `database` in guarita.toml to {target}, then start the servers."))
