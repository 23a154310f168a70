"""`POST /chat/completions`, as plain ASGI: every request passes here, and a framework would cost it a fifth more."""

import asyncio
import logging
from collections.abc import Awaitable

from starlette.types import Receive, Scope, Send

from guarita.accounts import Accounts, Key
from guarita.api.body import read_body
from guarita.api.connection import Client
from guarita.api.http import as_gateway_error, release
from guarita.api.metrics import Metrics
from guarita.api.replies import ChunkWriter, usage_of, write_completion
from guarita.router.exchange import Exchange
from guarita.router.generation import Generation
from guarita.router.reply import Reply
from guarita.router.router import Router
from guarita.wire.errors import GatewayError, shutting_down
from guarita.wire.events import Event
from guarita.wire.parsing import parse_request

_JSON = (b"content-type", b"application/json")
# The last asks nginx not to hold the events back.
_STREAM = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]

logger = logging.getLogger("guarita.requests")


class Completions:
    def __init__(self, router: Router, accounts: Accounts, metrics: Metrics) -> None:
        self._router, self._accounts, self._metrics = router, accounts, metrics
        self._names = {slug: provider.name for slug, provider in router.config.catalog.providers.items()}
        self._open_bytes = 0

    async def __call__(self, key: Key, scope: Scope, receive: Receive, send: Send) -> None:
        metrics, router, limits = self._metrics, self._router, self._router.config.limits
        if metrics.open >= limits.open_requests:
            raise _full()
        metrics.open += 1
        scope["held"] = 0
        try:
            tab = await self._accounts.open_tab(key)
            request = parse_request(await read_body(scope, receive, limits.body_bytes, router.watchdog, self._hold))
            client = scope["state"]["client"]
            if client.gone:
                return
            client.handler = asyncio.current_task()
            try:
                await self._answer(Exchange(router, request, tab), key, client, send)
            except asyncio.CancelledError:
                if not client.gone:
                    raise
            finally:
                client.handler = None
        finally:
            metrics.open -= 1
            self._open_bytes -= scope["held"]

    def _hold(self, scope: Scope, size: int) -> None:
        scope["held"] += size
        self._open_bytes += size
        if self._open_bytes > self._router.config.limits.open_bytes and self._open_bytes > scope["held"]:
            raise _full()

    async def _answer(self, exchange: Exchange, key: Key, client: Client, send: Send) -> None:
        generation = exchange.generation
        stream = _Stream(generation, self._names, client, send) if generation.streamed else None
        try:
            reply = await exchange.run(stream.emit if stream else None)
        except (Exception, asyncio.CancelledError) as trouble:
            if isinstance(trouble, Exception):
                error = as_gateway_error(trouble)
            elif client.gone:
                raise
            else:  # It outlasted the drain.
                error = shutting_down()
            if generation.attempts:
                error.metadata["generation_id"] = generation.id
            if stream and stream.writer:
                release(error)
                await send({"type": "http.response.body", "body": stream.writer.error(error)})
                return
            if generation.attempts:
                error.metadata["usage"] = usage_of(generation)
            raise error from None
        finally:
            if generation.attempts:
                self._metrics.count(generation)
                _log(generation, key)
        if stream:
            await stream.finish(reply)
            return
        body = write_completion(reply, self._names[generation.provider])
        await _start(client, send, generation, [_JSON, (b"content-length", b"%d" % len(body))])
        await send({"type": "http.response.body", "body": body})


class _Stream:
    """Sends nothing until there is content, so that an earlier failure can still be retried or get its own status."""

    def __init__(self, generation: Generation, names: dict[str, str], client: Client, send: Send) -> None:
        self._generation, self._names, self._client, self._send = generation, names, client, send
        self.writer: ChunkWriter | None = None

    def emit(self, events: list[Event]) -> Awaitable[None]:
        if self.writer is None:
            return self._begin(events)
        return self._send({"type": "http.response.body", "body": self.writer.events(events), "more_body": True})

    async def finish(self, reply: Reply) -> None:
        if self.writer is None:
            await self._begin([])
        assert self.writer
        await self._send({"type": "http.response.body", "body": self.writer.closing(reply)})

    async def _begin(self, events: list[Event]) -> None:
        generation = self._generation
        self.writer = ChunkWriter(generation, self._names[generation.provider])
        body = self.writer.opening() + (self.writer.events(events) if events else b"")
        await _start(self._client, self._send, generation, _STREAM)
        await self._send({"type": "http.response.body", "body": body, "more_body": True})


def _start(client: Client, send: Send, generation: Generation, headers: list[tuple[bytes, bytes]]) -> Awaitable[None]:
    client.joining = True
    headers = [*headers, (b"x-generation-id", generation.id.encode())]
    return send({"type": "http.response.start", "status": 200, "headers": headers})


def _full() -> GatewayError:
    return GatewayError(429, "rate_limit_exceeded", "The gateway has too many open requests.", retry_after=1)


def _log(generation: Generation, key: Key) -> None:
    level = logging.WARNING if generation.status >= 500 else logging.INFO
    if logger.isEnabledFor(level):
        fields = {
            "id": generation.id,
            "key": key.id,
            "model": generation.model,
            "provider": generation.provider,
            "status": generation.status,
            "error": generation.error,
            "attempts": len(generation.attempts),
            "duration_ms": generation.duration_ms,
            "usage": usage_of(generation),
        }
        logger.log(level, "request", extra={"fields": fields})
