"""CPU for each request, added latency, idle memory and time to the first answer."""

import statistics
import time
from contextlib import ExitStack
from functools import partial

import uvloop

from benchmarks import script
from benchmarks.gateway.checks import check_translation, describe
from benchmarks.gateway.contenders import CONTENDERS, Gateway, serving
from benchmarks.gateway.load import Endpoint, Requests, ask_once, drive
from benchmarks.machine import BenchError
from benchmarks.mock import Mock, mock_provider
from benchmarks.rounds import Session, Trial

WORKLOADS = ("small", "large", "burst", "paced", "latency", "start")
CONNECTIONS = 32
SETTLE = 0.1  # Seconds for work that a server puts off until after its answer.


def measure(session: Session) -> None:
    names = [name for name in CONTENDERS if name in session.contenders]
    under_load = [name for name in WORKLOADS if name in session.workloads and name != "start"]
    with mock_provider() as mock:
        if under_load:
            _measure_under_load(session, names, under_load, mock)
        if "start" in session.workloads:
            session.compare("start", {name: partial(_start, name, mock) for name in names})


def _measure_under_load(session: Session, names: list[str], workloads: list[str], mock: Mock) -> None:
    with ExitStack() as stack:
        gateways: dict[str, Gateway] = {}
        for name in names:
            with session.attempt(name, "starting"), ExitStack() as starting:
                gateway = starting.enter_context(serving(name, mock))
                gateway.process.check_loopback()
                gateways[name] = gateway
                stack.push(starting.pop_all())

        for workload in workloads:
            trials: dict[str, Trial] = {}
            for name, gateway in gateways.items():
                with session.attempt(name, workload):
                    requests = Requests(gateway.endpoint, "small" if workload == "latency" else workload)
                    check_translation(requests, mock)
                    if name == "portkey":
                        _warm_up_node(requests)
                    trials[name] = (
                        partial(_latency, requests, mock) if workload == "latency" else partial(_cpu, requests, gateway)
                    )
            session.compare(workload, trials)
            if "guarita" in trials:
                session.take_profile(workload, trials["guarita"], gateways["guarita"].process.popen.pid)

        for name, gateway in gateways.items():
            statuses = gateway.endpoint.statuses
            session.checks.append(f"{name}: {statuses.total():,} requests, {statuses.total() - statuses[200]} not 200.")
        if "guarita" in gateways:
            with session.attempt("guarita", "ledger"):
                session.checks.append(gateways["guarita"].check_ledger())


def _warm_up_node(requests: Requests) -> None:
    """Node compiles as it runs: Portkey's cost falls by half over its first few thousand requests."""
    small = Requests(requests.endpoint, "small")
    while requests.endpoint.statuses.total() < 5000:
        latencies(small, CONNECTIONS, 0.5)
    latencies(requests, CONNECTIONS, 2)


def _cpu(requests: Requests, gateway: Gateway, seconds: float) -> dict[str, float]:
    before = gateway.process.cpu_seconds()
    answers = len(latencies(requests, CONNECTIONS, seconds))
    time.sleep(SETTLE)
    units = answers * script.EVENTS if requests.workload == "paced" else answers
    return {requests.workload: (gateway.process.cpu_seconds() - before) / units * 1e6}


def _latency(requests: Requests, mock: Mock, seconds: float) -> dict[str, float]:
    """Through the gateway, less the median of the same request sent straight to the mock."""
    direct = Requests(Endpoint(mock.port, "direct", path="/v1/messages"), "small")
    base = statistics.median(latencies(direct, 1, 0.05))
    through = sorted(latencies(requests, 1, seconds))
    return {f"p{rank}": (through[len(through) * rank // 100] - base) * 1e6 for rank in (50, 99)}


def _start(name: str, mock: Mock, seconds: float) -> dict[str, float]:
    with serving(name, mock) as gateway:
        answer = uvloop.run(ask_once(Requests(gateway.endpoint, "small")))
        elapsed = time.perf_counter() - gateway.launched_at
        if not answer.good:
            raise BenchError(f"its first answer was {describe(answer)}")
        time.sleep(0.5)
        return {"start": elapsed * 1e3, "memory": gateway.process.memory_mb()}


def latencies(requests: Requests, connections: int, seconds: float) -> list[float]:
    tally = uvloop.run(drive(requests, connections=connections, seconds=seconds))
    if tally.bad:
        total = len(tally.bad) + len(tally.latencies)
        raise BenchError(f"{len(tally.bad):,} of {total:,} answers were bad; the first was {describe(tally.bad[0])}")
    return tally.latencies
