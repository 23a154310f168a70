"""Takes turns between contenders, so that a change in the machine's speed falls on all of them alike."""

import signal
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.install import harness_program
from benchmarks.machine import BenchError, log

Trial = Callable[[float], dict[str, float]]  # Works for so many seconds; gives a figure for each of its measures.

PROFILE_SUFFIXES = {"flamegraph": "svg", "speedscope": "json", "raw": "txt"}


@dataclass
class Session:
    """What was asked for, and what has been found so far."""

    workloads: list[str]
    contenders: list[str]
    rounds: int
    seconds: float
    streams: int
    profile: str | None
    out: Path
    samples: dict[str, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(dict))
    checks: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def record(self, contender: str, figures: dict[str, float]) -> None:
        for measure, figure in figures.items():
            self.samples[measure].setdefault(contender, []).append(figure)

    @contextmanager
    def attempt(self, contender: str, what: str) -> Iterator[None]:
        """One contender's failure is reported, and the others go on."""
        try:
            yield
        except (BenchError, OSError) as error:
            self.failures.append(f"{contender}, {what}: {str(error) or type(error).__name__}")
            log(f"FAILED {self.failures[-1]}")

    def compare(self, workload: str, trials: dict[str, Trial]) -> None:
        """Round 0 warms up and is not counted. A contender that fails in any round gets no figure."""
        taken: dict[str, list[dict[str, float]]] = {name: [] for name in trials}
        for number in range(self.rounds + 1):
            names = list(taken)
            for name in reversed(names) if number % 2 else names:
                with self.attempt(name, workload):
                    taken[name].append(trials[name](self.seconds))
            taken = {name: figures for name, figures in taken.items() if len(figures) > number}
            if number and taken:
                latest = (f"{name} {next(iter(figures[-1].values())):,.1f}" for name, figures in taken.items())
                log(f"{workload} {number}/{self.rounds}: {', '.join(latest)}")
        for name, rounds in taken.items():
            for figures in rounds[1:]:
                self.record(name, figures)

    def take_profile(self, workload: str, trial: Trial, pid: int) -> None:
        """A round of its own, since sampling slows what it samples."""
        if not self.profile:
            return
        with self.attempt("guarita", f"profile of {workload}"), profiling(pid, self.profile, self.out, workload):
            trial(max(self.seconds, 8))


@contextmanager
def profiling(pid: int, form: str, out: Path, name: str) -> Iterator[None]:
    file = out / f"profile-{name}.{PROFILE_SUFFIXES[form]}"
    options = ["--pid", str(pid), "--format", form, "--rate", "250", "--nonblocking", "--output", str(file)]
    spy = subprocess.Popen([harness_program("py-spy"), "record", *options], stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        spy.send_signal(signal.SIGINT)
        status = spy.wait()
    if status:
        raise BenchError("py-spy failed. It needs root, or `sysctl kernel.yama.ptrace_scope=0`.")
    log(f"Wrote {file}")
