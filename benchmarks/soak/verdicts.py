"""What must hold when the traffic ends. Each check gives its name, what it found, and whether that passes."""

import json
import sqlite3
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from statistics import median
from typing import NamedTuple

from benchmarks.machine import bare_environment
from benchmarks.rig import GUARITA, Server
from benchmarks.soak.traffic import Traffic

MEMORY_DRIFT = 0.02
DESCRIPTOR_DRIFT = 40  # Open requests and pooled connections come and go.
DESCRIPTORS_KEPT = 15  # The database's connections, which open when they are first needed.
SETTLING = 60  # Seconds for an idle server to hand its lease back.

Verdict = tuple[str, str, bool]


class Sample(NamedTuple):
    seconds: float
    memory_mb: float
    descriptors: int
    cpu_seconds: float


def flatness(samples: list[Sample]) -> Iterator[Verdict]:
    """Compares the first third of the samples with the last."""
    third = len(samples) // 3
    early, late = (Sample(*map(median, zip(*part, strict=True))) for part in (samples[:third], samples[-third:]))
    span = f"from {early.seconds:.0f} s to {late.seconds:.0f} s"
    found = f"{early.memory_mb:.1f} to {late.memory_mb:.1f} MB, {span}"
    yield "Memory is flat", found, late.memory_mb <= early.memory_mb * (1 + MEMORY_DRIFT)
    found = f"{early.descriptors:.0f} to {late.descriptors:.0f}, {span}"
    yield "Descriptors are flat", found, late.descriptors <= early.descriptors + DESCRIPTOR_DRIFT


def accounts(server: Server, traffic: Traffic) -> Iterator[Verdict]:
    """Asked of a server that still runs, since stopping would release whatever it had forgotten."""
    folder, deadline = server.site.folder, time.monotonic() + SETTLING
    with closing(sqlite3.connect(folder / "guarita.db")) as db:
        while leased := sum(int(amount) for (amount,) in db.execute("SELECT amount FROM guarita_leases")):
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)
        (held,) = db.execute(
            "SELECT count(*) FROM guarita_holds WHERE id NOT IN (SELECT id FROM guarita_ledger)"
        ).fetchone()
        rows = db.execute("SELECT id, cost FROM guarita_ledger").fetchall()
    yield "No reservation is left", f"{held} holds, ${leased / 1e12:g} leased", not (held or leased)

    counts, costs = Counter(id_ for id_, _ in rows), dict(rows)
    lost = [id_ for id_ in traffic.seen if counts[id_] != 1]
    found = f"{len(traffic.seen):,} ids, {len(rows):,} rows; {len(lost)} wrong {' '.join(lost[:1])}"
    yield "Each id that a client saw has one row", found, bool(traffic.seen) and not lost
    told = {id_: cost for id_, cost in traffic.seen.items() if cost is not None}
    differ = [f"{id_}: {cost} and {costs.get(id_)}" for id_, cost in told.items() if costs.get(id_) != cost]
    found = f"{len(told):,} costs; {len(differ)} differ {' '.join(differ[:1])}"
    yield "Each cost that a client saw is its row's", found, bool(told) and not differ

    printed = subprocess.check_output([GUARITA, "usage", "--json"], cwd=folder, env=bare_environment(folder, {}))
    days = json.loads(printed, parse_float=Decimal)["data"]
    reported = sum(day["requests"] for day in days), sum(Decimal(day["cost"]) for day in days)
    summed = len(rows), Decimal(sum(cost or 0 for _, cost in rows)) / 10**12
    found = "{:,} requests and ${}, against {:,} and ${}".format(*reported, *summed)
    yield "`guarita usage` is the rows' sum", found, reported == summed


def closed(server: Server, first: Sample) -> Verdict:
    deadline, most = time.monotonic() + SETTLING, first.descriptors + DESCRIPTORS_KEPT
    while (left := server.process.descriptors()) > most and time.monotonic() < deadline:
        time.sleep(0.5)
    return "Descriptors are closed when idle", f"{first.descriptors} before, {left} after", left <= most


def log(text: str) -> Verdict:
    """All that it may hold is the line of a request that ended in a 5xx, other than the gateway's own 500."""
    lines = text.splitlines()
    odd = [line for line in lines if not _expected(line)]
    return "The log has nothing unexpected", f"{len(lines):,} lines; {len(odd)} odd {' '.join(odd[:1])[:300]}", not odd


def _expected(line: str) -> bool:
    try:
        entry = json.loads(line)
    except ValueError:
        return False
    return entry["message"] == "request" and entry["status"] != 500 and "exception" not in entry
