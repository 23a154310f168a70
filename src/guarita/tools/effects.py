"""The record of effects, and every change of its state.

    claim -> running -> done | failed
                |         ^
                v         |  the attempt ends late, `reconcile` finds out, or an operator does
              unknown ----+

Invariants:

1. A tool runs only after its claim is durable, so no effect is without a record.
2. An action has at most one open (running or unknown) effect. A claim is made under a lock on the action, and only if
   the action's history is still the one on which the caller decided.
3. A running effect whose lease has lapsed is unknown, whether or not anyone has written that down.
4. `failed` means that nothing happened. It needs the tool's own word, a rolled-back transaction, or a look at the
   system of record that began after `at_work_until`, which the attempt pushes on for as long as it lives.
5. `done` is final, and wins over anything else: an attempt that succeeds says so, however late.
6. Only settled effects expire. Erasing a principal keeps the digests that recognise a repeat, and keeps an open
   effect whole until it is settled.
"""

import logging
import time
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Select, bindparam, func, insert, select, update

from guarita.store.runtime_tables import effects as table
from guarita.tools import confirmations
from guarita.tools.context import Conflict, NotFound
from guarita.tools.records import Confirmation, Effect, EffectState, check_version, redacted

_decode = msgspec.json.Decoder(Effect).decode
RECORDS = select(table.c.record)
_BY_ID = RECORDS.where(table.c.id == bindparam("id"))
_LOCKED = _BY_ID.with_for_update()
_OF_FLOW = RECORDS.where(table.c.flow == bindparam("flow")).order_by(table.c.created)
_OF_ACTION = table.c.action == bindparam("action")
_LAST = RECORDS.where(_OF_ACTION, table.c.state != "failed").order_by(table.c.number.desc()).limit(1)
# `|| ''` keeps the query off the action's index, which grows without end for a repeatable tool.
_IN_FLOW = _OF_FLOW.where(table.c.action + "" == bindparam("action"))
_LAST_NUMBER = select(func.max(table.c.number)).where(_OF_ACTION)
_LOCK_ACTION = select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("action"), 0)))
_INSERT = insert(table)
_UPDATE = update(table).where(table.c.id == bindparam("key"))


class History(NamedTuple):
    last: Effect | None  # The action's latest attempt that did not fail, in any flow.
    in_flow: list[Effect]  # Those done in this flow, latest first.
    asked: list[Confirmation]  # In this flow.

    @property
    def declined(self) -> bool:
        return any(asked.state == "declined" for asked in self.asked)


class Lease(NamedTuple):
    """Seconds from now."""

    alive: float
    at_work: float


def load(conn: Connection, query: Select[str], **values: Any) -> list[Effect]:
    found = [_decode(record) for record in conn.scalars(query, values)]
    for effect in found:
        check_version(effect.version)
        if effect.state == "running" and effect.lease_until < time.time():
            effect.state = "unknown"
    return found


def get_effect(conn: Connection, effect_id: str) -> Effect | None:
    return next(iter(load(conn, _BY_ID, id=effect_id)), None)


def of_flow(conn: Connection, flow: str) -> list[Effect]:
    """Oldest first."""
    return load(conn, _OF_FLOW, flow=flow)


def list_effects(
    conn: Connection, *, state: EffectState | None = None, before: float | None = None, limit: int = 50
) -> list[Effect]:
    """Newest first. For the next page, pass the last one's `created` as `before`."""
    query = RECORDS.order_by(table.c.created.desc()).limit(limit)
    if before is not None:
        query = query.where(table.c.created < before)
    alive = [table.c.lease_until >= time.time()] if state == "running" else []
    found = load(conn, query if state is None else query.where(table.c.state == state, *alive))
    if state == "unknown":  # As two queries, because each then reads only its own part of the index.
        found += load(conn, query.where(table.c.state == "running", table.c.lease_until < time.time()))
    return sorted(map(redacted, found), key=lambda effect: -effect.created)[:limit]


def history(conn: Connection, action: str, flow: str) -> History:
    last = next(iter(load(conn, _LAST, action=action)), None)
    done = [] if last is None else [e for e in load(conn, _IN_FLOW, action=action, flow=flow) if e.state == "done"]
    return History(last, done[::-1], confirmations.of_flow(conn, flow, action))


def claim(conn: Connection, effect: Effect, lease: Lease, seen: History, yes: Confirmation | None) -> bool:
    if conn.dialect.name == "postgresql":  # SQLite has one writer at a time.
        conn.execute(_LOCK_ACTION, {"action": effect.action})
    last = next(iter(load(conn, _LAST, action=effect.action)), None)
    if (last and last.id) != (seen.last and seen.last.id):
        return False
    if yes is not None:
        confirmations.close(conn, yes, "confirmed", effect=effect.id)
    effect.created = time.time()
    _extend(effect, lease)
    number = (conn.scalar(_LAST_NUMBER, {"action": effect.action}) or 0) + 1
    fixed = {"id": effect.id, "action": effect.action, "number": number, "flow": effect.flow, "created": effect.created}
    conn.execute(_INSERT, fixed | _row(effect))
    return True


