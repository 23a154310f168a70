"""What uvicorn leaves to the application: noticing that a client has gone, and dropping one that only dawdles."""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from guarita.api.http import error_response
from guarita.wire.errors import GatewayError, invalid

MAX_HEAD_BYTES = 64 * 1024

_CHECKS = 4  # In each client timeout.
_NOT_HTTP = "This is not a valid HTTP/1.1 request. Guarita speaks neither TLS nor HTTP/2 itself."


class Client:
    """One connection, as a handler finds it in `scope["state"]["client"]`. It stands in for uvicorn's transport."""

    __slots__ = ("_head", "close", "gone", "handler", "is_closing", "joining", "transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self.gone = False
        self.handler: asyncio.Task[Any] | None = None  # Cancelled if the client goes.
        self.joining = False  # The next write is a response's head, which waits for the body and saves a packet.
        self._head = b""
        self.transport = transport
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if self.joining:
            self.joining, self._head = False, data
        else:
            self.transport.write(self._head + data)
            self._head = b""


class GuardedProtocol(HttpToolsProtocol):
    """Learning of a hang-up here costs a request nothing; through ASGI it would take a task for each."""

    # Six more attributes in the instance's own dict would double its size, and slow every look-up.
    __slots__ = ("_client", "_head_bytes", "_patrol", "_period", "_strikes", "_unsent")

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._client = Client(transport)
        self.transport = cast(asyncio.Transport, self._client)
        self._period = self.app_state["client_timeout"] / _CHECKS
        self.app_state = {**self.app_state, "client": self._client}
        self._head_bytes = 0  # Since the last head or piece of a body, so that trailers count too.
        self._strikes = self._unsent = 0
        self._patrol = self.loop.call_later(self._period, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._patrol.cancel()
        self._client.gone = True
        if self._client.handler:
            self._client.handler.cancel()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        earlier = self.cycle
        self._head_bytes = at_most = self._head_bytes + len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            return self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            long_path = len(getattr(self, "url", b"")) >= MAX_HEAD_BYTES  # The parser gives up on these by itself.
            return self._refuse(_head_too_large() if long_path else invalid(_NOT_HTTP))
        head_bytes = self._head_bytes
        if self.cycle is not earlier:
            self._head_bytes = self._strikes = 0
            head_bytes = at_most if at_most <= MAX_HEAD_BYTES else len(self._head())
        if head_bytes > MAX_HEAD_BYTES:
            self._refuse(_head_too_large())
        elif self.flow.read_paused and not (self.cycle.more_body or self.pipeline):
            self.flow.resume_reading()  # uvicorn stays paused after a large body, and would miss a hang-up.
        return None

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        HttpToolsProtocol.on_body(self, body)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._strikes = 0

    def _should_upgrade(self) -> bool:
        return True  # So uvicorn starts nothing for a request that asks to, which `_decline_upgrade` then replays.

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client and `curl --http2` offer HTTP/2 with each request, and the parser then skips the body."""
        if self.scope["method"] == "CONNECT":
            self._refuse(invalid("Guarita is not a proxy. Give its address to your client as the base URL."))
            return
        if self.pipeline:
            self._refuse(invalid("Requests that offer an upgrade cannot be pipelined."))
            return
        self.headers = [header for header in self.headers if header[0] != b"upgrade"]
        head, self._head_bytes = self._head(), 0
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(head + rest)

    def _head(self) -> bytes:
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([start, *map(b": ".join, self.headers), b"", b""])

    def _refuse(self, error: GatewayError) -> None:
        cycle = self.cycle
        if not (self.transport.is_closing() or (cycle and cycle.response_started and not cycle.response_complete)):
            response = error_response(error)
            headers = b"".join(b"%b: %b\r\n" % header for header in response.raw_headers)
            self.transport.write(STATUS_LINE[error.status] + headers + b"connection: close\r\n\r\n" + response.body)
        if cycle:
            cycle.disconnected = True
        self.transport.close()

    def _check(self) -> None:
        """Counts the time in which the client is not reading, or is sending something that is not a request."""
        serving = self.cycle is not None and not self.cycle.response_complete
        resting = self.timeout_keep_alive_task is not None
        waiting = self.flow.write_paused or self.transport.is_closing() or not (serving or resting)
        before, self._unsent = self._unsent, self._client.transport.get_write_buffer_size()
        self._strikes = self._strikes + 1 if waiting and self._unsent >= before else 0
        if self._strikes > _CHECKS:
            self._client.transport.abort()
        else:
            self._patrol = self.loop.call_later(self._period, self._check)


def _head_too_large() -> GatewayError:
    return GatewayError(431, "request_too_large", f"The path and headers are over {MAX_HEAD_BYTES:,} bytes.")
