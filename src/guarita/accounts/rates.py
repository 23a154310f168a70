"""Rate limits, as a leaky bucket in the database that every process draws from."""

import time

from sqlalchemy import Connection, bindparam, insert, select, update

from guarita.accounts.keys import Key, lock_key
from guarita.accounts.shared_call import SharedCall
from guarita.store.database import Database
from guarita.store.tables import rate_buckets as buckets
from guarita.wire.errors import GatewayError

# A process draws a hundredth of a minute's requests at a time: few trips, and little left unused in its hands.
DRAWS_PER_MINUTE = 100

_READ = select(buckets.c.used, buckets.c.at).where(buckets.c.key_id == bindparam("key"))
_WRITE = update(buckets).where(buckets.c.key_id == bindparam("key"))


class Permits:
    """This process's share of one key's rate."""

    def __init__(self, db: Database, key: Key, limit: int) -> None:
        self.limit = limit
        self.left = 0
        self._db = db
        self._key_id = key.id
        self._waiting = 0
        self._empty_until = 0.0  # Refusals until then cost the database nothing.
        self._draw = SharedCall(self._draw_now, 0)

    async def take(self) -> None:
        while not self.left:
            if (wait := self._empty_until - time.monotonic()) > 0:
                message = f"This key may make {self.limit} requests a minute. Try again in {wait:.1f} seconds."
                raise GatewayError(429, "rate_limit_exceeded", message, retry_after=wait)
            self._waiting += 1
            try:
                await self._draw()
            finally:
                self._waiting -= 1
        self.left -= 1

    async def _draw_now(self) -> None:
        if self._waiting > self.left and time.monotonic() >= self._empty_until:
            wanted = max(self._waiting - self.left, self.limit // DRAWS_PER_MINUTE)
            drawn, wait = await self._db.run(lambda conn: draw(conn, self._key_id, self.limit, wanted))
            self.left += drawn
            self._empty_until = time.monotonic() + wait


def draw(conn: Connection, key_id: str, limit: int, wanted: int) -> tuple[int, float]:
    """Returns the permits drawn, and the seconds until it is worth asking again."""
    lock_key(conn, key_id)
    row = conn.execute(_READ, {"key": key_id}).first()
    now = time.time()
    used = 0.0
    if row is None:
        conn.execute(insert(buckets), {"key_id": key_id, "used": used, "at": now})
    else:
        # Machines' clocks differ a little. One that is behind must not let the same second drain twice.
        now = row.at if 0 < row.at - now < 60 else now
        used = min(limit, max(0.0, row.used - max(0.0, now - row.at) * limit / 60))
    drawn = min(wanted, int(limit - used))
    used += drawn
    conn.execute(_WRITE, {"key": key_id, "used": used, "at": now})
    worth = max(1, limit // DRAWS_PER_MINUTE // 10)
    return drawn, 0.0 if drawn == wanted else (used + worth - limit) * 60 / limit
