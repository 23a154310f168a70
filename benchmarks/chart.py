"""The CPU figures as an SVG: one panel of bars for each workload, on a linear scale from zero."""

from benchmarks.report import Medians, number
from benchmarks.targets import MEASURES, NAMES

COLUMN, PANEL, ROW = 440, 126, 21
LABEL, BAR, MARGIN = 108, 250, 20
STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}.unit{font-weight:400;fill:#59636e}"
    ".peer{fill:#afb8c1}.guarita{fill:#1a7f5a}"
)


def svg(figures: Medians) -> str:
    drawn = [key for key in figures if MEASURES[key].unit == "CPU µs"]
    parts = list(dict.fromkeys(MEASURES[key].part for key in drawn))
    columns = [[key for key in drawn if MEASURES[key].part == part] for part in parts]
    panels = [
        _panel(key, figures[key], MARGIN + across * COLUMN, MARGIN + down * PANEL)
        for across, column in enumerate(columns)
        for down, key in enumerate(column)
    ]
    width, height = MARGIN + COLUMN * len(columns), MARGIN + PANEL * max(map(len, columns), default=0)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img">',
            "<title>CPU time of Guarita and its peers on each workload. Shorter is better.</title>",
            f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
            *panels,
            "</svg>\n",
        ]
    )


def _panel(key: str, figures: dict[str, float], x: int, y: int) -> str:
    measure, longest = MEASURES[key], max(figures.values())
    title = (
        f'{measure.part}: {measure.title[0].lower()}{measure.title[1:]} <tspan class="unit">({measure.unit})</tspan>'
    )
    lines = [f'<g transform="translate({x} {y})"><text class="title" y="12">{title}</text>']
    for row, (name, figure) in enumerate(sorted(figures.items(), key=lambda item: item[1]), start=1):
        top, length = row * ROW + 2, max(1, BAR * figure / longest)
        kind = "guarita" if name == "guarita" else "peer"
        lines.append(
            f'<text y="{top + 12}">{NAMES[name]}</text>'
            f'<rect class="{kind}" x="{LABEL}" y="{top}" width="{length:.1f}" height="15"/>'
            f'<text x="{LABEL + length + 6:.1f}" y="{top + 12}">{number(figure)}</text>'
        )
    return "\n".join([*lines, "</g>"])
