"""What a server needs of the accounts: who is calling, whether they may, and the upkeep behind both."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from sqlalchemy import Connection, delete, select

from guarita.accounts.budgets import Budgets
from guarita.accounts.key_tab import KeyTab, unavailable
from guarita.accounts.keyring import Keyring
from guarita.accounts.keys import Key
from guarita.accounts.ledger import Ledger
from guarita.accounts.rates import Permits
from guarita.accounts.rollups import DAY, forget_fine_sums, forget_rows, roll_up
from guarita.config import Config
from guarita.router.tab import Tab
from guarita.store.database import Database, DatabaseUnavailable
from guarita.store.tables import reasoning_states

POLL_SECONDS = 0.5  # For changes to keys, and for leases.
ROLLUP_SECONDS = 1.0
RETENTION_SECONDS = 60.0
CLOSE_SECONDS = 5.0

log = logging.getLogger("guarita.accounts")


class Accounts:
    """One process's view of the accounts. The database must be migrated, and is the caller's to close."""

    def __init__(self, db: Database, config: Config) -> None:
        self.db = db
        self.config = config
        self._keyring = Keyring(db)
        self._budgets = Budgets(db)
        self._ledger = Ledger(db)
        self._permits: dict[str, Permits] = {}
        self._upkeep: list[asyncio.Task[None]] = []
        self._down = False

    @property
    def healthy(self) -> bool:
        """False while the database is down or full, when new requests get a 503."""
        return not (self._down or self._ledger.failing)

    async def start(self) -> None:
        await self._keyring.load()
        self._upkeep = [
            asyncio.create_task(_repeat(chore, pause))
            for chore, pause in (
                (self.refresh, POLL_SECONDS),
                (self._budgets.tend, POLL_SECONDS),
                (partial(self._in_chunks, roll_up), ROLLUP_SECONDS),
                (self._forget, RETENTION_SECONDS),
            )
        ]

    async def close(self) -> None:
        """Call it once the open requests have ended."""
        await self._ledger.close(CLOSE_SECONDS)
        for task in self._upkeep:
            task.cancel()
        await asyncio.gather(*self._upkeep, return_exceptions=True)
        await self._budgets.close()

    async def refresh(self) -> None:
        """Takes up changes to keys now, as happens by itself twice a second."""
        try:
            await self._keyring.refresh()
        except DatabaseUnavailable:
            self._down = True
            raise
        self._down = False

    async def authenticate(self, token: str) -> Key:
        try:
            return self._keyring.known(token) or await self._keyring.look_up(token)
        except DatabaseUnavailable:
            raise unavailable() from None

    async def authenticate_admin(self, token: str) -> None:
        try:
            await self._keyring.check_admin(token)
        except DatabaseUnavailable:
            raise unavailable() from None

    async def open_tab(self, key: Key) -> Tab:
        if self._down or self._ledger.failing:
            raise unavailable()
        if limit := key.rate_limit:
            permits = self._permits.get(key.id)
            if permits is None or permits.limit != limit:
                permits = self._permits[key.id] = Permits(self.db, key, limit)
            try:
                await permits.take()
            except DatabaseUnavailable:
                raise unavailable() from None
        return KeyTab(key, self.db, self._budgets, self._ledger)

    async def _forget(self) -> None:
        await self._in_chunks(_forget_reasoning)
        await self._in_chunks(forget_fine_sums)
        if days := self.config.retention.ledger_days:
            await self._in_chunks(partial(forget_rows, before=time.time() - days * DAY))

    async def _in_chunks(self, work: Callable[[Connection], bool]) -> None:
        while await self.db.run(work):  # noqa: ASYNC110 (the pause lets other writers in)
            await asyncio.sleep(0.01)


async def _repeat(chore: Callable[[], Awaitable[None]], pause: float) -> None:
    trouble = None
    while True:
        try:
            await chore()
            trouble = None
        except Exception as error:
            if str(error) != trouble:  # Once, not twice a second.
                log.error("%s", error, exc_info=not isinstance(error, DatabaseUnavailable))
            trouble = str(error)
        await asyncio.sleep(pause)


def _forget_reasoning(conn: Connection) -> bool:
    expired = select(reasoning_states.c.key).where(reasoning_states.c.expires < time.time()).limit(500)
    return conn.execute(delete(reasoning_states).where(reasoning_states.c.key.in_(expired))).rowcount > 0
