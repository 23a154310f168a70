"""The command line of `scripts/bench`."""

import argparse
import os
import sys
import time
from pathlib import Path

from benchmarks import chart, machine, report
from benchmarks.gateway import measure as gateway
from benchmarks.gateway import streams
from benchmarks.install import environment
from benchmarks.rounds import PROFILE_SUFFIXES, Session
from benchmarks.runtime import measure as runtime
from benchmarks.targets import NAMES

PARTS = {"gateway": gateway, "streams": streams, "runtime": runtime}
ALONE = ("wide", "soak")  # These import Guarita, so they run in an environment that has it.


def parse() -> Session:
    listing = "\n".join(f"  {name:9} {' '.join(part.WORKLOADS)}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measures Guarita beside its peers. With no arguments, it runs every part below.\n"
        "`scripts/bench wide` and `scripts/bench soak` try Guarita alone, and each has its own --help.",
        epilog=f"parts and their workloads:\n{listing}\n\nexample:\n  scripts/bench large --peers portkey --rounds 3",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("what", nargs="*", metavar="PART|WORKLOAD", help="what to run; `gateway large` and `large` are the same")
    add(
        "-p",
        "--peers",
        nargs="*",
        choices=list(NAMES)[1:],
        metavar="PEER",
        help="%(choices)s; or none, for Guarita alone",
    )
    add("--no-guarita", action="store_true", help="measure only the peers")
    add("-r", "--rounds", type=int, default=5, help="counted rounds, after one to warm up (%(default)s)")
    add("-s", "--seconds", type=float, default=1, help="length of a contender's turn (%(default)s)")
    add("--streams", type=int, default=5000, help="how many slow streams (%(default)s)")
    add("--profile", nargs="?", const="flamegraph", choices=PROFILE_SUFFIXES, help="also run Guarita under py-spy")
    add("-o", "--out", type=Path, default=Path(os.environ["GUARITA_BENCH_CACHE"], "results"), help="(%(default)s)")
    given = parser.parse_args()

    every = [workload for part in PARTS.values() for workload in part.WORKLOADS]
    if unknown := [word for word in given.what if word not in PARTS and word not in every]:
        parser.error(f"there is no part or workload {unknown[0]!r}. Choose from:\n{listing}")
    if min(given.rounds, given.seconds, given.streams) <= 0:
        parser.error("--rounds, --seconds and --streams must be above 0")
    workloads = [word for word in given.what if word in every]
    for name, part in PARTS.items():
        if (name in given.what or not given.what) and not set(part.WORKLOADS) & set(workloads):
            workloads += part.WORKLOADS
    contenders = [] if given.no_guarita else ["guarita"]
    contenders += list(NAMES)[1:] if given.peers is None else given.peers
    return Session(
        workloads, contenders, given.rounds, given.seconds, given.streams, given.profile, given.out.resolve()
    )


def main() -> int:
    if sys.argv[1:] and sys.argv[1] in ALONE:
        python = environment("alone") / "bin" / "python"
        os.execv(python, [python, "-m", f"benchmarks.{sys.argv[1]}", *sys.argv[2:]])
    session, started = parse(), time.monotonic()
    machine.become_load()
    session.out.mkdir(parents=True, exist_ok=True)

    try:
        for part in PARTS.values():
            if set(part.WORKLOADS) & set(session.workloads):
                part.measure(session)
    except KeyboardInterrupt:
        session.failures.append("interrupted; these are the workloads that had finished")

    tables = report.markdown(session)
    files = {
        "results.md": tables,
        "results.json": report.as_json(session),
        "cpu.svg": chart.svg(report.medians(session)),
    }
    for name, text in files.items():
        (session.out / name).write_text(text, encoding="utf-8")
    print(f"\n{tables}", flush=True)
    machine.log(f"Took {time.monotonic() - started:.0f} s. Wrote {', '.join(files)} in {session.out}")
    return 1 if session.failures else 0


if __name__ == "__main__":
    sys.exit(main())
