"""What uvicorn leaves to the application: noticing that a client has gone, and dropping one that only dawdles."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024

_CHECKS = 4  # In each client timeout.


class Client:
    """One connection, as a handler finds it in `scope["state"]["client"]`."""

    __slots__ = ("gone", "handler")

    def __init__(self) -> None:
        self.gone = False
        self.handler: asyncio.Task[Any] | None = None  # Cancelled if the client goes.


class GuardedProtocol(HttpToolsProtocol):
    """Learning of a hang-up here costs a request nothing; through ASGI it would take a task for each."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._client = Client()
        self._period = self.app_state["client_timeout"] / _CHECKS
        self.app_state = {**self.app_state, "client": self._client}
        self._head_bytes = self._strikes = 0
        self._patrol = self.loop.call_later(self._period, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._patrol.cancel()
        self._client.gone = True
        if self._client.handler:
            self._client.handler.cancel()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is not None and not self.cycle.response_complete:
            self._head_bytes = self._strikes = 0
        elif self.scope is not None and (self.cycle is None or self.scope is not self.cycle.scope):
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The request's headers are over {MAX_HEAD_BYTES} bytes.")

    def resume_writing(self) -> None:
        super().resume_writing()
        self._strikes = 0

    def _check(self) -> None:
        """Counts the time in which the client is not reading, or is sending something that is not a request."""
        serving = self.cycle is not None and not self.cycle.response_complete
        resting = self.timeout_keep_alive_task is not None and not self.transport.is_closing()
        self._strikes = self._strikes + 1 if self.flow.write_paused or not (serving or resting) else 0
        if self._strikes > _CHECKS:
            self.transport.abort()
        else:
            self._patrol = self.loop.call_later(self._period, self._check)
