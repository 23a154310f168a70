"""Declaring which of an MCP server's tools a model may use, and on what terms."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack
from urllib.parse import urlsplit

from pydantic_core import to_jsonable_python

from guarita.mcp import listing
from guarita.mcp.replies import Refuses, value_of
from guarita.tools.calls import log
from guarita.tools.context import Context, DefinitionError, Refusal, Unavailable
from guarita.tools.definition import Callback, ReadOptions, Tool, WriteOptions, tool
from guarita.tools.functions import BackgroundLoop, Function, callback, is_async
from guarita.wire.errors import SetupError

if TYPE_CHECKING:
    from mcp import types

    from guarita.mcp.sessions import Connection

IDEMPOTENCY_KEY = "guarita/idempotency-key"  # In the `_meta` of each write. MCP has no field for one.


class McpServer:
    """Open it with `async with` or `with`, then name each tool with `read` or `write`. No other is offered."""

    def __init__(
        self,
        url: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        auth: Any = None,
        command: Sequence[str | Path] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        connect_timeout: float = 30,
    ) -> None:
        if find_spec("mcp") is None:
            raise SetupError("MCP servers need the `mcp` extra. In Guarita's checkout, run: pip install '.[mcp]'")
        from guarita.mcp import sessions  # The SDK is slow to import.

        transport: Callable[[], Any]
        if url is not None and command is None and env is None and cwd is None:
            self._label = _host(url)
            transport = partial(sessions.http, url, headers, auth)
        elif command and url is None and headers is None and auth is None:
            if isinstance(command, str):
                raise DefinitionError('`command` is a list, such as command=["python", "server.py"].')
            self._label = f"`{command[0]}`"  # Its arguments may hold a token.
            transport = partial(sessions.stdio, [str(part) for part in command], env, cwd)
        else:
            raise DefinitionError("Give either a URL, with any `headers` and `auth`, or `command`, `env` and `cwd`.")
        self._connect = partial(sessions.Connection, self._label, transport, connect_timeout)
        self._connection: Connection | None = None
        self._inherited: list[Connection] = []
        self._listed: dict[str, list[types.Tool]] = {}
        self._background = BackgroundLoop()

    async def __aenter__(self) -> Self:
        await self.close()
        connection = self._connect(asyncio.get_running_loop())
        self._listed = await connection.start(listing.list_tools)
        self._connection = connection
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __enter__(self) -> Self:
        try:
            return self._background.run(self.__aenter__())
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self._background.run(self.close())
        self._background.stop()

    @property
    def names(self) -> list[str]:
        """Every tool that the server listed when it was opened."""
        self._opened()
        return list(self._listed)

    def read(
        self,
        remote: str,
        /,
        *,
        supply: Mapping[str, Callback] | None = None,
        refusal: Refuses | None = None,
        returns: Any = Any,
        **options: Unpack[ReadOptions],
    ) -> Tool:
        """A tool that you know to change nothing. It takes the options of `tool.read`, and:

        Args:
            supply: Parameters that the model is not shown, each with a callback that gives its value.
            refusal: Turns the text of an error result into `NotFound`, `Rejected` or their kin, or else None.
            returns: A type. The model gets only its fields.
        """
        return self._declare(remote, False, supply or {}, refusal, returns, options)

    def write(
        self,
        remote: str,
        /,
        *,
        supply: Mapping[str, Callback] | None = None,
        refusal: Refuses | None = None,
        returns: Any = Any,
        **options: Unpack[WriteOptions],
    ) -> Tool:
        """A tool with an effect. It takes the options of `tool.write`, and those that `read` adds.

        An error result leaves the outcome unknown, unless `refusal` says that nothing happened.
        """
        if options.get("transactional"):
            raise DefinitionError(f"`{remote}` runs on an MCP server, so it cannot be `transactional`.")
        return self._declare(remote, True, supply or {}, refusal, returns, options)

    async def query(
        self, remote: str, arguments: Mapping[str, Any] | None = None, *, refusal: Refuses | None = None
    ) -> Any:
        """Your own call, with no checks, for `authorize`, `propose` and `reconcile`. It may be sent twice."""
        connection = self._opened()
        self._find(remote)
        return value_of(remote, await connection.read(remote, to_jsonable_python(arguments or {})), refusal)

    async def close(self) -> None:
        if self._connection is not None:
            await self._opened().close()

    def _declare(
        self,
        remote: str,
        writes: bool,
        supply: Mapping[str, Callback],
        refusal: Refuses | None,
        returns: Any,
        given: Mapping[str, Any],
    ) -> Tool:
        listed = self._find(remote)
        if refusal is not None and (not callable(refusal) or is_async(refusal)):
            raise DefinitionError(f"`refusal` of `{remote}` is a plain function of an error's text.")
        options: Any = {"name": remote, "untrusted": True, **given}
        if options.get("description") is None:
            options["description"] = listing.description_of(listed)
        if options.get("parameters") is None:
            options["parameters"] = listing.parameters_of(listed, supply)

        async def call(ctx: Context[Any], /, **arguments: Any) -> Any:
            arguments |= await _supplied(remote, suppliers, ctx, arguments)
            if writes:
                meta = {IDEMPOTENCY_KEY: ctx.idempotency_key}
                result = await self._opened().write(remote, arguments, meta, reach_within=declared.timeout / 2)
            else:
                result = await self._opened().read(remote, arguments)
            return value_of(remote, result, refusal)

        call.__annotations__["return"] = returns
        declared = (tool.write(**options) if writes else tool.read(**options))(call)
        own_words = given.get("description") is not None and given.get("parameters") is not None
        declared.untrusted_definition = declared.untrusted and not own_words
        names = declared.parameters.names
        suppliers = {name: callback(each, f"`supply[{name!r}]` of `{remote}`", names) for name, each in supply.items()}
        if both := suppliers.keys() & names:
            raise DefinitionError(f"`{both.pop()}` of `{remote}` is supplied, so leave it out of `parameters`.")
        return declared

    def _opened(self) -> "Connection":
        if self._connection is None:
            raise DefinitionError("Open the server first: `async with McpServer(...) as server:`.")
        if self._connection.process != os.getpid():
            # The parent's is kept as it is: collecting it here could close what the parent still uses.
            self._inherited.append(self._connection)
            self._connection = self._connect(self._background.loop)
        return self._connection

    def _find(self, remote: str) -> "types.Tool":
        self._opened()
        if remote not in self._listed:
            nearest = ", ".join(repr(name[:128]) for name in get_close_matches(remote, self._listed, 5, 0)) or "none"
            raise DefinitionError(f"The MCP server {self._label} has no tool `{remote}`. The nearest are: {nearest}.")
        first, *others = self._listed[remote]
        if any(other != first for other in others):
            raise DefinitionError(f"The MCP server {self._label} lists different tools as `{remote}`. Fix the server.")
        return first


async def _supplied(
    remote: str, suppliers: Mapping[str, Function], ctx: Context[Any], arguments: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        return {name: to_jsonable_python(await supplier(ctx, arguments)) for name, supplier in suppliers.items()}
    except Refusal:
        raise
    except Exception:  # Nothing was sent, so a write must not be left unknown.
        log.exception("`supply` of %s failed", remote)
        raise Unavailable from None


def _host(url: str) -> str:
    """The rest of a URL may hold a token."""
    try:
        parts = urlsplit(url) if isinstance(url, str) else None
    except ValueError:
        parts = None
    if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
        raise DefinitionError(
            "An MCP server's URL begins with https:// or http://. For a program, use `command=[...]`."
        )
    return f"at {parts.netloc.rpartition('@')[2]}"
