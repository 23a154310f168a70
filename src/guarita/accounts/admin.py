"""The admin token. It opens the admin API, the metrics and the console, and cannot call a model."""

import time

from sqlalchemy import Connection, delete, insert, select

from guarita.accounts.keys import hash_token, insert_key, new_token, next_version
from guarita.store.database import Database
from guarita.store.tables import admin_tokens, keys

ADMIN_PREFIX = "guarita-admin-"


def first_run(db: Database) -> tuple[str | None, str | None]:
    """Returns `(api_key, admin_token)`: each is made, once, only where the database has never had one."""
    with db.transaction(durable=True) as conn:
        next_version(conn)  # Servers that start together take turns.
        key = None if conn.scalar(select(keys.c.id).limit(1)) else insert_key(conn, "first", {})
        return key, None if admin_hash(conn) else _replace(conn)


def replace_admin_token(db: Database) -> str:
    with db.transaction(durable=True) as conn:
        next_version(conn)
        return _replace(conn)


def admin_hash(conn: Connection) -> str | None:
    found: str | None = conn.scalar(select(admin_tokens.c.hash))
    return found


def _replace(conn: Connection) -> str:
    token = new_token(ADMIN_PREFIX)
    conn.execute(delete(admin_tokens))
    conn.execute(insert(admin_tokens).values(hash=hash_token(token), created=time.time()))
    return token
