"""A connection to one server, made again when it drops.

Whatever fails before a write is sent is `Unavailable`. Whatever fails after is left to raise, so the pipeline records
the write as unknown. A write is never sent twice.
"""

import asyncio
import logging
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult

from guarita.tools.context import Unavailable
from guarita.wire.errors import SetupError

T = TypeVar("T")

log = logging.getLogger("guarita.mcp")

_DROPPED = (ConnectionClosedError, SessionNotFoundError)
_GOODBYE = 5  # Seconds for which an HTTP server may take to end a session.


def stdio(command: list[str], env: Mapping[str, str] | None, cwd: str | Path | None) -> StdioServerParameters:
    return StdioServerParameters(command=command[0], args=command[1:], env=dict(env or {}), cwd=cwd)


@asynccontextmanager
async def http(url: str, headers: Mapping[str, str] | None, auth: Any) -> AsyncIterator[Any]:
    async with (
        httpx2.AsyncClient(headers=headers, auth=auth, timeout=None) as client,  # Each caller has its own limit.
        streamable_http_client(url, http_client=client, keep_open_on_network_error=True) as streams,
    ):
        yield streams


class Session:
    """The SDK's client must be left by the task that entered it, and cancels that task if it fails. So it gets one."""

    def __init__(self, transport: Any, timeout: float) -> None:
        self.client: Client | None = None
        self.failure: Exception = TimeoutError()
        self.settled = asyncio.Event()  # It has connected, or never will.
        self.retired = False
        self._users = 0
        self._unwanted = asyncio.Event()
        # asyncio's own cancellation would break into the SDK's shutdown, and leave the server's process running.
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + timeout)
        self.task = asyncio.create_task(self._hold(transport))
        self.task.add_done_callback(self._ended)

    async def use(self, work: Callable[[Client], Awaitable[T]]) -> T:
        self._users += 1
        try:
            await self.settled.wait()
            if self.client is None:
                raise self.failure.with_traceback(None)
            return await work(self.client)
        except _DROPPED:
            self.retired = True
            raise
        finally:
            self._users -= 1
            if self.retired and not self._users:  # One broken request must not cut off a write that is at work.
                self.close()

    def close(self) -> None:
        self.retired = True
        self._unwanted.set()
        self._scope.deadline = anyio.current_time() + (_GOODBYE if self.settled.is_set() else 0)

    async def _hold(self, transport: Any) -> None:
        # A write that returned has happened, even if its result breaks the server's own output schema.
        client = Client(transport, cache=None, validate_tool_results=False)
        try:
            with self._scope:
                async with client:
                    self._scope.deadline = math.inf
                    self.client = client
                    self.settled.set()
                    await self._unwanted.wait()
        except Exception as error:
            self.failure = error

    def _ended(self, _: object) -> None:
        self.client, self.retired = None, True
        self.settled.set()


class Connection:
    def __init__(
        self, label: str, transport: Callable[[], Any], timeout: float, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._label, self._transport, self._timeout = label, transport, timeout
        self._loop, self.process = loop, os.getpid()
        self._sessions: list[Session] = []  # The last is the current one. Others are finishing their calls.
        self._closed = False

    async def start(self, work: Callable[[Client], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(self._timeout):
                return await self._current().use(work)
        except BaseException as error:
            await self.close()
            if not isinstance(error, Exception):
                raise
            raise SetupError(
                f"The MCP server {self._label} cannot be used: {_reason(error)}. Check its address or command and its "
                "credentials. If it is only slow to start, raise `connect_timeout`."
            ) from None

    async def read(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        return await self._on_own_loop(self._read(name, arguments))

    async def write(self, name: str, arguments: dict[str, Any], meta: Any, reach_within: float) -> CallToolResult:
        return await self._on_own_loop(self._write(name, arguments, meta, reach_within))

    async def close(self) -> None:
        await (self._close() if self._loop.is_closed() else self._on_own_loop(self._close()))

    async def _close(self) -> None:
        self._closed = True
        sessions, self._sessions = self._sessions, []
        for session in sessions:
            session.close()
        if sessions:
            await asyncio.wait([session.task for session in sessions])

    async def _read(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        try:
            return (await self._repeatable(lambda client: client.call_tool(name, arguments)))[1]
        except Exception as error:
            raise self._unavailable(error) from None

    async def _write(self, name: str, arguments: dict[str, Any], meta: Any, reach_within: float) -> CallToolResult:
        # The SDK reports a session that died while idle just as one that died in the call. A harmless request tells
        # them apart, so that a restarted server does not turn the next write into an operator's work.
        try:
            async with asyncio.timeout(reach_within):
                session, _ = await self._repeatable(lambda client: client.list_tools())
        except Exception as error:
            raise self._unavailable(error) from None
        return await session.use(lambda client: client.call_tool(name, arguments, meta=meta))

    async def _repeatable(self, work: Callable[[Client], Awaitable[T]]) -> tuple[Session, T]:
        session = self._current()
        try:
            return session, await session.use(work)
        except _DROPPED:
            session = self._current()
            return session, await session.use(work)

    def _current(self) -> Session:
        if self._closed:
            raise SetupError("it was closed. Keep its `with` block open for as long as its tools are in use")
        if not self._sessions or self._sessions[-1].retired:
            finishing = [session for session in self._sessions if not session.task.done()]
            self._sessions = [*finishing, Session(self._transport(), self._timeout)]
        return self._sessions[-1]

    def _on_own_loop(self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        """An agent's `_sync` methods run on another loop than a server that was opened by a plain `with`."""
        if asyncio.get_running_loop() is self._loop or self._closed:
            return work
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _unavailable(self, error: Exception) -> Unavailable:
        log.error("The MCP server %s is unavailable: %s", self._label, _reason(error))
        return Unavailable()


def _reason(error: BaseException) -> str:
    """Only the kind of an HTTP error is told, because its text can quote a header or the URL."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, MCPError):
        return repr(error.message[:300])
    return str(error) if isinstance(error, OSError | SetupError) else type(error).__name__
