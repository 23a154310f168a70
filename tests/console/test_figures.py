import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.accounts.reports import Totals
from guarita.console import formats
from guarita.console.charts import HEIGHT, Series, chart
from guarita.console.figures import FIGURES, added


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        *(("usd", None, "unknown"), ("usd", 0, "$0.00"), ("usd", 1, "$0.000000000001")),
        *(("usd", 861_400_000, "$0.000861"), ("usd", 1_234_567 * 10**9, "$1,234.57")),
        *(("per_million", "0.000000075", "$0.075"), ("short", 999_999, "1M"), ("short", 12, "12")),
        *(("percent", 0.99999, "99.9%"), ("percent", 1, "100%"), ("percent", 0.00001, "<0.1%"), ("percent", 0, "0%")),
        *(("duration", 999.7, "1 s"), ("duration", 0, "0 ms"), ("duration", 1234, "1.23 s")),
    ],
)
def test_figures_read_well(name, value, shown):
    assert formats.FILTERS[name](value) == shown


def sums(size, share):
    part = int(size * share)
    return Totals(requests=1, errors=part, cost=size, timed=part, latency_ms=size, calls=size, invalid_calls=part)


steps = st.lists(st.none() | st.builds(sums, st.integers(0, 10**18), st.floats(0, 0.999)), min_size=4, max_size=4)


@given(st.lists(steps, min_size=1, max_size=3))
def test_every_mark_stays_inside_its_chart(series):
    total = added([each for steps in series for each in steps if each])
    for figure in FIGURES:
        drawn = chart(figure, total, [Series("a", steps) for steps in series])
        heights = re.findall(r"[ML][\d.]+ (-?[\d.]+)", "".join(drawn.paths + drawn.dots))
        assert all(0 <= float(height) <= HEIGHT for height in heights)


def test_bars_stack_to_scale():
    first, second = [Totals(requests=10), None], [Totals(requests=30), Totals(requests=20)]
    drawn = chart(FIGURES[1], Totals(requests=60), [Series("a", first), Series("b", second)])
    assert (drawn.ticks, drawn.peak, drawn.rows) == (["40", "20", "0"], (0, "40"), ["a: 10\nb: 30", "b: 20"])
    assert [re.findall(r" ([\d.]+)h.72v([\d.]+)", path) for path in drawn.paths] == [
        [("75.00", "25.00")],
        [("0.00", "75.00"), ("50.00", "50.00")],
    ]
