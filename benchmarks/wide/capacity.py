"""What a request costs a busy worker and its PostgreSQL, for the capacity plan of docs/deploy.md."""

import time
from collections.abc import Callable
from functools import partial

import psutil
from sqlalchemy import Select, func, select, update

from benchmarks import script
from benchmarks.gateway.contenders import UPSTREAM_KEY, guarita_settings
from benchmarks.gateway.load import Endpoint, Requests
from benchmarks.gateway.measure import latencies
from benchmarks.machine import cpu_clock
from benchmarks.mock import mock_provider
from benchmarks.report import number
from benchmarks.rig import MODELS, Fake, Server, serving, site
from benchmarks.wide import Survey
from benchmarks.wide.databases import postgres_url
from guarita.accounts.rollups import LAST, MARK
from guarita.store.database import Database
from guarita.store.tables import counters

WORKLOADS = {"small": "Small request", "large": "Large request", "paced": f"Stream of {script.EVENTS} paced events"}
CONNECTIONS, SECONDS = 128, 10
SETTLE = 1.5  # For the last rows to be rolled up.


def measure(survey: Survey) -> None:
    with postgres_url(survey, fsync=True) as url, mock_provider(tls=True) as mock:
        if not url:
            return
        fake = Fake(guarita_settings(mock), UPSTREAM_KEY)
        with site(fake, database=url) as at, serving(at) as server, Database(url) as db:
            rows = [[title, survey.cell(title, partial(_load, server, db, name))] for name, title in WORKLOADS.items()]
            if any(cell for _, cell in rows):
                rows.append(["Summing the ledger", survey.cell("Summing the ledger", partial(_sum_again, db))])
    head = ["Work", "A second / worker's CPU µs / PostgreSQL's CPU µs / bytes stored"]
    survey.add(f"Capacity: one worker on PostgreSQL, {CONNECTIONS} connections, TLS to the provider", head, rows)


def _load(server: Server, db: Database, workload: str) -> str:
    endpoint = Endpoint(server.port, MODELS["Anthropic"], {"authorization": f"Bearer {server.site.key}"})
    send = partial(_send, Requests(endpoint, workload))
    meters: list[Callable[[], float]] = [
        lambda: server.process.cpu_seconds() * 1e6,
        lambda: _postgres_cpu(db) * 1e6,
        lambda: _ask(db, select(func.pg_database_size(func.current_database()))),
    ]
    send(1)
    before = [meter() for meter in meters]
    answers = send(SECONDS)
    costs = [(meter() - start) / answers for meter, start in zip(meters, before, strict=True)]
    return " / ".join(map(number, [answers / SECONDS, *costs]))


def _send(requests: Requests, seconds: float) -> int:
    answers = len(latencies(requests, CONNECTIONS, seconds))
    time.sleep(SETTLE)
    return answers


def _sum_again(db: Database) -> str:
    """One process at a time sums the ledger, so this is a ceiling for all the servers on a database."""
    with db.transaction() as conn:
        rows = conn.scalar(LAST)
        conn.execute(update(counters).where(counters.c.name == "rollups").values(value=0))
    first = 0
    while not first:
        first = _ask(db, MARK)
    began = time.monotonic()
    while _ask(db, MARK) < rows:
        time.sleep(0.02)
    return number((rows - first) / (time.monotonic() - began))


def _postgres_cpu(db: Database) -> float:
    """Of all its processes, those that have ended too."""
    root = psutil.Process(_ask(db, select(func.pg_backend_pid()))).parent()
    return sum(cpu_clock(each.pid) for each in [root, *root.children()]) + sum(root.cpu_times()[2:4])


def _ask(db: Database, query: Select) -> int:
    with db.snapshot() as conn:
        return conn.scalar(query)
