"""The Keys pages."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, cast

from starlette.responses import Response

from guarita.accounts import Key, create_key, find_key, list_keys, revoke_key, update_key
from guarita.accounts.keys import Terms, parse_budget, resolve_models
from guarita.accounts.reports import spending
from guarita.console import formats
from guarita.console.visit import PAGE, Visit, redirect
from guarita.wire.errors import GatewayError, invalid
from guarita.wire.money import format_usd

_BLANK = {"name": "", "budget": "", "period": "total", "rate_limit": "", "models": "", "expires": ""}


def listing(visit: Visit) -> Response:
    wanted, start = visit.query("q").lower(), int(visit.position("before") or 0)
    keys = list_keys(visit.accounts.db)
    found = [key for key in keys if wanted in f"{key.name} {key.id} {key.label}".lower()]
    found.sort(key=lambda key: (key.status != "active", -key.created))
    with visit.snapshot() as conn:
        spent = spending(conn)
    older = visit.link(before=start + PAGE) if len(found) > start + PAGE else None
    return visit.page("keys", keys=found[start : start + PAGE], any_keys=bool(keys), spent=spent, older=older)


def blank(visit: Visit) -> Response:
    return visit.page("key_new", form=_BLANK, error="")


def create(visit: Visit) -> Response:
    try:
        token = create_key(visit.accounts.db, visit.field("name"), **_terms(visit))
    except GatewayError as error:
        return visit.page("key_new", 400, form=_BLANK | visit.form, error=error.message)
    return visit.page("key_made", 201, token=token, key=find_key(visit.accounts.db, token))


def one(visit: Visit, error: str = "") -> Response:
    key = find_key(visit.accounts.db, visit.subject)
    with visit.snapshot() as conn:
        spent = spending(conn, key.id)[key.id]
    saved = _as_form(key)
    # What the form held when it was opened goes with it, so that only what the operator changed is saved.
    opened = {name: visit.form.get(f"was_{name}", value) for name, value in saved.items()}
    form = saved | visit.form
    return visit.page("key", 400 if error else 200, key=key, spent=spent, form=form, opened=opened, error=error)


async def change(visit: Visit) -> Response:
    def save() -> Key:
        name = visit.field("name") if _changed(visit, "name") else None
        return update_key(visit.accounts.db, visit.subject, name=name, **_terms(visit))

    try:
        key = await visit.aside(save)
    except GatewayError as error:
        message = error.message
        return await visit.aside(lambda: one(visit, message))
    await visit.accounts.refresh()
    return redirect(f"/console/keys/{key.id}?done=saved")


async def revoke(visit: Visit) -> Response:
    key = await visit.aside(lambda: revoke_key(visit.accounts.db, visit.subject))
    await visit.accounts.refresh()
    return redirect(f"/console/keys/{key.id}")


def _as_form(key: Key) -> dict[str, str]:
    return {
        "name": key.name,
        "budget": "" if key.budget is None else format_usd(key.budget),
        "period": key.period,
        "rate_limit": str(key.rate_limit or ""),
        "models": ", ".join(key.models or ()),
        "expires": "" if key.expires is None else formats.moment(key.expires, "%Y-%m-%dT%H:%M"),
    }


def _changed(visit: Visit, name: str) -> bool:
    return name in visit.form and visit.field(name) != visit.form.get(f"was_{name}")


def _terms(visit: Visit) -> Terms:
    """An empty field lifts its limit."""
    readers: dict[str, Callable[[str], Any]] = {
        "budget": parse_budget,
        "period": str,
        "rate_limit": _per_minute,
        "models": lambda text: resolve_models(visit.catalog, text.replace(",", " ").split()),
        "expires": _moment,
    }
    given = {name: visit.field(name) for name in readers if _changed(visit, name)}
    return cast(Terms, {name: readers[name](text) if text else None for name, text in given.items()})


def _per_minute(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise invalid("Write the rate limit as a whole number of requests a minute, such as 600.")
    return int(text)


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise invalid("Write the expiry as a date and time, such as 2030-01-31T18:00.") from None
