"""The one place that talks to providers."""

import asyncio
import math
import ssl
import time
from collections.abc import Awaitable, Callable

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from guarita.catalog.models import Endpoint
from guarita.config import Config
from guarita.dialects import DIALECTS
from guarita.dialects.base import Failure, Reader
from guarita.router.deadline import Deadline, Watchdog
from guarita.router.tracing import trace_headers, tracing
from guarita.wire.events import Event

_ERROR_BYTES = 2**20


class Transport:
    def __init__(self, config: Config, watchdog: Watchdog) -> None:
        self._config = config
        self._watchdog = watchdog
        self._session: aiohttp.ClientSession | None = None
        self._routes: dict[tuple[str, bool], tuple[URL, CIMultiDict[str], str | None]] = {}

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def send(
        self,
        endpoint: Endpoint,
        body: bytes,
        reader: Reader,
        take: Callable[[list[Event]], Awaitable[float]],
        *,
        stream: bool,
        patience: float,
    ) -> Failure | None:
        """Passes the reply through `reader` to `take`.

        `patience` is the longest silence, in seconds, until `take` returns another.
        """
        url, headers, proxy = self._routes.get((endpoint.tag, stream)) or self._route(endpoint, stream)
        if tracing():
            headers = CIMultiDict(headers, **trace_headers())
        session = self._session or self._open()
        room = self._config.limits.reply_bytes
        response = None
        try:
            with Deadline(self._watchdog, patience) as deadline:
                # A redirect would carry the provider's key to a host that nobody configured.
                response = await session.post(url, data=body, headers=headers, proxy=proxy, allow_redirects=False)
                content = response.content
                if response.status != 200:
                    detail = await _read(content, _ERROR_BYTES)
                    return DIALECTS[endpoint.dialect].read_error(response.status, response.headers, detail)
                if stream:
                    relay = self._relay(content, reader, take, deadline)
                    # In a task of its own, each event wakes three coroutines and not the dozen above them.
                    await (relay if content.is_eof() else asyncio.create_task(relay))
                    return reader.failure
                whole = await _read(content, room)
            if len(whole) > room:
                return _too_long(room)
            events = reader.read(whole)
            if reader.failure is None:
                await take(events)
            return reader.failure
        except aiohttp.ConnectionTimeoutError:
            return Failure(0, "the connection timed out", "unreachable")
        except TimeoutError:
            if not deadline.passed:
                raise
            return _stalled(deadline.allowed)
        except aiohttp.ClientError as error:
            error.__traceback__ = None  # The response keeps the error, and its frames would keep the request.
            if response is not None:
                code = "cut_stream" if response.status == 200 else None  # A refusal is not billed, even half of one.
                return Failure(502, "the connection broke before the reply was whole", code)
            return Failure(0, _unreachable(error), "unreachable")
        finally:
            if response is not None:
                response.release()  # With the reply unfinished this closes the connection, which stops the model.

    async def _relay(
        self,
        content: aiohttp.StreamReader,
        reader: Reader,
        take: Callable[[list[Event]], Awaitable[float]],
        deadline: Deadline,
    ) -> None:
        room = self._config.limits.reply_bytes
        longest, idle_since = self._config.routing.thinking_timeout, None
        while piece := await content.readany():
            if events := reader.feed(piece):
                deadline.seconds = math.inf  # A slow client is not the provider's fault.
                deadline.seconds = deadline.allowed = await take(events)
                idle_since = None
            else:
                # Keep-alives may stand for thinking, but not for ever.
                idle_since = idle_since or time.monotonic()
                deadline.seconds = min(deadline.allowed, idle_since + longest - time.monotonic())
                if deadline.seconds < 0:
                    reader.failure = _stalled(longest)
            if content.total_bytes > room:
                reader.failure = _too_long(room)
            if reader.failure:
                return
        if events := reader.close():
            deadline.seconds = math.inf
            await take(events)

    def _route(self, endpoint: Endpoint, stream: bool) -> tuple[URL, CIMultiDict[str], str | None]:
        dialect = DIALECTS[endpoint.dialect]
        url = dialect.url(endpoint, stream)
        headers = CIMultiDict({"user-agent": "guarita", **dialect.headers(endpoint)})
        route = self._routes[endpoint.tag, stream] = URL(url), headers, self._config.proxy_for(url)
        return route

    def _open(self) -> aiohttp.ClientSession:
        trust: ssl.SSLContext | bool = True
        if self._config.ca_file:
            trust = ssl.create_default_context()
            trust.load_verify_locations(self._config.ca_file)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trust, ttl_dns_cache=60),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=self._config.routing.connect_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),  # One caller's cookie must not ride on another's request.
        )
        return self._session


async def _read(content: aiohttp.StreamReader, most: int) -> bytes:
    """Stops soon after `most` bytes."""
    pieces = [content.read_nowait()]
    while not content.at_eof() and content.total_bytes <= most:
        pieces.append(await content.readany())
    if not content.at_eof():
        pieces.append(content.read_nowait())
    return b"".join(pieces)


def _stalled(seconds: float) -> Failure:
    return Failure(504, f"nothing came for {seconds:g} seconds", "stalled")


def _too_long(room: int) -> Failure:
    return Failure(502, f"the reply is over limits.reply_bytes ({room:,})", "too_long", retry=False)


def _unreachable(error: aiohttp.ClientError) -> str:
    """In our own words: aiohttp's name the host, and may hold a proxy's password."""
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed; if it uses a private certificate authority, name it in `ca_file`"
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return "the proxy could not be reached, or refused"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name does not resolve"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "the connection failed"
    return "the connection closed before any reply"
