"""The load: every request is new, every answer is looked at, and none is left in flight when the clock stops.

That last point is why this is not wrk, which drops its open requests at the end. Their CPU would count against a slow
contender, and the ledger could not be checked row for row.
"""

import asyncio
import json
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import httptools

from benchmarks import script
from benchmarks.gateway import bodies

PATIENCE = 120  # Seconds for one answer.


@dataclass
class Endpoint:
    port: int
    model: str
    headers: dict[str, str] = field(default_factory=dict)
    path: str = "/v1/chat/completions"
    statuses: Counter[int] = field(default_factory=Counter)  # Of every answer so far; 0 is a broken connection.


@dataclass
class Answer:
    ticket: str
    status: int
    body: bytes
    seconds: float

    @property
    def good(self) -> bool:
        """The ticket is the model's last word, so a cut stream lacks it."""
        return self.status == 200 and self.ticket.encode() in self.body[-4096:] and b'"error"' not in self.body[-4096:]


class Requests:
    """Makes one workload's requests for one endpoint."""

    def __init__(self, endpoint: Endpoint, workload: str) -> None:
        self.endpoint, self.workload = endpoint, workload
        text = json.dumps(bodies.request(workload, endpoint.model), ensure_ascii=False, separators=(",", ":"))
        self._parts = text.encode().split(script.TICKET.encode())
        headers = {"host": f"127.0.0.1:{endpoint.port}", "content-type": "application/json", **endpoint.headers}
        lines = [f"POST {endpoint.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        self._head = "\r\n".join(lines).encode()

    def body(self, ticket: str) -> bytes:
        return ticket.encode().join(self._parts)

    def next(self) -> tuple[str, bytes]:
        ticket = script.new_ticket(self.workload)
        body = self.body(ticket)
        return ticket, b"%s\r\ncontent-length: %d\r\n\r\n%s" % (self._head, len(body), body)


class Client(asyncio.Protocol):
    """One keep-alive connection, opened again if the server closes it."""

    def __init__(self, requests: Requests) -> None:
        self.requests = requests
        self.answering = asyncio.Event()
        self._transport: Any = None
        self._status: asyncio.Future[int] = asyncio.Future()

    async def ask(self) -> Answer:
        endpoint, loop = self.requests.endpoint, asyncio.get_running_loop()
        if self._transport is None or self._transport.is_closing():
            self._transport, _ = await loop.create_connection(lambda: self, "127.0.0.1", endpoint.port)
        ticket, request = self.requests.next()
        self._parser = httptools.HttpResponseParser(self)
        self._parts: list[bytes] = []
        self._status = loop.create_future()
        started = time.perf_counter()
        self._transport.write(request)
        status = await self._status
        seconds = time.perf_counter() - started
        endpoint.statuses[status] += 1
        return Answer(ticket, status, b"".join(self._parts), seconds)

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_headers_complete(self) -> None:
        self.answering.set()

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        self._status.set_result(self._parser.get_status_code())

    def connection_lost(self, error: Exception | None) -> None:
        self.answering.set()
        if not self._status.done():
            self._status.set_result(0)


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)  # Of the good answers.
    bad: list[Answer] = field(default_factory=list)


async def ask_once(requests: Requests) -> Answer:
    client = Client(requests)
    try:
        return await asyncio.wait_for(client.ask(), PATIENCE)
    finally:
        client.close()


async def drive(requests: Requests, *, connections: int, seconds: float) -> Tally:
    """Keeps each connection busy for `seconds`, then waits for the last answers."""
    tally, deadline = Tally(), time.monotonic() + seconds

    async def keep_asking() -> None:
        client = Client(requests)
        try:
            while time.monotonic() < deadline:
                answer = await client.ask()
                if answer.good:
                    tally.latencies.append(answer.seconds)
                else:
                    tally.bad.append(answer)
        finally:
            client.close()

    await asyncio.wait_for(asyncio.gather(*(keep_asking() for _ in range(connections))), seconds + PATIENCE)
    return tally