def renew(conn: Connection, effect: Effect, lease: Lease) -> None:
    if (stored := _lock(conn, effect)).is_open:
        _extend(stored, lease)
        _save(conn, stored)


def doubt(conn: Connection, effect: Effect) -> None:
    """Nobody waits for the attempt any longer, though it may still be at work."""
    if (stored := _lock(conn, effect)).is_open:
        stored.state = "unknown"
        _save(conn, stored)


def end(conn: Connection, effect: Effect, state: EffectState, content: str | None, linger: float) -> Effect:
    """The attempt's own word. After an unknown end, its request may `linger` on the way downstream."""
    stored = _lock(conn, effect)
    if stored.state == "failed" and state == "done" and not stored.transactional:
        logging.getLogger("guarita.tools").error("%s was settled as not done, and has now succeeded", effect.id)
    elif not stored.is_open:
        return stored
    if state == "unknown":
        stored.state, stored.at_work_until = state, time.time() + linger
        _save(conn, stored)
        return stored
    return _settle(conn, stored, state, content)


def commit_with(conn: Connection, effect: Effect, content: str) -> None:
    """Inside a transactional tool's own transaction, which this rolls back if the effect was fenced meanwhile."""
    stored = _lock(conn, effect)
    if not stored.is_open:
        raise Conflict(f"{effect.id} was settled while its tool was still at work, so the tool's work is undone.")
    _settle(conn, stored, "done", content)


def fence(conn: Connection, effect: Effect) -> Effect:
    """A transactional effect that is not recorded as done did not happen, and from here on cannot."""
    stored = _lock(conn, effect)
    return _settle(conn, stored, "failed", by="rollback") if stored.state == "unknown" else stored


def found(conn: Connection, effect: Effect, content: str, by: str) -> Effect:
    stored = _lock(conn, effect)
    return _settle(conn, stored, "done", content, by) if stored.is_open else stored


def not_found(conn: Connection, effect: Effect, looked: float, by: str) -> Effect:
    stored = _lock(conn, effect)
    return _settle(conn, stored, "failed", by=by) if stored.is_open and looked >= stored.at_work_until else stored


def settle(conn: Connection, effect_id: str, *, happened: bool, by: str, reason: str) -> Effect:
    """An operator's word on an unknown effect. Run it in a durable transaction.

    Raises `NotFound`, `Conflict` where it cannot be settled so (or not yet), and `ValueError` for a blank reason.
    """
    if not all(0 < len(text.strip()) <= 2_000 for text in (by, reason)):
        raise ValueError("Say who settles it and why, in at most 2,000 characters.")
    stored = next(iter(load(conn, _LOCKED, id=effect_id)), None) if effect_id.isprintable() else None
    if stored is None:
        raise NotFound(f"There is no effect {effect_id}.")
    if stored.state != "unknown":
        raise Conflict(f"{effect_id} is {stored.state}. Only an unknown effect can be settled.")
    if stored.transactional and happened:
        raise Conflict(f"{effect_id} commits together with its record, so it has not happened.")
    if not happened and not stored.transactional and (wait := stored.at_work_until - time.time()) > 0:
        raise Conflict(f"The attempt may still be at work. Look again in {int(wait) + 1} s, and settle it then.")
    return _settle(conn, stored, "done" if happened else "failed", by=by.strip(), reason=reason.strip())


def erase(conn: Connection, tenant: str, principal: str) -> list[Effect]:
    """Returns the principal's effects. Those that are still open are erased as they are settled."""
    theirs = load(conn, RECORDS.where(table.c.principal == principal, table.c.tenant == tenant).with_for_update())
    for effect in theirs:
        effect.erased = True
        _save(conn, effect)
    return theirs


def _settle(
    conn: Connection,
    effect: Effect,
    state: EffectState,
    content: str | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> Effect:
    effect.state, effect.content, effect.given = state, content, None
    effect.settled, effect.settled_by, effect.reason = time.time(), by, reason
    _save(conn, effect)
    if effect.confirmation is not None and (state == "done" or content is not None):
        confirmations.drop_arguments(conn, effect.confirmation)
    return effect


def _extend(effect: Effect, lease: Lease) -> None:
    now = time.time()
    effect.lease_until, effect.at_work_until = now + lease.alive, now + lease.at_work


def _lock(conn: Connection, effect: Effect) -> Effect:
    for stored in load(conn, _LOCKED, id=effect.id):
        return stored
    raise Conflict(f"{effect.id} was settled and has expired. Is `Timing.keep_effects` too short?")


def _save(conn: Connection, effect: Effect) -> None:
    if effect.erased and not effect.is_open:
        if effect.confirmed_by == effect.principal:
            effect.confirmed_by = None
        effect.tenant = effect.principal = effect.arguments = effect.proposal = effect.content = effect.reason = None
    conn.execute(_UPDATE, {"key": effect.id, **_row(effect)})


def _row(effect: Effect) -> dict[str, Any]:
    return {
        "tenant": effect.tenant,
        "principal": effect.principal,
        "state": effect.state,
        "lease_until": effect.lease_until,
        "keep_until": None if effect.settled is None else effect.settled + effect.keep_for,
        "record": msgspec.json.encode(effect).decode(),
    }
