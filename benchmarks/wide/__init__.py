"""Guarita alone, through each interface, at the usual size and at ten times that."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.machine import BenchError, log
from benchmarks.report import number, table
from benchmarks.rig import Fake
from benchmarks.rounds import profiling

SCALES = (1, 10)
STEEP = 15  # Ten times the input may cost this many times as much before it is marked: timings are not exact.


@dataclass
class Survey:
    """What was asked for, and what has been found so far."""

    fake: Fake
    only: str
    seconds: float
    profile: str | None
    out: Path
    sections: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def cell(self, name: str, measure: Callable[[], str]) -> str:
        """Empty if it was not asked for. One failure does not stop the rest."""
        if not re.search(self.only, name, re.IGNORECASE):
            return ""
        try:
            found = measure()
        except (BenchError, OSError) as error:
            self.failures.append(f"{name}: {error!r}")
            found = "failed"
        log(f"{name}: {self.failures[-1] if found == 'failed' else found}")
        return found

    def add(self, title: str, head: list[str], rows: list[list[str]]) -> None:
        if rows := [row for row in rows if any(row[1:])]:
            self.sections.append(f"## {title}\n\n{table(head, rows)}")

    def profiled(self, pid: int, name: str) -> AbstractContextManager[None]:
        slug = re.sub(r"\W+", "-", name.lower()).strip("-")
        return profiling(pid, self.profile, self.out, slug) if self.profile else nullcontext()


def growth(measure: Callable[[int], float]) -> str:
    """From seconds at each scale to milliseconds, and their ratio."""
    usual, large = (measure(scale) * 1e3 for scale in SCALES)
    ratio = f"{large / usual:.1f}x"
    return f"{number(usual)} / {number(large)} ({f'**{ratio}**' if large / usual > STEEP else ratio})"
