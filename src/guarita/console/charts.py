"""A chart's shapes. Each step of time is one unit wide, and the plot is `HEIGHT` units high."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from guarita.accounts.reports import Totals
from guarita.console.figures import Figure

HEIGHT = 100

Values = list[float | None]


class Series(NamedTuple):
    name: str
    steps: Sequence[Totals | None]  # None where it had no requests.


class Chart(NamedTuple):
    figure: Figure
    total: str
    peak: tuple[int, str]  # The worst or busiest step, and its value.
    ticks: list[str]  # From the top.
    paths: list[str]  # One for each series.
    dots: list[str]  # Likewise: the points of a line that stand alone.
    rows: list[str]  # For each step, its values in words.


def chart(figure: Figure, total: Totals, series: Sequence[Series]) -> Chart:
    values = [[None if sums is None else figure.of(sums) for sums in each.steps] for each in series]
    steps = list(zip(*values, strict=True))
    known = [value for each in values for value in each if value is not None]
    if figure.ceiling is not None:
        top = figure.ceiling
        # The interest is in the last few percent, so the scale starts just under the worst value.
        bottom = next(top * floor for floor in (0.9, 0.8, 0.5, 0) if min(known, default=top) >= top * floor)
    else:
        bottom, top = 0, _round_up(max([sum(filter(None, step)) for step in steps] if figure.adds_up else [0, *known]))
    scaled = [[None if v is None else (v - bottom) / (top - bottom) * HEIGHT for v in each] for each in values]
    ticks = [figure.show(value) for value in (top, (top + bottom) / 2, bottom)]
    join, pick = (sum, max) if figure.adds_up else (min, min) if figure.ceiling else (max, max)
    heights = {at: join(found) for at, step in enumerate(steps) if (found := [v for v in step if v is not None])}
    peak = pick(heights, key=heights.__getitem__, default=0)
    return Chart(
        figure,
        figure.show(figure.of(total)),
        (peak, figure.show(heights.get(peak))),
        ticks if any(known) or (known and not figure.adds_up) else [],
        _bars(scaled) if figure.adds_up else list(map(_line, scaled)),
        [] if figure.adds_up else list(map(_dots, scaled)),
        [_in_words(figure, series, step) for step in steps],
    )


def _in_words(figure: Figure, series: Sequence[Series], step: Sequence[float | None]) -> str:
    pairs = zip(series, step, strict=True)
    return "\n".join(f"{each.name}: {figure.show(value)}" for each, value in pairs if value is not None)


def _round_up(most: float) -> float:
    """To a round number whose half is round too."""
    power = 10.0 ** math.floor(math.log10(max(most, 2)))
    return next(power * each for each in (1, 2, 3, 4, 6, 8, 10) if power * each >= max(most, 2) and power * each != 3)


def _bars(series: list[Values]) -> list[str]:
    floors, paths = [float(HEIGHT)] * len(series[0]), []
    for values in series:
        path = ""
        for step, height in enumerate(values):
            if height:
                floors[step] -= height
                path += f"M{step}.14 {floors[step]:.2f}h.72v{height:.2f}h-.72z"
        paths.append(path)
    return paths


def _line(values: Values) -> str:
    """It breaks where there is no value."""
    path, joined = "", False
    for step, height in enumerate(values):
        if height is not None:
            path += f"{'L' if joined else 'M'}{step}.5 {HEIGHT - height:.2f}"
        joined = height is not None
    return path


def _dots(values: Values) -> str:
    around = zip([None, *values], values, [*values[1:], None], strict=False)
    return "".join(
        f"M{step}.5 {HEIGHT - height:.2f}h.001"
        for step, (before, height, after) in enumerate(around)
        if height is not None and before is None and after is None
    )
