"""The Activity pages."""

import time
from collections import defaultdict
from typing import NamedTuple

from starlette.responses import Response

from guarita.accounts import list_keys
from guarita.accounts.keys import select_key
from guarita.accounts.reports import Dimension, Filter, Totals, find_entry, newest_entries, totals
from guarita.accounts.rollups import DAY, HOUR, MINUTE
from guarita.catalog import Catalog
from guarita.console import formats
from guarita.console.charts import Series, chart
from guarita.console.figures import FIGURES, added, valid_share
from guarita.console.visit import PAGE, Visit, not_found, redirect


class Span(NamedTuple):
    title: str
    step: int
    steps: int
    label: str  # A `strftime` pattern.


class Group(NamedTuple):
    id: str
    name: str
    sums: Totals
    colour: int


SPANS = {
    "1h": Span("hour", MINUTE, 60, "%H:%M"),
    "24h": Span("24 hours", HOUR, 24, "%H:%M"),
    "7d": Span("7 days", DAY, 7, "%b %d"),
    "30d": Span("30 days", DAY, 30, "%b %d"),
}
COLOURS = 5  # Groups past these are drawn together.
_MOST_GROUPS = 100
_MOST_KEYS = 300  # In the menu, newest first. Any other is reached from its own page.


def overview(visit: Visit) -> Response:
    if wanted := visit.query("id"):
        return redirect(f"/console/activity/{formats.segment(wanted)}")
    span_name = visit.query("range") if visit.query("range") in SPANS else "24h"
    span, by = SPANS[span_name], "key" if visit.query("by") == "key" else "model"
    dimension: Dimension = "key_id" if by == "key" else "model"
    named = visit.catalog.get(visit.query("model"))
    where = Filter(visit.query("key") or None, named.id if named else visit.query("model") or None)
    now, before = int(time.time()), visit.position("before")
    starts = [(now // span.step - back) * span.step for back in reversed(range(span.steps))]
    keys = {key.id: key for key in list_keys(visit.accounts.db)}
    with visit.snapshot() as conn:
        cells = totals(conn, [dimension, "start"], where, step=span.step, since=starts[0], until=starts[-1] + 1)
        entries = newest_entries(
            conn,
            where,
            failed=bool(visit.query("failed")),
            before=None if before is None else int(before),
            limit=PAGE + 1,
        )
        unused = not (cells or entries or newest_entries(conn, limit=1))

    cells_of = defaultdict(list)
    for cell in cells:
        cells_of[getattr(cell, dimension)].append(cell)
    sums = {id: added(own) for id, own in cells_of.items()}
    ranked = sorted(sums, key=lambda id: (-sums[id].cost, -sums[id].requests, id))
    groups = [
        Group(id, keys[id].name if by == "key" and id in keys else id, sums[id], min(rank, COLOURS))
        for rank, id in enumerate(ranked)
    ]
    series = [_series(group.name, cells_of[group.id], starts) for group in groups[:COLOURS]]
    if rest := ranked[COLOURS:]:
        name = groups[-1].name if len(rest) == 1 else f"{len(rest)} others"
        series.append(_series(name, [cell for id in rest for cell in cells_of[id]], starts))
    total = added(list(sums.values()))
    menu = {*list(keys)[-_MOST_KEYS:], where.key_id}
    return visit.page(
        "activity",
        unused=unused,
        spans=SPANS,
        span_name=span_name,
        by=by,
        keys=keys,
        key_menu=[key for key in keys.values() if key.id in menu],
        model=where.model,
        models=sorted({*_callable(visit.catalog), *filter(None, [where.model]), *(ranked if by == "model" else ())}),
        labels=[formats.moment(start, span.label) for start in starts],
        series=[each.name for each in series],
        charts=[chart(figure, total, series) for figure in FIGURES] if series else [],
        total=total,
        groups=groups[:_MOST_GROUPS],
        more_groups=max(0, len(groups) - _MOST_GROUPS),
        valid_share=valid_share,
        entries=entries[:PAGE],
        older=visit.link(before=entries[PAGE - 1].seq) if len(entries) > PAGE else None,
    )


def one(visit: Visit) -> Response:
    with visit.snapshot() as conn:
        entry = find_entry(conn, visit.subject)
        if entry is None:
            raise not_found(
                "The ledger has no request with that id. It may still be running, be older than the ledger is kept, or"
                " have been made by an agent that calls providers itself."
            )
        key = select_key(conn, entry.key_id)
    return visit.page("request", request=entry.generation, key=key)


def _callable(catalog: Catalog) -> list[str]:
    return [model.id for model in catalog if any(endpoint.provider.usable for endpoint in model.endpoints)]


def _series(name: str, cells: list[Totals], starts: list[int]) -> Series:
    at = defaultdict(list)
    for cell in cells:
        at[cell.start].append(cell)
    return Series(name, [added(at[start]) if start in at else None for start in starts])
