"""Calling an application's functions, sync or async, without blocking the event loop."""

import asyncio
import contextvars
import inspect
import re
import threading
import weakref
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from guarita.store.forks import ForkAware
from guarita.tools.context import Context, DefinitionError

T = TypeVar("T")

MAX_THREADS = 256  # For each function.
_VALUE_TYPE = re.compile(r"'?(\w+\.)*(str|int|float|bool|list|Decimal|UUID|Principal)\b")


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class Threads(ForkAware):
    """Each function has its own, so that one which hangs cannot starve the others. They start as they are needed."""

    def start_afresh(self) -> None:
        self._pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="guarita-tool")
        self.places = threading.Semaphore(MAX_THREADS)  # For callers that must not queue.

    def start(self, work: Callable[[], T]) -> Future[T]:
        return self._pool.submit(contextvars.copy_context().run, _with_plain_errors, work)

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.start(work))


def _with_plain_errors(work: Callable[[], T]) -> T:
    """A future cannot hold the error of a failed `next(...)`, and that of `sys.exit()` would stop the event loop."""
    try:
        return work()
    except (StopIteration, SystemExit) as error:
        raise RuntimeError(f"The function raised {type(error).__name__}") from error


class Function:
    """A tool's body or one of its callbacks."""

    def __init__(self, target: Callable[..., Any], takes_context: bool, names: Collection[str] | None) -> None:
        self.target = target
        self.is_async = is_async(target)
        self.threads = None if self.is_async else Threads()
        self._takes_context = takes_context
        self._names = names  # None for every argument.

    def call_here(self, ctx: Context[Any], arguments: Mapping[str, Any]) -> Any:
        if self._names is not None:
            arguments = {name: arguments.get(name) for name in self._names}
        return self.target(ctx, **arguments) if self._takes_context else self.target(**arguments)

    async def __call__(self, ctx: Context[Any], arguments: Mapping[str, Any]) -> Any:
        if self.threads is None:
            return await self.call_here(ctx, arguments)
        result = await self.threads.run(lambda: self.call_here(ctx, arguments))
        return await result if inspect.isawaitable(result) else result


def callback(target: Callable[..., Any], where: str, offered: Collection[str]) -> Function:
    """A function that takes `ctx`, then any of the `offered` parameters by name."""
    if not callable(target):
        raise DefinitionError(f"{where} must be a function that takes `ctx`, not {target!r}.")
    parameters = list(inspect.signature(target).parameters.values())
    first = parameters[0] if parameters else None
    takes_context = (
        first is not None
        and first.kind <= first.VAR_POSITIONAL
        and (first.name not in offered or first.kind is first.POSITIONAL_ONLY)
    )
    if first is not None and takes_context and _VALUE_TYPE.match(inspect.formatannotation(first.annotation)):
        takes_context = False  # A mistyped name, which would be handed `ctx` and might well return True for it.
    names = []
    for parameter in parameters[takes_context:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            return Function(target, takes_context, None)
        if parameter.name in offered and parameter.kind is not parameter.POSITIONAL_ONLY:
            names.append(parameter.name)
        # A default excuses only a keyword-only name, as `functools.partial` makes: elsewhere it would hide a typo.
        elif parameter.kind is not parameter.KEYWORD_ONLY or parameter.default is parameter.empty:
            choices = f", then any of: {', '.join(offered)}" if offered else " and nothing else"
            raise DefinitionError(f"{where} asks for `{parameter.name}`. It can take `ctx` first{choices}.")
    return Function(target, takes_context, names)


class BackgroundLoop(ForkAware):
    """Runs coroutines for synchronous callers, from any thread, on one loop that keeps its connections."""

    def start_afresh(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.RLock()

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = loop = asyncio.new_event_loop()
                threading.Thread(target=_serve, args=[loop], name="guarita-loop", daemon=True).start()
                self._stop = weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)  # If nobody closes its owner.
                self._stop.atexit = False
            return self._loop

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C.

    def stop(self) -> None:
        with self._lock:
            if self._loop is not None:
                self._stop()
                self._loop = None


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):  # It cancels what is left, for which other threads may be waiting.
        while True:
            with suppress(SystemExit):  # From an async tool. Its own caller gets it, and the others go on.
                return loop.run_forever()
