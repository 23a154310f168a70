"""Keeps reasoning state for clients that drop it.

This is the only content that the gateway stores. Both a row's key and its encryption come from the caller's API key,
which the database does not hold: without that key a row can be neither found nor read.
"""

import hmac
import logging
import os
import time

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, select

from guarita.router.cache import SizedCache
from guarita.router.state import TurnState
from guarita.store.database import Database, DatabaseUnavailable
from guarita.store.tables import reasoning_states

_CACHE_BYTES = 32 * 2**20
_ENTRY_BYTES = 500  # What an entry takes besides its state.
_VERSION = b"\x01"
_NONCE_BYTES = 12

_decode = msgspec.json.Decoder(TurnState).decode
logger = logging.getLogger("guarita.router")


class _Entry(msgspec.Struct):
    state: TurnState | None  # None: the turn is known to have none.
    expires: float
    size: int


class Vault:
    def __init__(self, database: Database, hours: float) -> None:
        self._database = database
        self._lifetime = hours * 3600
        self._insert = database.prepare(reasoning_states.insert(), "key", "sealed", "expires")
        # Every request of a conversation needs all its earlier turns, so most are served from here.
        self._cache: SizedCache[tuple[bytes, str], _Entry] = SizedCache(_CACHE_BYTES)

    async def save(self, secret: bytes, turn: str, state: TurnState) -> bool:
        """Returns whether it is stored. An answer that was paid for is still worth delivering if not."""
        key, nonce, expires = _row_key(secret, turn), os.urandom(_NONCE_BYTES), time.time() + self._lifetime
        sealed = _VERSION + nonce + _cipher(secret, turn).encrypt(nonce, msgspec.json.encode(state), _VERSION)
        self._keep(secret, turn, _Entry(state, expires, len(sealed)))
        try:
            await self._database.write((self._insert, (key, sealed, expires)))
        except DatabaseUnavailable as error:
            logger.error("Reasoning state was not saved: %s", error)
            return False
        return True

    def note_none(self, secret: bytes, turn: str, origin: str) -> None:
        """A turn that was not to reason is not worth a row, but this process need not look for one."""
        self._keep(secret, turn, _Entry(TurnState(origin, []), time.time() + self._lifetime, 0))

    async def load(self, secret: bytes, turns: list[str]) -> dict[str, TurnState]:
        entries = {turn: entry for turn in turns if (entry := self._cache.get((secret, turn)))}
        if missing := [turn for turn in turns if turn not in entries]:
            found = await self._database.read(lambda conn: _fetch(conn, secret, missing))
            for turn in missing:
                entries[turn] = found.get(turn) or _Entry(None, 0, 0)
                # A hasty client may ask before the newest turn is saved, so its absence is not final.
                if turn in found or turn != turns[-1]:
                    self._keep(secret, turn, entries[turn])
        now = time.time()
        return {turn: entry.state for turn, entry in entries.items() if entry.state and entry.expires > now}

    def _keep(self, secret: bytes, turn: str, entry: _Entry) -> None:
        self._cache.put((secret, turn), entry, entry.size + _ENTRY_BYTES)


def _fetch(conn: Connection, secret: bytes, turns: list[str]) -> dict[str, _Entry]:
    found = {}
    for start in range(0, len(turns), 500):
        keys = {_row_key(secret, turn): turn for turn in turns[start : start + 500]}
        for key, sealed, expires in conn.execute(select(reasoning_states).where(reasoning_states.c.key.in_(keys))):
            nonce, body = sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
            try:
                state = _decode(_cipher(secret, keys[key]).decrypt(nonce, body, _VERSION))
            except (InvalidTag, ValueError):
                logger.error("A saved reasoning state is damaged, and was skipped.")
            else:
                found[keys[key]] = _Entry(state, expires, len(sealed))
    return found


def _row_key(secret: bytes, turn: str) -> str:
    return hmac.digest(secret, b"row:" + turn.encode(), "sha256")[:16].hex()


def _cipher(secret: bytes, turn: str) -> AESGCM:
    return AESGCM(hmac.digest(secret, b"seal:" + turn.encode(), "sha256"))
