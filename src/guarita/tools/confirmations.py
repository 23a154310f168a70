"""The confirmations table.

    waiting -> declined | expired | confirmed | refused | superseded

Each change names the state that its caller saw, and raises `Raced` if another came first. So one person decides,
once. A yes is used up in the same transaction as the claim, or the new question, that it leads to.
"""

import time
from collections.abc import Collection
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, bindparam, insert, or_, select, update

from guarita.store.runtime_tables import confirmations as table
from guarita.tools.context import Principal
from guarita.tools.records import Confirmation, ConfirmationState, check_version, redacted

_decode = msgspec.json.Decoder(Confirmation).decode
RECORDS = select(table.c.record)
_BY_ID = RECORDS.where(table.c.id == bindparam("id"))
_LOCKED = _BY_ID.with_for_update()
_OF_FLOW = RECORDS.where(table.c.flow == bindparam("flow")).order_by(table.c.created)
_OF_ACTION = _OF_FLOW.where(table.c.action == bindparam("action"))
_INSERT = insert(table)
_UPDATE = update(table).where(table.c.id == bindparam("key"))


class Raced(Exception):
    """The confirmation has changed since it was read."""


def load(conn: Connection, query: Select[str], **values: Any) -> list[Confirmation]:
    found = [_decode(record) for record in conn.scalars(query, values)]
    for asked in found:
        check_version(asked.version)
        if asked.state == "waiting" and not asked.is_waiting:
            asked.state = "expired"
    return found


def get_confirmation(conn: Connection, confirmation_id: str) -> Confirmation | None:
    return next(iter(load(conn, _BY_ID, id=confirmation_id)), None)


def of_flow(conn: Connection, flow: str, action: str | None = None) -> list[Confirmation]:
    """Oldest first."""
    return load(conn, _OF_FLOW if action is None else _OF_ACTION, flow=flow, action=action)


def list_waiting(conn: Connection, *, limit: int = 50) -> list[Confirmation]:
    """Everyone's, soonest to expire first."""
    return [redacted(asked) for asked in load(conn, _waiting().order_by(table.c.expires).limit(limit))]


def waiting_for(conn: Connection, person: Principal, tools: Collection[str]) -> list[Confirmation]:
    """What this person asked for, and what one of their roles must approve. Oldest first."""
    theirs = or_(table.c.principal == person.id, table.c.approver.in_(list(person.roles)))
    found = load(conn, _waiting().where(table.c.tenant == person.tenant, theirs).order_by(table.c.created))
    return [redacted(asked) for asked in found if asked.tool in tools]


def ask(conn: Connection, asked: Confirmation, instead_of: Confirmation | None) -> Confirmation:
    """Stores a question. A flow that is retried finds the one that it has already asked."""
    same = (asked.arguments_digest, asked.terms_digest, asked.after)
    for earlier in () if instead_of else of_flow(conn, asked.flow, asked.action):
        if earlier.is_waiting and (earlier.arguments_digest, earlier.terms_digest, earlier.after) == same:
            for locked in load(conn, _LOCKED, id=earlier.id):
                if locked.is_waiting:
                    locked.call_id = asked.call_id
                    _save(conn, locked)
                    return locked
    if instead_of is not None:
        close(conn, instead_of, "superseded", successor=asked.id)
    row = {column.name: getattr(asked, column.name, None) for column in table.c}
    conn.execute(_INSERT, {**row, "record": msgspec.json.encode(asked).decode()})
    return asked


def close(
    conn: Connection,
    seen: Confirmation,
    state: ConfirmationState,
    *,
    effect: str | None = None,
    content: str | None = None,
    successor: str | None = None,
) -> None:
    stored = next(iter(load(conn, _LOCKED, id=seen.id)), None)
    now = time.time()
    if stored is None or (stored.state, stored.effect) != (seen.state, seen.effect) or now >= stored.expires:
        raise Raced
    stored.state, stored.effect, stored.content, stored.successor = state, effect, content, successor
    stored.decided, stored.decided_by = stored.decided or now, stored.decided_by or seen.decided_by
    if state != "confirmed":
        stored.given = None
    _save(conn, stored)


def drop_arguments(conn: Connection, confirmation_id: str) -> None:
    """Once it can no longer run, its sensitive arguments have no reason to be kept."""
    for stored in load(conn, _LOCKED, id=confirmation_id):
        stored.given = None
        _save(conn, stored)


def _waiting() -> Select[str]:
    return RECORDS.where(table.c.state == "waiting", table.c.expires > time.time())


def _save(conn: Connection, asked: Confirmation) -> None:
    expires, record = None if asked.given is None else asked.expires, msgspec.json.encode(asked).decode()
    conn.execute(_UPDATE, {"key": asked.id, "state": asked.state, "expires": expires, "record": record})
