"""How processes divide a budget among themselves.

A lease is money that one process may spend without asking. It covers everything that the process has reserved or
spent and that the ledger does not show yet, so at all times

    the ledger's sum for the period + what the leases have yet to spend <= the budget

A lease's row is lowered only when its holder renews it. Until then, what it has spent counts twice, which errs on the
safe side. Renewals write absolute amounts, so one whose outcome is unknown can be repeated. Leases belong to no
period, and a request counts in the period in which it ends, so midnight needs no handling.
"""

import secrets
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from guarita.accounts.keys import Key, lock_key
from guarita.accounts.ledger import COLUMNS, to_row
from guarita.accounts.reports import spending
from guarita.router.generation import Attempt, Generation
from guarita.store.database import upsert
from guarita.store.tables import holders, holds, leases, ledger
from guarita.wire.money import Picos

UNLIMITED = 10**30  # For a budget that was lifted a moment ago.

_OF_KEY = select(leases).where(leases.c.key_id == bindparam("key"))
_ONE = (leases.c.key_id == bindparam("key")) & (leases.c.holder == bindparam("who"))
_SET = update(leases).where(_ONE)
_DROP = delete(leases).where(_ONE)
_ADD = insert(leases)
_WANTED = select(leases.c.key_id).where(leases.c.wanting == 1, leases.c.holder != bindparam("who"))
_BEAT = update(holders).where(holders.c.id == bindparam("who"))
_OTHERS = select(holders).where(holders.c.id != bindparam("who"))


class Standing(NamedTuple):
    """A key's money, as one holder finds it."""

    key: Key
    left: Picos  # Not in the ledger.
    leased: Picos  # To others.
    others: int
    contested: bool  # Another holder is waiting for money.
    has_row: bool


class Pulse(NamedTuple):
    holder: str
    beat: int


def read_standing(conn: Connection, key_id: str, holder: str) -> Standing:
    key = lock_key(conn, key_id)
    rows = conn.execute(_OF_KEY, {"key": key_id}).all()
    others = [row for row in rows if row.holder != holder]
    left = spending(conn, key_id)[key_id].left(key)
    return Standing(
        key,
        UNLIMITED if left is None else left,
        sum(row.amount for row in others),
        len(others),
        any(row.wanting for row in others),
        len(others) < len(rows),
    )


def write_lease(conn: Connection, standing: Standing, holder: str, amount: Picos, wanting: bool) -> None:
    which = {"key": standing.key.id, "who": holder}
    values = {"amount": amount, "wanting": int(wanting)}
    if not amount and not wanting:
        conn.execute(_DROP, which)
        return
    _beat(conn, holder)
    if standing.has_row:
        conn.execute(_SET, which | values)
    else:
        conn.execute(_ADD, {"key_id": standing.key.id, "holder": holder, **values})


def check_in(conn: Connection, holder: str, has_leases: bool) -> tuple[list[Pulse], set[str]]:
    """Shows that the holder is alive. Returns the other holders, and the keys for whose money they are waiting."""
    if has_leases:
        _beat(conn, holder)
    others = [Pulse(*row) for row in conn.execute(_OTHERS, {"who": holder})]
    return others, set(conn.scalars(_WANTED, {"who": holder}) if others and has_leases else ())


def check_out(conn: Connection, holder: str) -> None:
    conn.execute(delete(holders).where(holders.c.id == holder, ~exists().where(leases.c.holder == holder)))


def reap(conn: Connection, silent: Pulse) -> int | None:
    """Ends one lease of a dead holder: the worst case of each request in flight is charged, and the rest released.

    Returns how many were charged, or None once there is nothing more to reap.
    """
    key_id = conn.scalar(select(leases.c.key_id).where(leases.c.holder == silent.holder).limit(1))
    if key_id:
        lock_key(conn, key_id)
    if conn.scalar(select(holders.c.beat).where(holders.c.id == silent.holder).with_for_update()) != silent.beat:
        return None
    if not key_id:
        check_out(conn, silent.holder)
        return None
    conn.execute(_DROP, {"key": key_id, "who": silent.holder})
    unrecorded = select(holds).where(
        holds.c.key_id == key_id, holds.c.holder == silent.holder, ~exists().where(ledger.c.id == holds.c.id)
    )
    rows = []
    for hold in conn.execute(unrecorded):
        attempt = Attempt(hold.endpoint, hold.model, hold.provider, error="server", cost=hold.amount, estimated=True)
        generation = Generation(hold.id, hold.created, hold.model, False, hold.provider, 500, "server")
        generation.cost, generation.estimated, generation.attempts = hold.amount, True, [attempt]
        rows.append(dict(zip(COLUMNS, to_row(key_id, generation), strict=True)))
    if rows:
        conn.execute(upsert(conn, ledger).on_conflict_do_nothing(), rows)
    return len(rows)


def _beat(conn: Connection, holder: str) -> None:
    beat = secrets.randbits(62)
    if not conn.execute(_BEAT, {"who": holder, "beat": beat}).rowcount:
        conn.execute(upsert(conn, holders).on_conflict_do_nothing(), {"id": holder, "beat": beat})
