"""The mock's server: `python -m benchmarks.mock.server PORT [CERTIFICATE]`.

It sits straight on the HTTP parser because it shares a core with the load, and the two together must stay cheaper
than the fastest contender.
"""

import asyncio
import ssl
import sys
from typing import Any, ClassVar

import httptools
import uvloop

from benchmarks import script
from benchmarks.mock import anthropic, openai

STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
STREAM_END = b"0\r\n\r\n"


def chunks(events: list[bytes], ticket: bytes = b"") -> bytes:
    """One HTTP chunk for each event."""
    filled = (event.replace(script.TICKET.encode(), ticket) for event in events)
    return b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in filled)


WORDS = [chunks([event]) for event in anthropic.TEXT[:-1]]


class Connection(asyncio.Protocol):
    last_request = b""
    slow_streams: ClassVar[set["Connection"]] = set()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.parser = httptools.HttpRequestParser(self)
        self.timer: asyncio.TimerHandle | None = None

    def connection_lost(self, error: Exception | None) -> None:
        self.stop_pacing()

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_message_begin(self) -> None:
        self.path = b""
        self.parts: list[bytes] = []

    def on_url(self, part: bytes) -> None:
        self.path += part

    def on_body(self, part: bytes) -> None:
        self.parts.append(part)

    def on_message_complete(self) -> None:
        body = b"".join(self.parts)
        if self.path == b"/last-request":
            self.send(Connection.last_request)
        elif self.path == b"/end-slow-streams":
            self.send(b"%d" % len(self.slow_streams))
            for stream in list(self.slow_streams):
                stream.end_stream()
        elif found := script.TICKET_PATTERN.search(body):
            Connection.last_request = body
            self.ticket, workload = found[0], found[1].decode()
            if self.path.endswith(b"/chat/completions"):
                self.answer_agent(workload, body)
            else:
                self.answer_gateway(workload)
        else:
            self.send(b'{"error": {"message": "The request has no ticket."}}', b"400 Bad Request")

    def answer_agent(self, workload: str, body: bytes) -> None:
        step = body.count(b'"tool_call_id"')
        final = step >= script.run_calls(workload)
        if workload == "streamed":
            events = openai.events(self.ticket.decode(), step, final=final)
            self.transport.write(STREAM_HEAD + chunks(events) + STREAM_END)
        else:
            self.send(openai.reply(self.ticket.decode(), step, final=final))

    def answer_gateway(self, workload: str) -> None:
        if workload in ("small", "large"):
            self.send(anthropic.TOOL_CALL.replace(script.TICKET.encode(), self.ticket))
            return
        opening = STREAM_HEAD + chunks(anthropic.OPENING, self.ticket)
        if workload == "burst":
            self.transport.write(opening + b"".join(WORDS) + self.closing())
            return
        self.transport.write(opening)
        if workload == "slow":
            self.slow_streams.add(self)
        self.pace(0, script.SLOW_PACE if workload == "slow" else script.PACE)

    def pace(self, sent: int, interval: float) -> None:
        if sent == len(WORDS) and self not in self.slow_streams:
            self.end_stream()
        else:
            self.transport.write(WORDS[sent % len(WORDS)])
            self.timer = asyncio.get_running_loop().call_later(interval, self.pace, sent + 1, interval)

    def end_stream(self) -> None:
        self.stop_pacing()
        self.transport.write(self.closing())

    def stop_pacing(self) -> None:
        self.slow_streams.discard(self)
        if self.timer:
            self.timer.cancel()

    def closing(self) -> bytes:
        return chunks([anthropic.TEXT[-1], *anthropic.CLOSING], self.ticket) + STREAM_END

    def send(self, body: bytes, status: bytes = b"200 OK") -> None:
        head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % (status, len(body))
        self.transport.write(head + body)


async def serve(port: str, certificate: str | None = None) -> None:
    tls = None
    if certificate:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", int(port), ssl=tls, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
