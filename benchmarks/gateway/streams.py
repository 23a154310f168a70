"""Thousands of slow streams open at once on one worker of Guarita, each over TLS to the provider."""

import asyncio
import time

import uvloop

from benchmarks import script
from benchmarks.gateway.checks import describe, stream_text
from benchmarks.gateway.contenders import Gateway, serving
from benchmarks.gateway.load import PATIENCE, Answer, Client, Requests
from benchmarks.machine import BenchError, log
from benchmarks.mock import Mock, mock_provider
from benchmarks.rounds import Session

WORKLOADS = ("slow",)
OPENING_AT_ONCE = 100
HOLD = 10  # Seconds with all of them open.


def measure(session: Session) -> None:
    if "guarita" not in session.contenders:
        return
    with session.attempt("guarita", "slow"), mock_provider(tls=True) as mock, serving("guarita", mock) as gateway:
        answers, open_at_once = uvloop.run(_hold_streams(gateway, mock, session.streams))
        dropped = [answer for answer in answers if not _whole(answer)]
        session.record("guarita", {"peak": gateway.process.peak_memory_mb(), "dropped": len(dropped)})
        session.checks.append(f"The provider saw {open_at_once:,} of {session.streams:,} slow streams open at once.")
        if dropped:
            raise BenchError(f"{len(dropped):,} streams were dropped; the first was {describe(dropped[0])}")
        session.checks.append(gateway.check_ledger())


async def _hold_streams(gateway: Gateway, mock: Mock, count: int) -> tuple[list[Answer], int]:
    requests = Requests(gateway.endpoint, "slow")
    clients = [Client(requests) for _ in range(count)]
    asked = []
    deadline = time.monotonic() + PATIENCE
    for first in range(0, count, OPENING_AT_ONCE):
        if time.monotonic() > deadline:
            peak = gateway.process.peak_memory_mb()
            raise BenchError(f"only {first:,} streams had started after {PATIENCE} s, in {peak:.0f} MB")
        batch = clients[first : first + OPENING_AT_ONCE]
        asked += [asyncio.create_task(client.ask()) for client in batch]
        await asyncio.wait_for(asyncio.gather(*(client.answering.wait() for client in batch)), PATIENCE)
    log(f"slow: {count:,} streams started; holding them for {HOLD} s")
    await asyncio.sleep(HOLD)
    open_at_once = await asyncio.to_thread(mock.end_slow_streams)
    answers = await asyncio.wait_for(asyncio.gather(*asked), PATIENCE)
    for client in clients:
        client.close()
    return answers, open_at_once


def _whole(answer: Answer) -> bool:
    try:
        *words, last = stream_text(answer)
    except (BenchError, ValueError):
        return False
    cycle = script.words(script.EVENTS, answer.ticket)[:-1]
    return answer.good and last == answer.ticket and all(word == cycle[n % len(cycle)] for n, word in enumerate(words))
