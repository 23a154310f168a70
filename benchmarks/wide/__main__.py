"""The command line of `scripts/bench wide`."""

import argparse
import importlib
import sys
import time
from pathlib import Path

from benchmarks import machine, wide
from benchmarks.install import cache
from benchmarks.rig import fake_provider
from benchmarks.rounds import PROFILE_SUFFIXES

SECTIONS = ("dialects", "databases", "capacity", "library", "commands", "huge", "limits")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench wide", description=wide.__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; the default is all")
    add("-k", "--only", default="", metavar="PATTERN", help="only the figures whose names match, as 'images.*gemini'")
    add("-s", "--seconds", type=float, default=0.15, help="the least time spent on a figure (%(default)s)")
    add("--profile", nargs="?", const="flamegraph", choices=PROFILE_SUFFIXES, help="run each figure under py-spy")
    add("-o", "--out", type=Path, default=cache() / "results", help="(%(default)s)")
    given, started = parser.parse_args(), time.monotonic()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}. Choose from {', '.join(SECTIONS)}")
    machine.become_load()
    given.out.mkdir(parents=True, exist_ok=True)

    with fake_provider() as fake:
        survey = wide.Survey(fake, given.only, given.seconds, given.profile, given.out.resolve())
        try:
            for name in given.sections or SECTIONS:
                importlib.import_module(f"benchmarks.wide.{name}").measure(survey)
                machine.log(f"Finished {name} at {time.monotonic() - started:.0f} s")
        except KeyboardInterrupt:
            survey.failures.append("interrupted; these are the sections that had finished")

    failures = "\n".join(f"- **Failed:** {failure}" for failure in survey.failures)
    tables = "\n\n".join(filter(None, [*survey.sections, failures])) + "\n"
    (given.out / "wide.md").write_text(tables, encoding="utf-8")
    print(f"\n{tables}", flush=True)
    machine.log(f"Wrote wide.md in {given.out}")
    return 1 if survey.failures else 0


if __name__ == "__main__":
    sys.exit(main())
