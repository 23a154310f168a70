"""`guarita keys`."""

import re
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from guarita.accounts.admin import replace_admin_token
from guarita.accounts.keys import (
    Key,
    Period,
    Terms,
    create_key,
    list_keys,
    parse_budget,
    resolve_models,
    revoke_key,
    update_key,
)
from guarita.accounts.reports import spending
from guarita.accounts.views import key_view
from guarita.cli.databases import gateway_database
from guarita.cli.options import ConfigFile, Flag
from guarita.cli.output import print_table, printable
from guarita.config import Config, load_config
from guarita.store.database import Database
from guarita.wire.errors import SetupError

Which = Annotated[str, Parameter(help="The key's id or name, or the key itself.")]
Budget = Annotated[str | None, Parameter(help="The most that the key may spend, in US dollars, such as 25 or 0.50.")]
Resets = Annotated[Period | None, Parameter(help="What the budget covers; days and months are in UTC. Default: total.")]
Rate = Annotated[str | None, Parameter(help="The most requests a minute, across all servers.")]
Models = Annotated[
    list[str] | None,
    Parameter(
        name=["--models", "--model"], negative=(), help="Allowed ids or patterns, such as 'openai/*,acme/small'."
    ),
]
Expires = Annotated[
    str | None, Parameter(help="Such as 30d, 12h, 2030-01-31 (at 00:00 UTC) or 2030-01-31T18:00-03:00.")
]

command = App(name="keys", help="Create, list, limit and revoke API keys.")


@command.command
def create(
    name: str,
    /,
    *,
    budget: Budget = None,
    period: Resets = None,
    rate_limit: Rate = None,
    models: Models = None,
    expires: Expires = None,
    config: ConfigFile = None,
) -> None:
    """Make a key and print it. It is stored hashed and cannot be shown again.

    Parameters
    ----------
    name
        Who or what will use it.
    """
    settings = load_config(config, require_keys=False)
    terms = _terms(settings, budget, period, rate_limit, models, expires)
    with gateway_database(settings, create=True) as db:
        print(create_key(db, name, **terms))


@command.command(name="list")
def list_(*, json: Flag = False, config: ConfigFile = None) -> None:
    """Show each key's limits and what it has spent.

    Parameters
    ----------
    json
        Print JSON, in the shape of the admin API.
    """
    with gateway_database(load_config(config, require_keys=False)) as db:
        _show(db, list_keys(db), json)


@command.command
def update(
    key: Which,
    /,
    *,
    name: Annotated[str | None, Parameter(help="A new name.")] = None,
    budget: Budget = None,
    period: Resets = None,
    rate_limit: Rate = None,
    models: Models = None,
    expires: Expires = None,
    config: ConfigFile = None,
) -> None:
    """Change a key's name or limits. The value `none` lifts a limit."""
    settings = load_config(config, require_keys=False)
    terms = _terms(settings, budget, period, rate_limit, models, expires)
    if not terms and name is None:
        raise SetupError("Name a change: --name, --budget, --period, --rate-limit, --models or --expires.")
    with gateway_database(settings) as db:
        _show(db, [update_key(db, key, name=name, **terms)])


@command.command
def revoke(key: Which, /, *, config: ConfigFile = None) -> None:
    """End a key for good, on every server within seconds. Its history stays."""
    with gateway_database(load_config(config, require_keys=False)) as db:
        revoked = revoke_key(db, key)
    print(printable(f"Revoked {revoked.name} ({revoked.id})."))


@command.command
def admin(*, config: ConfigFile = None) -> None:
    """Make a new admin token and print it. The old one stops working."""
    with gateway_database(load_config(config, require_keys=False), create=True) as db:
        print(replace_admin_token(db))


def _show(db: Database, keys: list[Key], json: bool = False) -> None:
    with db.snapshot() as conn:
        spent = spending(conn)
    views = [key_view(key, spent[key.id]) for key in keys]
    if json:
        print(msgspec.json.Encoder(decimal_format="number").encode({"data": views}).decode())
        return
    if not views:
        print("There are no keys yet. Make one with `guarita keys create NAME`.", file=sys.stderr)
        return
    rows = [
        [
            *(view[name] for name in ("id", "name", "label", "status")),
            f"{view['usage']:f}",
            "-" if view["limit"] is None else f"{view['limit']:f} {view['limit_reset'] or 'total'}",
            "-" if view["limit"] is None else f"{view['limit_remaining']:f}",
            view["requests_per_minute"] or "-",
            f"{view['expires_at'][:16]}Z" if view["expires_at"] else "-",
            ",".join(view["models"] or ["all"]),
        ]
        for view in views
    ]
    headers = ["ID", "NAME", "KEY", "STATUS", "SPENT $", "BUDGET $", "LEFT $", "PER MIN", "EXPIRES", "MODELS"]
    print_table(headers, rows, right=headers[4:8])


def _terms(
    config: Config,
    budget: str | None,
    period: Period | None,
    rate_limit: str | None,
    models: list[str] | None,
    expires: str | None,
) -> Terms:
    terms: Terms = {}
    if budget is not None:
        terms["budget"] = None if _lifts(budget) else parse_budget(budget)
    if period is not None:
        terms["period"] = period
    if rate_limit is not None:
        if not (_lifts(rate_limit) or re.fullmatch(r"[0-9]{1,18}", rate_limit.strip())):
            raise SetupError(f"--rate-limit takes a whole number of requests a minute, or none, not {rate_limit!r}.")
        terms["rate_limit"] = None if _lifts(rate_limit) else int(rate_limit)
    if models is not None:
        names = ",".join(models).replace(",", " ").split()
        terms["models"] = None if _lifts("".join(names)) else resolve_models(config.catalog, names)
    if expires is not None:
        terms["expires"] = None if _lifts(expires) else _moment(expires.strip())
    return terms


def _lifts(text: str) -> bool:
    return text.strip().lower() == "none"


def _moment(text: str) -> datetime:
    if found := re.fullmatch(r"([0-9]{1,5})([hd])", text):
        return datetime.now(UTC) + timedelta(hours=int(found[1]) * (24 if found[2] == "d" else 1))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise SetupError(
            f"--expires takes 30d, 12h, 2030-01-31, 2030-01-31T18:00-03:00 or none, not {text!r}."
        ) from None
