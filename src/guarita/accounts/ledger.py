"""Writing each request to the ledger, however long that takes."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from sqlalchemy import Connection, insert
from sqlalchemy.exc import DBAPIError, IntegrityError

from guarita.accounts.rollups import withdraw
from guarita.router.generation import Generation
from guarita.store.database import Database, DatabaseUnavailable
from guarita.store.tables import ledger

COLUMNS = tuple(name for name in ledger.c.keys() if name != "seq")  # noqa: SIM118 (iterating gives columns)
RETRY_SECONDS = 0.25
# Absurd counts from a provider are cut to these in the columns that are summed. The record keeps them as they came.
MOST_TOKENS, MOST_COST = 2**32, 2**63 - 1

Row = tuple[Any, ...]

log = logging.getLogger("guarita.accounts")
_encode = msgspec.json.Encoder().encode


def to_row(key_id: str, generation: Generation) -> Row:
    calls = invalid = 0
    for attempt in generation.attempts:
        # An endpoint is not blamed for the calls of another that was tried before it.
        if attempt.verdicts and attempt.provider == generation.provider and attempt.model == generation.model:
            for verdict in attempt.verdicts:
                if verdict != "cut":
                    calls += 1
                    invalid += verdict != "valid" and verdict != "repaired"
    tokens, cost = generation.tokens, generation.cost
    counts = tokens.prompt, tokens.completion, tokens.cache_read, tokens.reasoning
    if not 0 <= counts[0] | counts[1] | counts[2] | counts[3] < MOST_TOKENS or (cost and not 0 < cost < MOST_COST):
        counts = tuple(min(max(count, 0), MOST_TOKENS) for count in counts)  # type: ignore[assignment]
        cost = cost and min(max(cost, 0), MOST_COST)
    return (
        generation.id,
        key_id,
        int(time.time()),
        generation.model,
        generation.provider,
        generation.status,
        cost,
        1 if generation.estimated else 0,
        *counts,
        generation.latency_ms,
        calls,
        invalid,
        _encode(generation).decode(),
    )


class Ledger:
    """Rows take the group commit. One whose fate is in doubt joins the backlog, which is written until it lands."""

    def __init__(self, db: Database) -> None:
        self.add = db.prepare(insert(ledger), *COLUMNS)
        # Bounded by the requests that were open, because none is admitted while it has rows.
        self.backlog: dict[Row, asyncio.Future[bool]] = {}
        self.failing = False
        self._db = db
        self._writer: asyncio.Task[None] | None = None

    def insist(self, row: Row, then: Callable[[], None]) -> "asyncio.Future[bool]":
        """The result is False for a row that the database will never take."""
        landed = self.backlog[row] = asyncio.get_running_loop().create_future()
        landed.add_done_callback(lambda _: then())
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_backlog())
        return landed

    async def close(self, patience: float) -> None:
        if self._writer:
            await asyncio.wait([self._writer], timeout=patience)
            self._writer.cancel()
        for row in self.backlog:
            log.error("This request of %s could not be written to the ledger: %s", row[1], row[-1])

    async def _write_backlog(self) -> None:
        size = 500
        while rows := list(islice(self.backlog, size)):
            landed = True
            try:
                await self._db.run(partial(_replace, rows=rows))
            except (DatabaseUnavailable, IntegrityError) as error:  # The second is a race with the first try.
                self.failing = isinstance(error, DatabaseUnavailable)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            except (DBAPIError, ValueError, OverflowError):
                if size > 1:
                    size = 1
                    continue
                landed = False
                log.exception("The ledger refused this request of %s: %s", rows[0][1], rows[0][-1])
            self.failing = False
            for row in rows:
                self.backlog.pop(row).set_result(landed)


def _replace(conn: Connection, rows: list[Row]) -> None:
    """A row may be there already: from a commit that seemed to fail, or as the estimate for a process thought dead."""
    withdraw(conn, [row[0] for row in rows])
    conn.execute(
        insert(ledger), [dict(zip(COLUMNS, row, strict=True)) for row in {row[0]: row for row in rows}.values()]
    )
