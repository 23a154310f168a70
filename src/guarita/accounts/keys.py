"""API keys: making, finding, limiting and revoking them. Only a key's hash is stored."""

import hashlib
import json
import re
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, Literal, TypedDict, Unpack

from sqlalchemy import Connection, Row, bindparam, insert, or_, select, update

from guarita.catalog.catalog import Catalog
from guarita.store.database import Database
from guarita.store.tables import counters, keys
from guarita.wire.errors import GatewayError, invalid
from guarita.wire.money import Picos, to_picos

Period = Literal["total", "daily", "monthly"]

KEY_PREFIX = "sk-guarita-"
MOST_USD = 10**12
MOST_PER_MINUTE = 10**9
MOST_MODELS = 1000
LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    hash: str
    name: str
    label: str  # Enough of the key to recognise it by.
    created: float
    budget: Picos | None
    period: Period
    rate_limit: int | None  # Requests a minute.
    models: tuple[str, ...] | None  # Ids, or patterns with `*`.
    expires: float | None
    revoked: float | None
    version: int
    secret: bytes | None = field(default=None, repr=False)  # Known only from a caller who has shown the key.

    @property
    def status(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= time.time() else "active"

    def allows(self, model_id: str) -> bool:
        return self.models is None or model_id in self.models or any(fnmatchcase(model_id, m) for m in self.models)


class Terms(TypedDict, total=False):
    """What a key may do. None lifts a limit."""

    budget: Decimal | None  # US dollars.
    period: Period
    rate_limit: int | None
    models: list[str] | None  # From `resolve_models`.
    expires: datetime | None  # UTC, unless it names a zone.


def parse_budget(text: str) -> Decimal:
    """US dollars as typed. A comma is refused: 1,000 is a thousand in some countries and one in others."""
    if not (found := re.fullmatch(r"\$? *(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?)", text.strip())):
        raise invalid("Write the budget in US dollars, such as 1000 or 0.50, with no commas.", "limit")
    return Decimal(found[1])


def hash_token(token: str) -> str:
    """Tokens are 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def new_token(prefix: str) -> str:
    return prefix + secrets.token_hex(24)


def create_key(db: Database, name: str, **terms: Unpack[Terms]) -> str:
    """Returns the key itself, which cannot be read again."""
    with db.transaction(durable=True) as conn:
        return insert_key(conn, name, terms)


def insert_key(conn: Connection, name: str, terms: Terms) -> str:
    token = new_token(KEY_PREFIX)
    row = {"period": "total", **_columns(name, terms)}
    _check_period(terms, terms.get("budget") is not None)
    row["label"] = f"{token[: len(KEY_PREFIX) + 3]}...{token[-3:]}"
    row["version"] = next_version(conn)
    conn.execute(
        insert(keys).values(id=f"key-{secrets.token_hex(6)}", hash=hash_token(token), created=time.time()), row
    )
    return token


def update_key(db: Database, which: str, *, name: str | None = None, **terms: Unpack[Terms]) -> Key:
    """Changes only the terms that are given."""
    columns = _columns(name, terms)
    with db.transaction(durable=True) as conn:
        version = next_version(conn)
        key = select_key(conn, which)
        if key.revoked is not None:
            raise invalid(f"The key {key.id} is revoked, which is final. Create a new one.")
        _check_period(terms, terms.get("budget", key.budget) is not None)
        conn.execute(update(keys).where(keys.c.id == key.id).values(version=version, **columns))
        return select_key(conn, key.id)


def revoke_key(db: Database, which: str) -> Key:
    with db.transaction(durable=True) as conn:
        version = next_version(conn)
        key = select_key(conn, which)
        conn.execute(
            update(keys).where(keys.c.id == key.id).values(version=version, revoked=key.revoked or time.time())
        )
        return select_key(conn, key.id)


def find_key(db: Database, which: str) -> Key:
    with db.snapshot() as conn:
        return select_key(conn, which)


def list_keys(db: Database) -> list[Key]:
    """Oldest first, revoked ones included."""
    with db.snapshot() as conn:
        return [to_key(row) for row in conn.execute(select(keys).order_by(keys.c.created))]


def select_key(conn: Connection, which: str) -> Key:
    """By its id, its hash, the key itself, or a name that leaves no doubt."""
    which = which.strip()
    found = []
    if which.isprintable():
        exact = or_(keys.c.id == which, keys.c.hash.in_([which, hash_token(which)]))
        rows = conn.execute(select(keys).where(exact)).all() or conn.execute(select(keys).where(keys.c.name == which))
        found = [to_key(row) for row in rows]
    found = [key for key in found if key.revoked is None] or found
    if not found:
        # It may be a mistyped key, so it is not quoted.
        raise GatewayError(404, "not_found", "No key has that id or name. `guarita keys list` shows them.")
    if len(found) > 1:
        raise invalid(f"Several keys have that name. Use an id: {', '.join(key.id for key in found[:20])}.")
    return found[0]


_LOCK = select(keys).where(keys.c.id == bindparam("id")).with_for_update()


def lock_key(conn: Connection, key_id: str) -> Key:
    """Transactions that deal in one key's money or rate take turns here."""
    return to_key(conn.execute(_LOCK, {"id": key_id}).one())


def next_version(conn: Connection) -> int:
    """Its row lock makes changes commit in the order of their numbers, so a process that polls misses none."""
    bump = update(counters).where(counters.c.name == "keys").values(value=counters.c.value + 1)
    conn.execute(bump)
    return int(conn.execute(select(counters.c.value).where(counters.c.name == "keys")).scalar_one())


def to_key(row: Row[*tuple[Any, ...]]) -> Key:
    fields = row._asdict()
    fields["models"] = fields["models"] and tuple(json.loads(fields["models"]))
    return Key(**fields)


def resolve_models(catalog: Catalog, names: list[str]) -> list[str]:
    """The ids that requests are checked against. A mistyped name is an error now, not a refusal later."""
    names = [name.strip() for name in names]
    if len(names) > MOST_MODELS:
        raise invalid(f"A key takes at most {MOST_MODELS} models. Use a pattern such as `openai/*`.", "models")
    for name in names:
        if "*" in name and not any(fnmatchcase(model.id, name) for model in catalog):
            raise invalid(f"No model matches `{name[:LONGEST_NAME]}`. `guarita models` lists them.", "models")
    return list(dict.fromkeys(name if "*" in name else catalog.require(name).id for name in names))


def _check_period(terms: Terms, has_budget: bool) -> None:
    if terms.get("period", "total") != "total" and not has_budget:
        raise invalid(f"A {terms['period']} period limits nothing without a budget. Give the key one.")


def _columns(name: str | None, terms: Terms) -> dict[str, Any]:
    columns: dict[str, Any] = dict(terms)
    if name is not None:
        columns["name"] = name = " ".join(name.split())
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise invalid(f"A key's name must be 1 to {LONGEST_NAME} printable characters.", "name")
    if (budget := terms.get("budget")) is not None:
        budget = Decimal(budget)
        if not (budget.is_finite() and 0 <= budget <= MOST_USD):
            raise invalid(f"A budget must be from 0 to {MOST_USD:,} US dollars.", "limit")
        columns["budget"] = to_picos(round(budget, 12))
    if terms.get("period", "total") not in ("total", "daily", "monthly"):
        raise invalid("A budget's period must be total, daily or monthly.", "limit_reset")
    if (rate := terms.get("rate_limit")) is not None and not 1 <= rate <= MOST_PER_MINUTE:
        raise invalid(f"A rate limit must be from 1 to {MOST_PER_MINUTE:,} requests a minute.", "requests_per_minute")
    if (models := terms.get("models")) is not None:
        if not models:
            raise invalid("A key with an empty list of models could use none. Name one, or lift the limit.", "models")
        columns["models"] = json.dumps(models)
    if (expires := terms.get("expires")) is not None:
        columns["expires"] = expires.replace(tzinfo=expires.tzinfo or UTC).timestamp()
        if not time.time() < columns["expires"] < datetime.max.replace(tzinfo=UTC).timestamp():
            raise invalid(
                "A key's expiry must be in the future, and before the year 10000. To end a key now, revoke it.",
                "expires_at",
            )
    return columns
