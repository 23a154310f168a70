"""Figures as people read them."""

from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import msgspec

from guarita.wire.money import Picos, exact_usd, rounded_usd, to_picos

NOTHING = "–"


def per_million(per_token: str | None) -> str:
    return "unknown" if per_token is None else exact_usd(to_picos(Decimal(per_token)) * 10**6)


def picos(dollars: Decimal | None) -> Picos | None:
    return None if dollars is None else to_picos(dollars)


def count(number: float | None) -> str:
    return NOTHING if number is None else f"{round(number):,}"


def short(number: float | None) -> str:
    if number is None:
        return NOTHING
    rounded = float(f"{number:.3g}")
    for size, unit in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if rounded >= size:
            return f"{rounded / size:g}{unit}"
    return f"{rounded:g}"


def duration(ms: float | None) -> str:
    if ms is None:
        return NOTHING
    return f"{ms:.0f} ms" if ms < 999.5 else f"{round(ms / 1000, 2 if ms < 10_000 else 1):,g} s"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{round(min(share * 100, 99.9) if share < 1 else 100, 1):g}%"


def moment(at: float | None, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return NOTHING if at is None else datetime.fromtimestamp(at, UTC).strftime(pattern)


def words(name: str) -> str:
    return name.replace("_", " ")


def segment(id: str) -> str:
    """An id as the end of a path. A browser would fold `a/../b`, so such an id has its slashes escaped too."""
    return quote(id, safe="" if {"", ".", ".."} & set(id.split("/")) else "/:@")


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


FILTERS: dict[str, Callable[..., object]] = {"usd": rounded_usd} | {
    each.__name__: each
    for each in (exact_usd, per_million, picos, count, short, duration, percent, moment, words, segment, as_json)
}
