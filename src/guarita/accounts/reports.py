"""Reading the ledger. Every answer is exact up to the last commit. Call these in `Database.read` or `snapshot`."""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Executable, Row, Table, bindparam, case, func, select, union_all

from guarita.accounts.keys import Key
from guarita.accounts.rollups import (
    BLOCK,
    BY_BOTH,
    BY_ENDPOINT,
    BY_KEY,
    DAY,
    MARK,
    MICRO,
    NOT_ROLLED_UP,
    SHARES,
    number,
)
from guarita.router.generation import Generation
from guarita.store.tables import SUMS, ledger, ledger_blocks, rollups
from guarita.wire.money import Picos

Dimension = Literal["start", "key_id", "model", "provider"]

_decode = msgspec.json.Decoder(Generation).decode


class Filter(NamedTuple):
    key_id: str | None = None
    model: str | None = None
    provider: str | None = None

    def on(self, table: Table) -> list[ColumnElement[bool]]:
        return [table.c[name] == value for name, value in self._asdict().items() if value is not None]


EVERYTHING = Filter()


class Totals(Struct, gc=False):
    """The sums of one group. Of its first four fields, only those that were grouped by are set."""

    start: int | None = None  # Of the minute, hour or day, in Unix time.
    key_id: str | None = None
    model: str | None = None
    provider: str | None = None
    requests: int = 0
    errors: int = 0
    estimated: int = 0  # Requests whose cost is an estimate.
    unpriced: int = 0  # Requests whose cost is unknown, and so missing from `cost`.
    cost: Picos = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    timed: int = 0  # Requests that got as far as content.
    latency_ms: int = 0  # Their sum.
    calls: int = 0
    invalid_calls: int = 0

    @property
    def mean_latency_ms(self) -> float | None:
        return self.latency_ms / self.timed if self.timed else None


class Spent(NamedTuple):
    total: Picos = 0
    daily: Picos = 0
    weekly: Picos = 0
    monthly: Picos = 0

    def left(self, key: Key) -> Picos | None:
        return None if key.budget is None else max(0, key.budget - int(getattr(self, key.period)))


class Entry(NamedTuple):
    seq: int  # Pass the last one as `before` for the next page.
    key_id: str
    generation: Generation


