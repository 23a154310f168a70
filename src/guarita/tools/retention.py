"""Deleting what has expired, and what a person asks to have erased."""

import time

from sqlalchemy import Connection, delete, select

from guarita.store import runtime_tables as tables
from guarita.tools import confirmations, effects
from guarita.tools.context import Principal
from guarita.tools.records import DAY, Erasure, redacted

_BATCH = 500  # Small enough that other writers hardly wait.


def sweep(conn: Connection) -> bool:
    """Deletes one batch of expired records, and says whether there may be more."""
    now, asked = time.time(), tables.confirmations
    could_run = asked.c.state.in_(["waiting", "confirmed"])
    lapsed = select(asked.c.id).where(could_run, asked.c.expires < now).limit(_BATCH)
    counts = [len(ids := conn.scalars(lapsed).all())]
    for confirmation_id in ids:
        confirmations.drop_arguments(conn, confirmation_id)
    for table in (tables.runs, asked, tables.effects):
        expired = select(table.c.id).where(table.c.keep_until < now).limit(_BATCH)
        counts.append(conn.execute(delete(table).where(table.c.id.in_(expired))).rowcount)
    conn.execute(delete(tables.turns).where(tables.turns.c.lease_until < now - DAY))
    return _BATCH in counts


def erase(conn: Connection, person: Principal) -> Erasure:
    runs, asked = tables.runs, tables.confirmations
    # In the order in which an attempt locks them.
    theirs = effects.erase(conn, person.tenant, person.id)
    deleted = [
        conn.execute(delete(table).where(table.c.principal == person.id, table.c.tenant == person.tenant)).rowcount
        for table in (runs, asked)
    ]
    unsettled = tuple(redacted(effect) for effect in theirs if effect.is_open)
    return Erasure(deleted[0], deleted[1], len(theirs) - len(unsettled), unsettled)


def export(conn: Connection, person: Principal) -> dict[str, list[str]]:
    """The person's confirmations and effects, each as JSON."""
    return {
        name: list(
            conn.scalars(
                select(table.c.record)
                .where(table.c.principal == person.id, table.c.tenant == person.tenant)
                .order_by(table.c.created)
            )
        )
        for name, table in (("confirmations", tables.confirmations), ("effects", tables.effects))
    }
