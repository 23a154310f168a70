"""Summing the ledger by minute, hour and day.

A counter holds the last `seq` that the rollups include, and moves in the transaction that adds to them, so each row is
summed once. Reports add the few rows past it.
"""

import time
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Integer,
    Subquery,
    bindparam,
    case,
    delete,
    func,
    literal_column,
    select,
    text,
    true,
    union_all,
    update,
)

from guarita.store.database import upsert
from guarita.store.tables import SUMS, counters, holds, ledger, ledger_blocks, rollups

MINUTE, HOUR, DAY = 60, 3600, 86_400
KEPT = {MINUTE: 6 * HOUR, HOUR: 8 * DAY}  # Days are kept for good: budgets are summed from them.
# Sums are also kept by key alone and by endpoint alone, so that most reports need not read every pairing of the two.
BY_KEY, BY_ENDPOINT, BY_BOTH = GRAINS = 1, 2, 3
BLOCK = 1024  # Ledger rows to an entry of `ledger_blocks`.
CHUNK = 2000  # Rows to a transaction, which on SQLite holds other writers back.
MICRO = 10**6


def number(value: int) -> ColumnElement[int]:
    """Written into the SQL: PostgreSQL cannot group by an expression that has a parameter."""
    return literal_column(str(value), Integer)


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return case((condition, number(1)), else_=number(0))


_cost = func.coalesce(ledger.c.cost, number(0))
# What one ledger row adds to each sum.
SHARES: dict[str, ColumnElement[Any]] = {
    "requests": number(1),
    "errors": _count(ledger.c.status >= number(400)),
    "unpriced": _count(ledger.c.cost.is_(None)),
    "cost_micros": _cost // number(MICRO),
    "cost_picos": _cost % number(MICRO),
    "timed": _count(ledger.c.latency_ms.is_not(None)),
    "latency_ms": func.coalesce(ledger.c.latency_ms, number(0)),
}
SHARES |= {name: ledger.c[name] for name in SUMS if name not in SHARES}

MARK = select(counters.c.value).where(counters.c.name == "rollups")
LAST = select(func.max(ledger.c.seq))
# The upper bound tells PostgreSQL's planner that the rows are few.
NOT_ROLLED_UP = (ledger.c.seq > MARK.scalar_subquery()) & (ledger.c.seq <= LAST.correlate(None).scalar_subquery())

_RANGE = ledger.c.seq.between(bindparam("first"), bindparam("last"))
_NEXT = select(func.min(ledger.c.seq)).where(ledger.c.seq > bindparam("mark"))
_MOVE = update(counters).where(counters.c.name == "rollups")
_FREE = delete(holds).where(holds.c.id.in_(select(ledger.c.id).where(_RANGE)))
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'guarita_ledger'::regclass AND mode = 'RowExclusiveLock'"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
_additions: dict[str, tuple[Executable, Executable]] = {}  # By dialect.


def roll_up(conn: Connection) -> bool:
    """Sums the next chunk of the ledger, and returns whether there is more."""
    mark = conn.scalar(MARK.with_for_update(skip_locked=True))
    if mark is None or (newest := conn.scalar(LAST) or 0) <= mark or not _earlier_rows_landed(conn):
        return False
    first = conn.scalar(_NEXT, {"mark": mark}) or newest
    span = {"first": first, "last": min(newest, first + CHUNK)}
    if conn.dialect.name not in _additions:
        _additions[conn.dialect.name] = _add(conn, _RANGE, 1), _index(conn)
    for statement in (*_additions[conn.dialect.name], _FREE):
        conn.execute(statement, span)
    conn.execute(_MOVE, {"value": span["last"]})
    return bool(span["last"] < newest)


def withdraw(conn: Connection, ids: list[str]) -> None:
    """Takes rows out of the ledger and its sums."""
    mark = conn.execute(MARK.with_for_update()).scalar_one()
    conn.execute(_add(conn, ledger.c.id.in_(ids) & (ledger.c.seq <= mark), -1))
    conn.execute(delete(ledger).where(ledger.c.id.in_(ids)))
    _lower_mark(conn, mark)


def forget_rows(conn: Connection, before: float) -> bool:
    """Deletes a chunk of old rows, leaving their sums, and returns whether there may be more."""
    mark = conn.execute(MARK.with_for_update()).scalar_one()
    first = conn.scalar(_NEXT, {"mark": 0}) or mark
    old = delete(ledger).where(ledger.c.seq.between(first, min(mark, first + CHUNK)), ledger.c.ended < before)
    deleted = conn.execute(old).rowcount
    conn.execute(delete(ledger_blocks).where(ledger_blocks.c.block < first // BLOCK))
    _lower_mark(conn, mark)
    return deleted > 0


def forget_fine_sums(conn: Connection) -> bool:
    for step, kept in KEPT.items():
        old = rollups.c.start < int(time.time()) - kept - step
        conn.execute(delete(rollups).where(rollups.c.grain.in_(GRAINS), rollups.c.step == step, old))
    return False


def _lower_mark(conn: Connection, mark: int) -> None:
    """SQLite gives the numbers of its newest rows out again once they are deleted."""
    if conn.dialect.name == "sqlite":
        conn.execute(_MOVE, {"value": min(mark, conn.scalar(LAST) or 0)})


def _earlier_rows_landed(conn: Connection) -> bool:
    """PostgreSQL commits rows out of order, so this waits out the transactions that may hold a lower number.

    Each takes its lock on the table before it draws a number.
    """
    if conn.dialect.name == "sqlite":
        return True
    writers = set(conn.scalars(_WRITERS))
    for pause in (0.002, 0.01, 0.05, 0.2):
        if writers:
            time.sleep(pause)
            writers &= set(conn.scalars(_WRITERS))
    return not writers


def _add(conn: Connection, rows: ColumnElement[bool], sign: int) -> Executable:
    names = ("key_id", "model", "provider")
    groups = [(ledger.c.ended // number(MINUTE) * number(MINUTE)).label("minute"), *ledger.c[names]]
    sums = (func.sum(SHARES[name]).label(name) for name in SUMS)
    minutes = select(*groups, *sums).where(rows).group_by(*groups).subquery()
    steps, grains = _each("step", MINUTE, HOUR, DAY), _each("grain", *GRAINS)
    places = [grains.c.grain, steps.c.step, minutes.c.minute - minutes.c.minute % steps.c.step]
    for name in names:
        merged = grains.c.grain == number(BY_ENDPOINT if name == "key_id" else BY_KEY)
        places.append(case((merged, literal_column("''")), else_=minutes.c[name]))
    totals = select(*places, *(func.sum(minutes.c[name]) * number(sign) for name in SUMS))
    totals = totals.select_from(minutes.join(steps, true()).join(grains, true())).group_by(*places)
    add = upsert(conn, rollups).from_select(["grain", "step", "start", *names, *SUMS], totals)
    more = {name: rollups.c[name] + add.excluded[name] for name in SUMS}
    return add.on_conflict_do_update(index_elements=list(rollups.primary_key), set_=more)


def _each(name: str, *values: int) -> Subquery:
    return union_all(*(select(number(value).label(name)) for value in values)).subquery()


def _index(conn: Connection) -> Executable:
    kinds = select(ledger.c.seq // number(BLOCK), *ledger.c["key_id", "model", "provider"], SHARES["errors"])
    return (
        upsert(conn, ledger_blocks)
        .from_select(ledger_blocks.c.keys(), kinds.where(_RANGE).distinct())
        .on_conflict_do_nothing()
    )
