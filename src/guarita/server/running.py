"""Sockets and worker processes."""

import asyncio
import gc
import logging
import math
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE

from guarita.api.connection import GuardedProtocol
from guarita.config import Config, load_config
from guarita.server.app import create_app
from guarita.server.telemetry import export_traces, log_as_json
from guarita.wire.errors import SetupError

# Longer than the 60 seconds of the usual load balancers, so that they are the ones to close an idle connection.
_KEEP_ALIVE = 75
_BACKLOG = 4096


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SetupError(f"Cannot listen on {host}:{port}: {reason}. Choose another --port, or another host.") from None
    # Connections inherit it. asyncio's own loop would leave it off, and each reply would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Else the kernel takes megabytes of a reply, and a client that reads slowly seems not to read at all.
    with suppress(AttributeError, OSError):  # Not every system has it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 128 * 1024)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(config: Config, path: Path | None, listener: socket.socket, workers: int, access_log: bool) -> None:
    """Runs until a signal, then lets open requests finish. Each of several workers reads `path` for itself."""
    if workers == 1:
        settings = _settings(partial(_worker, lambda: config, None, access_log), config)
        uvicorn.Server(settings).run([listener])
        return
    from tempfile import TemporaryDirectory

    from guarita.server.supervisor import Supervisor

    log_as_json(access_log)
    with TemporaryDirectory(prefix="guarita-metrics-", ignore_cleanup_errors=True) as folder:
        settings = _settings(partial(_worker, partial(load_config, path), Path(folder), access_log), config, workers)
        Supervisor(settings, [listener]).run()


@asynccontextmanager
async def serving(config: Config, port: int = 0) -> AsyncIterator[str]:
    """A gateway on loopback, on the running event loop. Yields its base URL, which ends in `/v1`."""
    with listen("127.0.0.1", port) as listener:
        server = _Guest(_settings(partial(create_app, config), config))
        task = asyncio.create_task(server.serve([listener]))
        while not (server.started or task.done()):  # noqa: ASYNC110 (uvicorn has no event for it)
            await asyncio.sleep(0.005)
        try:
            yield f"{url_of(listener)}/v1"
        finally:
            server.should_exit = True
            await task


class _Guest(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # They belong to the program that hosts it.


def _settings(factory: Callable[[], ASGIApp], config: Config, workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        interface="asgi3",
        http=GuardedProtocol,
        ws="none",
        lifespan="on",
        workers=workers,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=math.ceil(config.limits.drain_timeout),
        timeout_worker_healthcheck=30,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )


def _worker(read_config: Callable[[], Config], metrics_folder: Path | None, access_log: bool) -> ASGIApp:
    log_as_json(access_log)
    if metrics_folder:
        from guarita.server.supervisor import follow_supervisor

        follow_supervisor(metrics_folder)
    export_traces()
    if sys.platform != "win32":
        import resource

        # Each stream takes two descriptors, and the usual soft limit is 1,024.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        app = create_app(read_config(), metrics_folder)
    except SetupError as error:  # The file has changed since the supervisor read it.
        logging.getLogger("guarita.server").error("%s", error)
        sys.exit(STARTUP_FAILURE)
    # With thousands of open streams, the default thresholds spend most of the time walking live objects.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    return app
