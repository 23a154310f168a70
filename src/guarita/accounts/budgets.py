"""This process's purses, and its watch over the leases of others."""

import asyncio
import logging
import secrets
import time
from functools import partial

from guarita.accounts import purse
from guarita.accounts.leases import Pulse, beat, reap
from guarita.accounts.purse import Purse
from guarita.store.database import Database, upsert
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
        pulses = await self._db.run(partial(beat, holder=self.holder))
        now = time.monotonic()
        others = [pulse for pulse in pulses if pulse.holder != self.holder]
        mine = {pulse.key_id for pulse in pulses if pulse.holder == self.holder}
        wanted = {pulse.key_id for pulse in others if pulse.wanting}
        for key_id, each in list(self._purses.items()):
            if key_id in mine and began < each.good_until:
                each.good_until = began + purse.LEASE_SECONDS / 2
            each.contested = key_id in wanted
            idle = not each.owed and now - each.last_used > IDLE_SECONDS
            if key_id in mine and (idle or each.contested):
                each.renew()
            elif idle and not each.renewing:
                del self._purses[key_id]
        if now - began > purse.LEASE_SECONDS / 2:
            return
        self._unchanged_since = {pulse: watched.get(pulse, now) for pulse in others}
        for pulse, since in self._unchanged_since.items():
            if began - since > purse.LEASE_SECONDS:
                if charged := await self._db.run(partial(reap, silent=pulse)):
                    log.warning("A process died with %d requests of %s in flight.", charged, pulse.key_id)
                if time.monotonic() - now > 1:
                    break  # This process's own next beat comes first.

    async def close(self) -> None:
        """Gives back all that is spare. What is still owed is left for another process to reap."""
        await self._renewals()
        for each in self._purses.values():
            each.renew()
        await self._renewals()

    async def _renewals(self) -> None:
        await asyncio.gather(*(each.renewing for each in self._purses.values() if each.renewing))
