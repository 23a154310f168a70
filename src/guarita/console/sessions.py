"""Who is logged in. A session is a random cookie, of which the database keeps only a hash."""

import hmac
import time

from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from guarita.accounts.keys import hash_token, new_token
from guarita.store.console_tables import sessions
from guarita.store.tables import admin_tokens

LIFETIME = 12 * 3600

# The join ends every session at the moment that the admin token is replaced.
_OPEN = (
    select(sessions.c.hash)
    .join(admin_tokens, admin_tokens.c.hash == sessions.c.admin)
    .where(sessions.c.hash == bindparam("hash"), sessions.c.expires > bindparam("now"))
)


def begin(conn: Connection, admin_token: str) -> str:
    """Returns the cookie. The caller has checked the token."""
    cookie, now = new_token(""), time.time()
    conn.execute(
        delete(sessions).where(or_(sessions.c.expires < now, sessions.c.admin.not_in(select(admin_tokens.c.hash))))
    )
    conn.execute(
        insert(sessions).values(hash=hash_token(cookie), admin=hash_token(admin_token), expires=now + LIFETIME)
    )
    return cookie


def is_open(conn: Connection, cookie: str) -> bool:
    return conn.scalar(_OPEN, {"hash": hash_token(cookie), "now": time.time()}) is not None


def end(conn: Connection, cookie: str) -> None:
    conn.execute(delete(sessions).where(sessions.c.hash == hash_token(cookie)))


def form_token(cookie: str) -> str:
    """What each form must send back. Another site cannot work it out, and it does not give the cookie away."""
    return hmac.digest(cookie.encode(errors="replace"), b"guarita console form", "sha256").hex()
