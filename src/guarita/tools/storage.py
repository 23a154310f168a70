"""A toolbox's open database. Importing this costs a quarter of a second, so it waits until one is needed."""

import asyncio
import sqlite3
import time
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import Connection

from guarita.store.database import Database
from guarita.store.engines import connect_sqlite
from guarita.store.forks import using_sqlite
from guarita.tools import confirmations, effects, retention
from guarita.tools.calls import log
from guarita.tools.context import Principal
from guarita.tools.decisions import Decisions
from guarita.tools.pipeline import Pipeline
from guarita.tools.records import Confirmation, Effect, Erasure, Timing, redacted
from guarita.tools.writes import Writes

_SWEEP_EVERY = 600
_CLOSE_WAIT = 5  # For attempts that were given up on to record how they ended.


class Storage:
    def __init__(self, database: str | Database, pipeline: Pipeline, timing: Timing) -> None:
        """Blocks while it migrates."""
        self._owned = isinstance(database, str)
        self.database = Database(database) if isinstance(database, str) else database
        self.database.migrate()
        self._pipeline = pipeline
        pipeline.writes = Writes(self.database, timing)
        self.decisions = Decisions(pipeline)
        self._sweep_at = 0.0
        self._sweeping: asyncio.Task[None] | None = None

    def sweep_if_due(self) -> None:
        """Use is what starts it, so a program needs no scheduler."""
        if time.monotonic() >= self._sweep_at:
            self._sweep_at = time.monotonic() + _SWEEP_EVERY
            self._sweeping = asyncio.create_task(self._sweep())

    async def pending(self, person: Principal) -> list[Confirmation]:
        return await self.database.read(partial(confirmations.waiting_for, person=person, tools=self._pipeline.tools))

    async def receipt(self, flow: str, shared: set[str]) -> tuple[list[Confirmation], list[Effect]]:
        """What waits in a flow, and its effects, among them those of other flows that it `shared`."""

        def read(conn: Connection) -> tuple[list[Confirmation], list[Effect]]:
            own = effects.of_flow(conn, flow)
            others = [effects.get_effect(conn, other) for other in sorted(shared - {effect.id for effect in own})]
            waiting = [redacted(asked) for asked in confirmations.of_flow(conn, flow) if asked.is_waiting]
            return waiting, [redacted(effect) for effect in (*others, *own) if effect]

        return await self.database.read(read)

    async def export(self, person: Principal) -> dict[str, Any]:
        found = await self.database.read(partial(retention.export, person=person))
        return {name: list(map(msgspec.json.decode, records)) for name, records in found.items()}

    async def erase(self, person: Principal) -> Erasure:
        erasure = await self.database.run(partial(retention.erase, person=person), durable=True)
        if self.database.is_sqlite:
            await asyncio.to_thread(_empty_log, str(self.database))
        return erasure

    async def close(self) -> None:
        at_work = self._pipeline.writes.at_work
        if at_work:
            await asyncio.wait(at_work, timeout=_CLOSE_WAIT)
        for task in filter(None, [*at_work, self._sweeping]):
            if not task.get_loop().is_closed():
                task.cancel()
        if self._owned:
            await asyncio.to_thread(self.database.close)

    async def _sweep(self) -> None:
        try:
            while await self.database.run(retention.sweep):  # noqa: ASYNC110
                await asyncio.sleep(0.01)  # Other processes get the lock in between.
        except Exception:
            log.exception("Expired records could not be deleted")


def _empty_log(path: str) -> None:
    """SQLite's log holds old pages until it is overwritten. Writers wait meanwhile, so a slow reader is given up on."""
    try:
        with using_sqlite(), closing(connect_sqlite(path, lock_wait=1)) as connection:
            (busy, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error:
        busy = True
    if busy:
        log.warning("The database was busy, so erased data stays in its log until that is overwritten")