def totals(
    conn: Connection,
    by: Sequence[Dimension] = (),
    where: Filter = EVERYTHING,
    *,
    step: int = DAY,
    since: float = 0,
    until: float = 2**40,
) -> list[Totals]:
    """Sums over each whole `step` that has a moment in `since <= t < until`, in the order of `by`.

    The step is a MINUTE, an HOUR or a DAY; `rollups.KEPT` says how far back the first two go. Groups without
    requests are left out.
    """
    first = int(since) // step * step
    needed = {*by, *(name for name, value in where._asdict().items() if value is not None)} - {"start"}
    grain = BY_ENDPOINT if "key_id" not in needed else BY_KEY if len(needed) == 1 else BY_BOTH
    parts = []
    for table, start, shares, rows in (
        (rollups, rollups.c.start, rollups.c, (rollups.c.grain == grain) & (rollups.c.step == step)),
        (ledger, ledger.c.ended // number(step) * number(step), SHARES, NOT_ROLLED_UP),
    ):
        groups = [(start if name == "start" else table.c[name]).label(name) for name in by]
        sums = (func.sum(shares[name]).label(name) for name in SUMS)
        parts.append(
            select(*groups, *sums).where(rows, start >= first, start < until, *where.on(table)).group_by(*groups)
        )
    both = union_all(*parts).subquery()
    places = [both.c[name] for name in by]
    query = select(*places, *(func.sum(both.c[name]) for name in SUMS)).group_by(*places).order_by(*places)
    found = []
    for row in conn.execute(query.having(func.sum(both.c.requests) > 0)).all():
        requests, errors, estimated, unpriced, micros, picos, *rest = map(int, row[len(by) :])
        group = Totals(None, None, None, None, requests, errors, estimated, unpriced, micros * MICRO + picos, *rest)
        for name, value in zip(by, row, strict=False):
            setattr(group, name, value)
        found.append(group)
    return found


def _spending(one_key: bool) -> Executable:
    """One statement, so that it sees one moment even in a write transaction."""
    parts = ("cost_micros", "cost_picos")
    summed = select(rollups.c.key_id, rollups.c.start, *rollups.c[parts]).where(
        rollups.c.grain == number(BY_KEY), rollups.c.step == number(DAY)
    )
    newer = select(ledger.c.key_id, ledger.c.ended, *(SHARES[part] for part in parts)).where(NOT_ROLLED_UP)
    if one_key:
        summed, newer = (
            summed.where(rollups.c.key_id == bindparam("key")),
            newer.where(ledger.c.key_id == bindparam("key")),
        )
    both = union_all(summed, newer).subquery()
    sums = [
        func.sum(case((both.c.start >= bindparam(period), both.c[part]), else_=number(0)))
        for period in Spent._fields
        for part in parts
    ]
    return select(both.c.key_id, *sums).group_by(both.c.key_id)


_SPENDING = {True: _spending(True), False: _spending(False)}


def spending(conn: Connection, key_id: str | None = None) -> defaultdict[str, Spent]:
    """What one key has spent, or each. Periods are in UTC, and a week starts on Monday."""
    today = int(time.time()) // DAY * DAY
    date = datetime.fromtimestamp(today, UTC)
    starts = Spent(0, today, today - date.weekday() * DAY, today - (date.day - 1) * DAY)._asdict()
    found: defaultdict[str, Spent] = defaultdict(Spent)
    for key, *sums in conn.execute(_SPENDING[key_id is not None], starts | {"key": key_id}):
        found[key] = Spent(*(int(sums[at]) * MICRO + int(sums[at + 1]) for at in range(0, len(sums), 2)))
    return found


_ENTRIES = select(ledger.c.seq, ledger.c.key_id, ledger.c.record)


def find_entry(conn: Connection, generation_id: str) -> Entry | None:
    if not generation_id.isprintable():
        return None
    row = conn.execute(_ENTRIES.where(ledger.c.id == generation_id)).first()
    return _entry(row) if row else None


def newest_entries(
    conn: Connection, where: Filter = EVERYTHING, *, failed: bool = False, before: int | None = None, limit: int = 50
) -> list[Entry]:
    """One page of requests, newest first. With `failed`, only those that ended in an error."""
    before = 2**62 if before is None else before
    page = _ENTRIES.where(*where.on(ledger), ledger.c.seq < before).order_by(ledger.c.seq.desc()).limit(limit)
    if where == EVERYTHING and not failed:
        return [_entry(row) for row in conn.execute(page)]
    block = ledger_blocks.c.block
    blocks = select(block).distinct().where(*where.on(ledger_blocks), block < bindparam("below"))
    if failed:
        page, blocks = page.where(ledger.c.status >= 400), blocks.where(ledger_blocks.c.failed == 1)
    mark = conn.execute(MARK).scalar_one()
    rows = list(conn.execute(page.where(ledger.c.seq > mark)))
    within = page.where(ledger.c.seq.between(bindparam("first"), bindparam("last")))
    below = before // BLOCK + 1
    while len(rows) < limit and (
        found := conn.scalars(blocks.order_by(block.desc()).limit(10), {"below": below}).all()
    ):
        for below in found:
            if len(rows) < limit:
                rows += conn.execute(within, {"first": below * BLOCK, "last": min(mark, (below + 1) * BLOCK - 1)})
    return [_entry(row) for row in rows[:limit]]


def _entry(row: Row[Any, Any, Any]) -> Entry:
    return Entry(row.seq, row.key_id, _decode(row.record))
