"""This process's purses, and its watch over the leases of others."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from functools import partial

from guarita.accounts import purse
from guarita.accounts.leases import Pulse, check_in, check_out, reap
from guarita.accounts.purse import Purse
from guarita.store.database import Database, DatabaseUnavailable, upsert
from guarita.store.tables import holds

IDLE_SECONDS = 30  # After which a lease is given back.

log = logging.getLogger("guarita.accounts")


class Budgets:
    def __init__(self, db: Database) -> None:
        self.holder = secrets.token_hex(6)
        add = upsert(db.engine, holds)
        again = {name: add.excluded[name] for name in ("endpoint", "model", "provider", "amount")}
        self.hold = db.prepare(add.on_conflict_do_update(index_elements=["id"], set_=again), *holds.c.keys())
        self._db = db
        self._purses: dict[str, Purse] = {}
        self._unchanged_since: dict[Pulse, float] = {}

    def purse(self, key_id: str) -> Purse:
        return self._purses.get(key_id) or self._purses.setdefault(key_id, Purse(self._db, key_id, self.holder))

    async def tend(self) -> None:
        """Keeps this process's leases alive, gives back what others want, and reaps the leases of the dead."""
        began = time.monotonic()
        # Silence counts only while the database answers: an outage silences everyone.
        watched, self._unchanged_since = self._unchanged_since, {}
        beating = bool(self._purses)
        others, wanted = await self._db.run(partial(check_in, holder=self.holder, has_leases=beating))
        now = time.monotonic()
        for key_id, each in list(self._purses.items()):
            if began < each.good_until:  # One that has lapsed may have been reaped, and must be renewed.
                each.good_until = max(each.good_until, began + purse.LEASE_SECONDS / 2)
            each.contested = key_id in wanted
            idle = not each.owed and now - each.last_used > IDLE_SECONDS
            if each.leased and (idle or each.contested):
                each.renew()
            elif idle and not each.renewing:
                del self._purses[key_id]
        if now - began > purse.LEASE_SECONDS / 2:
            return
        self._unchanged_since = {pulse: watched.get(pulse, now) for pulse in others}
        for pulse, since in self._unchanged_since.items():
            # The second test lets this process's own next beat come first.
            while began - since > purse.LEASE_SECONDS and time.monotonic() - now < 1:
                if (charged := await self._db.run(partial(reap, silent=pulse))) is None:
                    break
                if charged:
                    log.warning("A process died with %d requests in flight. Their costs are estimates.", charged)

    async def close(self) -> None:
        """Gives back all that is spare. What is still owed is left for another process to reap."""
        await self._renewals()
        for each in self._purses.values():
            each.renew()
        await self._renewals()
        with suppress(DatabaseUnavailable):
            await self._db.run(partial(check_out, holder=self.holder))

    async def _renewals(self) -> None:
        await asyncio.gather(*(each.renewing for each in self._purses.values() if each.renewing))
