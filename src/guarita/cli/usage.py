"""`guarita usage`."""

import csv
import re
import sys
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter

from guarita.accounts.keys import find_key, list_keys
from guarita.accounts.reports import Dimension, Filter, Totals, totals
from guarita.accounts.rollups import DAY
from guarita.cli.databases import gateway_database
from guarita.cli.options import ConfigFile, Flag
from guarita.cli.output import print_table, printable
from guarita.config import load_config
from guarita.wire.errors import SetupError
from guarita.wire.money import to_usd

GROUPS: dict[str, Dimension] = {"day": "start", "key": "key_id", "model": "model", "provider": "provider"}
COUNTS = ("requests", "errors", "prompt_tokens", "completion_tokens")
MORE_COUNTS = ("cached_tokens", "reasoning_tokens", "calls", "invalid_calls", "estimated", "unpriced")


def command(
    *,
    by: Annotated[list[str] | None, Parameter(negative=(), consume_multiple=True)] = None,
    since: str | None = None,
    until: str | None = None,
    key: str | None = None,
    model: str | None = None,
    provider: str | None = None,
    format: Literal["table", "json", "csv"] = "table",
    json: Flag = False,
    csv: Flag = False,
    config: ConfigFile = None,
) -> None:
    """Report requests, tokens and cost from the ledger. Days are in UTC, and costs in US dollars.

    Parameters
    ----------
    by
        Any of day, key, model and provider, such as day,model. Default: day.
    since
        The first day, such as 2030-01-31, or 7d for the last seven days.
    until
        The last day, which is included.
    key
        Only this key, by id or name.
    model
        Only this model.
    provider
        Only this provider.
    format
        How to print the report.
    json
        The same as --format json.
    csv
        The same as --format csv.
    """
    groups = list(dict.fromkeys(",".join(by or ["day"]).lower().replace(",", " ").split()))
    if not groups or not set(groups) <= set(GROUPS):
        raise SetupError(f"--by takes day, key, model or provider, such as day,model, not {','.join(groups)!r}.")
    if len(formats := {format, "json" if json else "table", "csv" if csv else "table"} - {"table"}) > 1:
        raise SetupError("Choose one of JSON and CSV.")
    first = 0 if since is None else _day("--since", since)
    last = 2**40 if until is None else _day("--until", until)
    if first > last:
        raise SetupError("--since is after --until, so no day is left. Swap them.")
    settings = load_config(config, require_keys=False)
    if model and (listed := settings.catalog.get(model)):
        model = listed.id
    with gateway_database(settings) as db:
        where = Filter(None if key is None else find_key(db, key).id, model, provider)
        with db.snapshot() as conn:
            found = totals(conn, [GROUPS[group] for group in groups], where, since=first, until=last + DAY)
        names = {each.id: each.name for each in list_keys(db)} if "key" in groups else {}
    labels = [label for group in groups for label in (["key", "key_id"] if group == "key" else [group])]
    rows = [_row(group, labels, names) for group in found]
    if "json" in formats:
        print(msgspec.json.Encoder(decimal_format="number").encode({"data": rows}).decode())
    elif "csv" in formats:
        _print_csv([*labels, *COUNTS, *MORE_COUNTS, "cost"], rows)
    else:
        _print_table(labels, rows, found)


def _day(option: str, text: str) -> int:
    if found := re.fullmatch(r"([1-9][0-9]{0,3})d", text.strip()):
        return (int(time.time()) // DAY - int(found[1]) + 1) * DAY
    try:
        return (date.fromisoformat(text.strip()) - date(1970, 1, 1)).days * DAY
    except ValueError:
        raise SetupError(f"{option} takes a day such as 2030-01-31, or a count such as 7d, not {text!r}.") from None


def _row(group: Totals, labels: list[str], names: dict[str, str]) -> dict[str, Any]:
    day = datetime.fromtimestamp(group.start or 0, UTC).date().isoformat()
    special = {"day": day, "key": names.get(group.key_id or "", "")}
    row = {
        name: special[name] if name in special else getattr(group, name) for name in (*labels, *COUNTS, *MORE_COUNTS)
    }
    return row | {"cost": to_usd(group.cost)}


def _print_csv(headers: list[str], rows: list[dict[str, Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(headers)
    writer.writerows(map(_cell, row.values()) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run it as a formula.
        return printable(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)
    return f"{value:f}" if isinstance(value, Decimal) else value


def _print_table(labels: list[str], rows: list[dict[str, Any]], found: list[Totals]) -> None:
    if not rows:
        print("No requests match.", file=sys.stderr)
        return
    total = dict.fromkeys(labels, " ") | {labels[0]: "total", "cost": to_usd(sum(group.cost for group in found))}
    rows = [*rows, total | {name: sum(row[name] for row in rows) for name in COUNTS}]
    places = max(2, *(len(f"{row['cost']:f}".partition(".")[2]) for row in rows))
    headers = [name.replace("_", " ").upper() for name in (*labels, *COUNTS, "cost $")]
    lines = (
        [*(row[name] or "-" for name in labels), *(f"{row[name]:,}" for name in COUNTS), f"{row['cost']:.{places}f}"]
        for row in rows
    )
    print_table(headers, lines, right=headers[len(labels) :])
    if estimated := sum(group.estimated for group in found):
        print(f"Requests whose cost is an estimate: {estimated:,}.")
    if unpriced := sum(group.unpriced for group in found):
        print(f"Requests to models with no known price, which the cost leaves out: {unpriced:,}.")
