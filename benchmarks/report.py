"""Turns a session's samples into verdicts, tables and JSON."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.rounds import Session
from benchmarks.targets import CEILINGS, MEASURES, NAMES, RATIOS

Medians = dict[str, dict[str, float]]


@dataclass
class Verdict:
    measure: str
    peer: str
    ratio: float  # The peer's median over Guarita's.
    lowest: float  # Of the same ratio within one round.
    highest: float
    target: float
    met: bool | None  # None: met against the peers that ran, but a better one may be missing.


def medians(session: Session) -> Medians:
    """In the order of MEASURES and NAMES."""
    taken = {measure: session.samples[measure] for measure in MEASURES if measure in session.samples}
    return {measure: {name: median(of[name]) for name in NAMES if name in of} for measure, of in taken.items()}


def verdicts(session: Session) -> list[Verdict]:
    found = []
    for target in RATIOS:
        samples = session.samples.get(target.measure, {})
        peers = [name for name in target.peers if name in samples]
        if not peers or "guarita" not in samples:
            continue
        best = min(peers, key=lambda name: median(samples[name]))
        ratio = median(samples[best]) / median(samples["guarita"])
        by_round = [theirs / ours for theirs, ours in zip(samples[best], samples["guarita"], strict=True)]
        met = ratio >= target.times and (len(peers) == len(target.peers) or None)
        found.append(Verdict(target.measure, best, ratio, min(by_round), max(by_round), target.times, met))
    return found


def number(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 or figure == int(figure) else f"{figure:.3g}"


def markdown(session: Session) -> str:
    figures = medians(session)
    sections = [_figures_table(part, figures) for part in dict.fromkeys(MEASURES[key].part for key in figures)]
    sections.append(_targets_table(session, figures))
    notes = [*session.checks, *(f"**Failed:** {failure.splitlines()[0]}" for failure in session.failures)]
    sections.append("\n".join(f"- {note}" for note in notes))
    setting = "Medians of {rounds} x {seconds:g} s, {date}; {cpu}, {cores} cores, Python {python}."
    sections.append(setting.format(**_setting(session)))
    return "\n\n".join(filter(None, sections)) + "\n"


def as_json(session: Session) -> str:
    measures = {
        key: {**asdict(MEASURES[key]), "medians": figures, "rounds": session.samples[key]}
        for key, figures in medians(session).items()
    }
    targets = [asdict(verdict) for verdict in verdicts(session)]
    findings = {"measures": measures, "targets": targets, "checks": session.checks, "failures": session.failures}
    return json.dumps(_setting(session) | findings, indent=2, ensure_ascii=False) + "\n"


def _figures_table(part: str, figures: Medians) -> str:
    of_part = {key: row for key, row in figures.items() if MEASURES[key].part == part}
    names = [name for name in NAMES if any(name in row for row in of_part.values())]
    rows = [
        [f"{MEASURES[key].title} ({MEASURES[key].unit})", *(number(row[n]) if n in row else "failed" for n in names)]
        for key, row in of_part.items()
    ]
    return table([part, *(NAMES[name] for name in names)], rows)


def _targets_table(session: Session, figures: Medians) -> str:
    words = {True: "met", False: "MISSED", None: "met so far"}
    rows = [
        [
            f"{MEASURES[v.measure].title}, against {NAMES[v.peer]}",
            f"{v.ratio:.2f}x",
            f"{v.lowest:.2f}-{v.highest:.2f}",
            f"{v.target:.2g}x",
            words[v.met],
        ]
        for v in verdicts(session)
    ]
    for key, ceiling in CEILINGS.items():
        if key in figures:
            measure, ours = MEASURES[key], figures[key]["guarita"]
            title = f"{session.streams:,} slow streams, {measure.title.lower()} ({measure.unit})"
            rows.append([title, number(ours), "", f"at most {ceiling}", words[ours <= ceiling]])
    return table(["Peer's cost over Guarita's", "Measured", "By round", "Target", "Verdict"], rows) if rows else ""


def table(head: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it reads as well in a terminal."""
    first, *rest = (max(4, *map(len, column)) for column in zip(head, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in rest)]
    padded = ([row[0].ljust(first), *map(str.rjust, row[1:], rest)] for row in [head, rule, *rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _setting(session: Session) -> dict[str, Any]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "rounds": session.rounds,
        "seconds": session.seconds,
    }
