"""What the console measures in the ledger's sums."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from guarita.accounts.reports import Totals
from guarita.console import formats
from guarita.wire.money import rounded_usd

_sums = attrgetter(*Totals.__struct_fields__[4:])


class Figure(NamedTuple):
    title: str
    of: Callable[[Totals], float | None]
    show: Callable[[float | None], str]
    adds_up: bool = True  # Its groups can be stacked.
    ceiling: float | None = None


def added(groups: Sequence[Totals]) -> Totals:
    return Totals(None, None, None, None, *map(sum, zip(*map(_sums, groups), strict=True)))


def valid_share(sums: Totals) -> float | None:
    return 1 - sums.invalid_calls / sums.calls if sums.calls else None


FIGURES = (
    Figure("Spend", lambda sums: sums.cost, rounded_usd),
    Figure("Requests", lambda sums: sums.requests, formats.short),
    Figure("Tokens", lambda sums: sums.prompt_tokens + sums.completion_tokens, formats.short),
    Figure("Latency", lambda sums: sums.mean_latency_ms, formats.duration, adds_up=False),
    Figure("Errors", lambda sums: sums.errors, formats.short),
    Figure("Valid calls", valid_share, formats.percent, adds_up=False, ceiling=1),
)
