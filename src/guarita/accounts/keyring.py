"""This process's copy of the keys, so that checking one takes no I/O."""

import asyncio
import hmac
import time
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from guarita.accounts.admin import ADMIN_PREFIX, admin_hash
from guarita.accounts.keys import KEY_PREFIX, Key, hash_token, to_key
from guarita.accounts.shared_call import SharedCall
from guarita.store.database import Database, DatabaseUnavailable
from guarita.store.tables import counters, keys
from guarita.wire.errors import GatewayError

# A copy that could not be refreshed for this long may lack a revocation, and is not used.
TRUSTED_SECONDS = 5
# An unknown key may be a moment old, so it is looked for; a flood of them shares one query in this time.
LOOKUP_PAUSE = 0.05

_VERSION = select(counters.c.value).where(counters.c.name == "keys")
_CHANGED = select(keys).where(keys.c.version > bindparam("seen"))


class Keyring:
    def __init__(self, db: Database) -> None:
        self.load = SharedCall(self._load, LOOKUP_PAUSE)
        self._db = db
        self._version = -1
        self._trusted_until = 0.0
        self._by_hash: dict[str, Key] = {}
        self._by_token: dict[str, Key] = {}  # Those that callers have shown, with their secrets.
        self._admin_hash: str | None = None

    async def refresh(self) -> None:
        """Like `load`, but a database that hangs counts as one that is down."""
        try:
            async with asyncio.timeout(TRUSTED_SECONDS):
                await self.load()
        except TimeoutError:
            raise DatabaseUnavailable(f"The database {self._db} did not answer in {TRUSTED_SECONDS} seconds.") from None

    def known(self, token: str) -> Key | None:
        """The key, where it is certainly good."""
        key = self._by_token.get(token)
        if key and time.monotonic() < self._trusted_until and (key.expires is None or time.time() < key.expires):
            return key
        return None

    async def look_up(self, token: str) -> Key:
        if token.startswith(ADMIN_PREFIX):
            raise _refusal("That is an admin token, which cannot call models. Use a key from `guarita keys create`.")
        hashed = hash_token(token)
        key = self._by_hash.get(hashed)
        # An expiry can be moved, so only a revocation is final.
        if token.startswith(KEY_PREFIX) and (not key or key.status == "expired" or self._stale()):
            await self.refresh()
            key = self._by_hash.get(hashed)
        if key is None:
            raise _refusal(f"The API key is not known. Guarita's begin with `{KEY_PREFIX}`; see `guarita keys create`.")
        if key.status != "active":
            raise _refusal(f"The API key is {key.status}. Ask the gateway's operator for a new one.")
        secret = hmac.digest(token.encode(), b"guarita reasoning state", "sha256")
        key = self._by_token[token] = replace(key, secret=secret)
        return key

    async def check_admin(self, token: str) -> None:
        hashed = hash_token(token)
        if token.startswith(ADMIN_PREFIX) and (hashed != self._admin_hash or self._stale()):
            await self.refresh()
        if not hmac.compare_digest(hashed, self._admin_hash or ""):
            raise _refusal("This needs the admin token, not an API key. `guarita keys admin` makes a new one.")

    def _stale(self) -> bool:
        return time.monotonic() >= self._trusted_until

    async def _load(self) -> None:
        # Not `read`: a revocation must not wait behind slow reports.
        changes = await self._db.run(self._changes)
        self._trusted_until = time.monotonic() + TRUSTED_SECONDS
        if changes:
            self._version, self._admin_hash, changed = changes
            self._by_hash.update((key.hash, key) for key in changed)
            self._by_token.clear()

    def _changes(self, conn: Connection) -> tuple[int, str | None, list[Key]] | None:
        version = conn.execute(_VERSION).scalar_one()
        if version == self._version:
            return None
        return version, admin_hash(conn), [to_key(row) for row in conn.execute(_CHANGED, {"seen": self._version})]


def _refusal(message: str) -> GatewayError:
    return GatewayError(401, "authentication", message)
