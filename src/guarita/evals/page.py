"""A report as one HTML file, with no script and nothing to fetch."""

import math
from dataclasses import dataclass
from decimal import Decimal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from guarita.evals.junit import as_text
from guarita.evals.report import Report, Score, money
from guarita.evals.statistics import percent

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 660, 20, 290
_LINE = 17  # Of a label.


@dataclass
class _Point:
    score: Score
    colour: int
    x: float
    y: float
    top: float
    bottom: float
    label_y: float = 0


def page(report: Report) -> bytes:
    environment = Environment(
        loader=PackageLoader("guarita.evals", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else as_text(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = percent
    return environment.get_template("page.html").render(report=report, chart=_chart(report)).encode()


def _chart(report: Report) -> dict[str, object]:
    """Cost of a try against success. Where no model has a price, or all are free, tokens stand in for cost."""
    scored = [score for score in report.models if score.metrics["success"].of]
    priced = any(score.cost for score in scored)
    shown = [score for score in scored if not priced or score.cost is not None]
    costs = [float((s.cost or 0) if priced else sum(s.tokens.values())) / s.metrics["success"].of for s in shown]
    rough = (max(costs, default=0) or 1) * 1.05 / 5
    unit = 10 ** math.floor(math.log10(rough))
    step: float = next(unit * each for each in (1, 2, 2.5, 5, 10) if unit * each >= rough)

    def across(cost: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * cost / (5 * step), 1)

    def down(share: float | None) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (share or 0), 1)

    points = []
    for score, cost in zip(shown, costs, strict=True):
        success = score.metrics["success"]
        colour = report.models.index(score) % 8
        points.append(_Point(score, colour, across(cost), down(success.rate), down(success.high), down(success.low)))
    # The labels stand in the margin, each as near its point's height as the others allow.
    points.sort(key=lambda point: point.y)
    floor = 0.0
    for place, point in enumerate(points):
        floor = point.label_y = max(floor + _LINE, min(point.y, _BOTTOM - _LINE * (len(points) - 1 - place)))
    ticks = [step * n for n in range(6)]
    return {
        "points": points,
        "priced": priced,
        "left_out": [score.model for score in scored if priced and score.cost is None],
        "columns": [(across(t), money(Decimal(f"{t:.3g}")) if priced else f"{t:,.6g}") for t in ticks],
        "rows": [(down(n / 4), f"{n * 25}%") for n in range(5)],
        "box": (_LEFT, _RIGHT, _TOP, _BOTTOM),
        "height": max(_BOTTOM + 50, floor + _LINE),
    }
